"""What a real coding agent must get through, with two workers that take turns.

Run it only in a network namespace that has nothing but loopback, as test_real_agents.py does.
It plays a case for each line of its input, so that the SDKs are loaded only once.
"""

import gc
import json
import os
import socket
import subprocess
import sys
import threading
import traceback
from dataclasses import dataclass
from itertools import count, pairwise
from pathlib import Path

from starlette.requests import Request

from routing_client import RouteChoice
from routing_client.gateway import create_app
from routing_client.gateway.placement import session_in
from tests.bots import client_for
from tests.client.gateway.agents import setups
from tests.client.gateway.agents.setups import TASK
from tests.client.gateway.conftest import running
from tests.databases import migrated_sqlite
from tests.referee import Referee, Reply
from tests.referee.common import as_parts
from tests.routes import NATIVE, route_for, wire_of

CALLS = 20
HISTORIES = ("messages", "input", "contents")
DONE = Reply("FINISHED")


@dataclass
class Received:
    headers: dict
    body: dict
    status: int = 0


class Stage:
    """An agent, the gateway and the stand-in provider."""

    def __init__(self, setup, home, referee):
        self.setup, self.home, self.referee = setup, home, referee
        self.received = []
        self.route_for_next = lambda: None

    def run(self, routes, respond, *, window=1_000_000, **settings):
        """`respond(program, request)` answers all but the requests for a title."""
        history = migrated_sqlite(self.home / "chats.db")
        clients = [client_for(routes, history=history, **settings) for _ in range(2)]
        workers = list(map(create_app, clients))

        async def front(scope, receive, send):
            if scope["type"] == "http" and scope["method"] == "POST":
                receive, send = await self._record(clients[0], scope, receive, send)
            await workers[len(self.received) % 2](scope, receive, send)

        with running(front) as url:
            (folder := self.home / "work").mkdir()
            program = self.setup(folder, url, window)
            self.referee.respond = lambda q: (
                Reply("Boats") if is_title(q.body) else respond(program, q)
            )
            environment = {"PATH": os.environ["PATH"], "HOME": str(folder), **program.environment}
            quiet = {"stdin": subprocess.DEVNULL, "text": True, "timeout": 200}
            done = subprocess.run(
                program.command, cwd=folder, env=environment, stdout=subprocess.PIPE, **quiet
            )
        assert DONE.text in done.stdout and done.returncode == program.exit_status, done
        assert all(request.ok for request in self.referee.requests)

    async def _record(self, client, scope, receive, send):
        request = Request(scope, receive)
        body = await request.body()
        self.received.append(received := Received(dict(request.headers), json.loads(body)))
        if received.body.get("tools") and (route := self.route_for_next()):
            session = "pi" if scope["path"].startswith("/s/pi") else session_in(received.headers)
            await client.set_active_route(session, route)
        unread = [{"type": "http.request", "body": body}]

        async def receive_again():
            return unread.pop() if unread else await receive()

        async def note_status(message):
            received.status = message.get("status", received.status)
            await send(message)

        return receive_again, note_status

    @property
    def sent(self):
        """What the providers were sent, without the requests for a title."""
        return [request for request in self.referee.requests if not is_title(request.body)]


def is_title(body):
    return not body.get("tools") and "title generator" in json.dumps(body)


def without_cache_marks(node):
    """A mark moves with every request, and is no part of what is cached."""
    if isinstance(node, dict):
        kept = {name: value for name, value in node.items() if name != "cache_control"}
        return {
            k: without_cache_marks(as_parts(v) if k == "content" else v) for k, v in kept.items()
        }
    return list(map(without_cache_marks, node)) if isinstance(node, list) else node


def only_appended(before, after):
    before, after = without_cache_marks(before), without_cache_marks(after)
    [name] = before.keys() & HISTORIES
    fixed = ("system", "instructions", "systemInstruction", "tools")
    is_same = all(before.get(field) == after.get(field) for field in fixed)
    return is_same and after[name][: len(before[name])] == before[name]


def switch_and_cache(stage):
    """Twenty calls on each kind of route, in one tool loop."""
    kinds = [*NATIVE, "deepseek"]
    order = [kind for kind in kinds for _ in range(CALLS)]
    routes, numbers = iter(order), count(1)
    stage.route_for_next = lambda: next(routes, None)

    def respond(program, request):
        if (number := next(numbers)) == len(order):
            return DONE
        return Reply(calls=[program.shell(f"echo $(({number}*1000+7))")], reasoning="Run it.")

    stage.run({kind: route_for(stage.referee, kind) for kind in kinds}, respond)
    sent = stage.sent
    assert [request.dialect for request in sent] == list(map(wire_of, order))
    assert all(f"{number}007" in json.dumps(q.body) for number, q in enumerate(sent[1:], 1))
    asked = [r.body | {"system": None} for r in stage.received if not is_title(r.body)]
    assert all(only_appended(*pair) for pair in pairwise(asked))
    for number, (before, after) in enumerate(pairwise(sent)):
        assert before.dialect != after.dialect or only_appended(before.body, after.body), number
    last = {request.dialect: request.body for request in sent}
    assert json.dumps(last["anthropic"]).count('"signature"') == CALLS - 1
    assert json.dumps(last["responses"]).count('"encrypted_content"') == CALLS - 1
    assert last["responses"].get("prompt_cache_key") == asked[-1].get("prompt_cache_key")
    assert "x-anthropic-billing-header" not in json.dumps(last)


def to_anthropic_for_the_task(request):
    """Anything else that is taken for the user's words moves the session for good."""
    is_task = request.text.strip().strip('"') == TASK
    return RouteChoice("anthropic", sticky=False) if is_task else RouteChoice("openai", sticky=True)


def compaction(stage):
    """The transcript outgrows a small route, and the task goes on there after a summary."""
    window, numbers = 48_000, count(1)

    def respond(program, request):
        text = json.dumps(request.body)
        tokens = len(text) // 3  # With too low a count, the gateway would probe for a cut.
        if not request.body.get("tools") or "Respond with TEXT ONLY" in text:
            assert TASK in text
            return Reply("<summary>SO FAR: we count boats.</summary>", more_input=tokens)
        if "SO FAR" in text or (number := next(numbers)) > 40:
            return Reply(DONE.text, more_input=tokens)
        call = program.shell(f"seq -s ' boat ' {number}000 {number}900")
        return Reply(calls=[call], more_input=tokens)

    small = route_for(stage.referee, "anthropic", context_window=window)
    routes = {
        "openai": route_for(stage.referee, "openai", context_window=window),
        "anthropic": small,
    }
    stage.run(routes, respond, window=window, router=to_anthropic_for_the_task)
    assert "SO FAR" in json.dumps(stage.sent[-1].body)
    assert {request.dialect for request in stage.sent} == {"anthropic"}
    refusals = [received for received in stage.received if received.status != 200]
    assert len(refusals) == (stage.setup in (setups.claude, setups.opencode_without_limit))


def subagent(stage):
    """It runs on the route that the router chose for its parent's task."""
    errand, parents_calls, has_run = "Look at the north quay.", count(), threading.Event()

    def respond(program, request):
        if TASK not in json.dumps(request.body):
            has_run.set()
            return Reply("Two boats.")
        if not (number := next(parents_calls)):
            return Reply(calls=[program.subagent(errand)])
        if has_run.is_set() or number > 100:
            return DONE
        return Reply(calls=[program.shell(f"sleep 0.1; echo {number}")])

    routes = {kind: route_for(stage.referee, kind) for kind in ("openai", "anthropic")}
    stage.run(routes, respond, router=to_anthropic_for_the_task)
    assert has_run.is_set()
    assert {request.dialect for request in stage.sent} == {"anthropic"}


def play(scenario, agent, home):
    """The failure, if there is one."""
    try:
        with Referee(strict=True) as referee:
            globals()[scenario](Stage(getattr(setups, agent), Path(home), referee))
    except Exception:
        return traceback.format_exc()
    return None


if __name__ == "__main__":
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    gc.set_threshold(50_000)
    answers, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin:
        print(json.dumps(play(*json.loads(line))), file=answers, flush=True)
        gc.freeze()
