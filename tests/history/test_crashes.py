import itertools
import json
import signal

import pytest

from routing_client import RoutePersistingRoutingChatClient
from tests.history import processes
from tests.referee import Reply
from tests.routes import DIALECTS, route_for

SCRIPT = (
    Reply("Hello Ada."),
    Reply(reasoning="Both.", calls=[("book", {"what": "train"}), ("book", {"what": "hotel"})]),
    Reply("Done."),
)
WHOLE = ["I'm Ada.", "Hello Ada.", "Book it all.", "", "booked train", "booked hotel", "Done."]


def crash(step, url, dialect, referee):
    """Returns the child's exit code, and what it reported before it died."""
    ours, theirs = processes.context.Pipe()
    arguments = (step, url, f"step {step}", dialect, referee.url(dialect), theirs)
    referee.script(*SCRIPT)
    child = processes.start(processes.crash_at_step, *arguments)
    child.join()
    referee.forget_script()  # What the child did not live to ask for.
    reports = []
    while ours.poll():
        reports.append(ours.recv())
    return child.exitcode, reports


def book(what: str) -> str:
    # Declared as in the child: Claude's signed reasoning holds only while the tools are the same.
    pytest.fail("An interrupted call was run again.")


async def check_that_every_route_goes_on(client, session_id, referee):
    texts = [message.text for message in await client.get_messages(session_id)]
    for route in client.routes:
        fork = await client.fork_session(session_id)
        reply = await client.get_response("Go on.", session_id=fork.id, route=route, tools=[book])
        assert (reply.text, reply.attempts[:-1]) == ("ok", [])
        sent = json.dumps(referee.requests[-1].body)
        assert [text for text in texts if text not in sent] == []


@pytest.mark.parametrize(
    ("url", "dialect"), [("sqlite", "anthropic"), ("postgres", "responses")], indirect=["url"]
)
async def test_after_kill_9_at_any_step_nothing_is_lost_and_every_route_goes_on(
    url, dialect, referee
):
    lengths = set()
    routes = {each: route_for(referee, each) for each in DIALECTS}
    async with RoutePersistingRoutingChatClient(routes, history=url) as client:
        for step in itertools.count():
            exit_code, reports = crash(step, url, dialect, referee)
            if exit_code == 0:
                break
            assert exit_code == -signal.SIGKILL
            stored = await client.get_messages(f"step {step}")
            texts = [message.text for message in stored]
            assert texts == WHOLE[: len(texts)]
            calls = [call.arguments["what"] for each in stored for call in each.tool_calls]
            asked = [turn.input[0].text for turn in await client.get_turns(f"step {step}")]
            is_opened = reports.count(("committed", None)) > 2
            assert asked == ["I'm Ada.", "Book it all."][: 1 + is_opened]
            for happening, what in reports:
                assert what is None or what in (calls if happening == "started" else texts)
            if len(texts) not in lengths:
                lengths.add(len(texts))
                await check_that_every_route_goes_on(client, f"step {step}", referee)
            await client.get_response("Go on.", session_id=f"step {step}")
    assert lengths >= {2, 4, 6, 7}
    assert [request.findings for request in referee.requests if not request.ok] == []
