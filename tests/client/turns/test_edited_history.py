"""What a session remembers about its messages goes when one of them is edited."""

import pytest

from routing_adapters.handoff.digests import Digests
from routing_adapters.handoff.rendering import Renderer
from routing_adapters.handoff.visibility import Target
from routing_client import FunctionAdapter, MediaPart, Message, Profile, ToolCallPart
from tests.bots import Bot, client_for


def transcript(text="1", arguments="1", result="1", data="1", padding=3):
    call = ToolCallPart(id="c", name="read", raw_arguments=f'{{"page": {arguments}}}')
    small_talk = [Message.user("so " * 40), Message.assistant("Yes.")]
    return [
        *small_talk * padding,
        Message.user("so " * 500 + text, MediaPart(media_type="text/csv", data=data.encode())),
        Message.assistant(call),
        Message.tool("c", result),
        Message.assistant("Read."),
        *small_talk * 100,
        Message.user("Go on."),
    ]


def summarizing(bot):
    routes = {"a": FunctionAdapter(bot, context_window=2_000), "large": Bot()}
    return client_for(routes | {"writer": Bot("STALE", "FRESH")}, summarizer="writer")


@pytest.mark.parametrize("padding", [0, 1, 2, 7])
@pytest.mark.parametrize("edited", ["text", "arguments", "result", "data"])
async def test_any_edit_voids_a_summary_and_an_equal_transcript_does_not(edited, padding):
    client = summarizing(bot := Bot())
    for edit in ({}, {}, {edited: "2"}):
        await client.dispatch(transcript(padding=padding, **edit), session_id="s")
    assert ["STALE" in seen[0].text for seen in bot.seen] == [True, True, False]


@pytest.mark.parametrize("route", ["a", "large"])
async def test_a_void_summary_leaves_the_session_whichever_route_answers(route):
    client = summarizing(Bot())
    await client.dispatch(transcript(), session_id="s")
    assert "STALE" in str(await client.export_session("s"))
    await client.dispatch(transcript(text="2", padding=0)[:4], session_id="s", route=route)
    assert "STALE" not in str(await client.export_session("s"))


def test_digests_are_kept_for_as_long_as_their_messages_are_unchanged():
    renderer, messages = Renderer(), transcript()
    digests = renderer.digests(messages, "key")
    renderer.render(messages, Target((), Profile()), cache_key="key", digests=digests)
    digests.before(len(messages))

    other_end = [*transcript()[:-1], Message.user("Stop.")]
    reused = renderer.digests(other_end, "key")
    assert len(reused.known) == len(messages) - 1
    assert reused.before(len(messages)) == Digests(other_end).before(len(messages))
    assert renderer.digests(transcript(result="2"), "key").known == []
