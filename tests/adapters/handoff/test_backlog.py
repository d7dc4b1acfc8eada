"""A long run of user messages that nothing has answered, as in a group chat."""

import pytest

from routing_adapters.handoff.rendering import Renderer
from routing_adapters.handoff.visibility import Target
from routing_adapters.handoff.window import Cut, fit
from routing_client import ContextOverflowError, Message, Profile
from tests.bots import client_for
from tests.referee import Reply
from tests.routes import DIALECTS, route_for

BACKLOG = [Message.user(f"<line {n}> " + "word " * 20) for n in range(100)]
SMALL = Target((), Profile(context_window=1_000))


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("answer", [[], [Message.assistant("<answer>")]])
async def test_a_smaller_window_keeps_the_end_of_a_backlog(referee, dialect, answer):
    small = route_for(referee, dialect, context_window=1_000)
    async with client_for({"a": small}) as client:
        await client.add_messages("s", [*BACKLOG, *answer])
        preview = await client.preview_route("s", "a")
        reply = await client.get_response("Why?", session_id="s")
    sent = str(referee.requests[0].body)
    assert [text in sent for text in ("<line 0>", "<line 99>", "Why?")] == [False, True, True]
    assert {change.kind for change in reply.changes} - {"option"} == {"window"}
    assert list(preview.changes) == list(reply.changes)


async def test_new_input_is_not_cut_when_the_provider_finds_it_too_long(referee):
    referee.script(Reply("prompt is too long: 3000 tokens > 1000 maximum", status=400))
    async with client_for({"a": route_for(referee, "anthropic", context_window=8_000)}) as client:
        with pytest.raises(ContextOverflowError, match="even without earlier turns"):
            await client.get_response(BACKLOG, session_id="s")
    assert len(referee.requests) == 1


@pytest.mark.parametrize(("input_from", "first_kept"), [(0, 0), (50, 48), (99, 96)])
def test_a_cut_stops_before_the_new_input(input_from, first_kept):
    rendering = Renderer().render(BACKLOG, SMALL, input_from=input_from)
    assert rendering.start_of(fit(rendering, Cut(), budget=1).turns) == first_kept


def test_a_refusal_hides_the_whole_backlog():
    history = [*BACKLOG, Message.assistant("No.").model_copy(update={"refused": True})]
    rendering = Renderer().render([*history, Message.user("Hi")], SMALL)
    assert [m.text for turn in rendering.turns for m in turn.messages] == ["Hi"]
