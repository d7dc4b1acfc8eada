import itertools
import json
import signal

import pytest

from routing_client import RoutePersistingRoutingChatClient
from tests.history import processes
from tests.referee import Referee, Reply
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
    child = processes.start(processes.crash_at_step, *arguments)
    child.join()
    reports = []
    while ours.poll():
        reports.append(ours.recv())
    return child.exitcode, reports


@pytest.mark.parametrize(
    ("url", "dialect"), [("sqlite", "anthropic"), ("postgres", "responses")], indirect=["url"]
)
async def test_after_kill_9_at_any_step_nothing_is_lost_and_every_route_goes_on(url, dialect):
    lengths = set()
    for step in itertools.count():
        with Referee(strict=True) as referee:
            referee.script(*SCRIPT)
            exit_code, reports = crash(step, url, dialect, referee)
            if exit_code == 0:
                break
            assert exit_code == -signal.SIGKILL
            referee._replies.clear()  # What the child did not live to ask for.
            routes = {each: route_for(referee, each) for each in DIALECTS}
            async with RoutePersistingRoutingChatClient(routes, history=url) as client:
                stored = await client.get_messages(f"step {step}")
                texts = [message.text for message in stored]
                lengths.add(len(texts))
                assert texts == WHOLE[: len(texts)]
                calls = [call.arguments["what"] for each in stored for call in each.tool_calls]
                for happening, what in reports:
                    assert what in (calls if happening == "started" else texts)
                for route in routes:
                    fork = await client.fork_session(f"step {step}")
                    reply = await client.get_response("Go on.", session_id=fork.id, route=route)
                    assert (reply.text, len(reply.attempts)) == ("ok", 1)
                    sent = json.dumps(referee.requests[-1].body)
                    assert [text for text in texts if text not in sent] == []
                await client.get_response("Go on.", session_id=f"step {step}")
            assert all(request.ok for request in referee.requests)
    assert lengths >= {2, 4, 6, 7}
