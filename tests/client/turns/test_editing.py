"""Regenerating, editing, stopping, going on, and moving a running turn."""

import asyncio

import pytest

from routing_client import (
    AuthenticationError,
    Delta,
    InvalidInputError,
    StreamCutError,
    ToolLimitError,
    TurnTimeoutError,
)
from tests.bots import Bot, answer, calling, client_for, texts
from tests.referee import Reply
from tests.routes import DIALECTS, route_for

DOWN = AuthenticationError("down")


def counter():
    runs = []

    def count() -> int:
        """Count."""
        runs.append(1)
        return len(runs)

    return count, runs


async def test_regenerating_and_editing_replace_the_old_messages(start, stream):
    routes = {"a": Bot("one", "two", "three"), "b": Bot("other")}
    client = start(routes)
    await answer(client, "first", stream=stream)
    await answer(client, "second", stream=stream)
    await answer(client, None, stream=stream, regenerate=True, route="b")
    assert texts(await start(routes).get_messages("s")) == ["first", "one", "second", "other"]
    assert routes["b"].last_texts == ["first", "one", "second"]

    await answer(client, "edited", stream=stream, replace_from=0)
    assert texts(await start(routes).get_messages("s")) == ["edited", "three"]
    assert sum(total.calls for total in await client.get_usage("s")) == 4


@pytest.mark.parametrize("after_a_tool", [False, True])
async def test_a_failed_edit_leaves_the_old_conversation(start, stream, after_a_tool):
    count, _ = counter()
    client = start({"a": Bot("one", *[calling(("count", {}))] * after_a_tool, DOWN)})
    await answer(client, "first", stream=stream)
    with pytest.raises(AuthenticationError):
        await answer(client, "edited", stream=stream, replace_from=0, tools=[count])
    assert texts(await client.get_messages("s")) == ["first", "one", *["", "1"] * after_a_tool]


@pytest.mark.parametrize(
    ("text", "arguments"),
    [("x", {"regenerate": True}), ("x", {"replace_from": 9}), ("x", {"replace_from": -1})],
)
async def test_a_bad_edit_is_refused(text, arguments):
    client = client_for({"a": Bot()})
    await client.get_response("Hi", session_id="s")
    with pytest.raises(InvalidInputError):
        await client.get_response(text, session_id="s", **arguments)
    assert len(await client.get_messages("s")) == 2


async def test_a_turn_goes_on_after_its_limit_and_runs_no_tool_twice(start, stream):
    count, runs = counter()
    routes = {"a": Bot(*[calling(("count", {}))] * 4, "done")}
    with pytest.raises(ToolLimitError):
        await answer(start(routes), "Go", stream=stream, tools=[count], max_tool_rounds=2)
    assert len(runs) == 2
    reply = await answer(start(routes), None, stream=stream, tools=[count])
    results = [m.text for m in await start(routes).get_messages("s") if m.role == "tool"]
    assert (reply.text, results) == ("done", [str(n + 1) for n in range(len(runs))])


@pytest.mark.parametrize("dialect", DIALECTS)
async def test_every_route_goes_on_from_a_broken_stream(referee, dialect):
    routes = {"a": route_for(referee, "openai"), "b": route_for(referee, dialect)}
    referee.script(Reply("The tide turns at six", cut=2), Reply("at six."))
    async with client_for(routes) as client:
        with pytest.raises(StreamCutError):
            await answer(client, "Tide?", stream=True, keep_partial=True)
        _, partial = await client.get_messages("s")
        assert partial.interrupted and "The tide turns at six".startswith(partial.text)
        [billed] = await client.get_usage("s")
        assert billed.usage.estimated and billed.usage.output_tokens > 0
        assert (await client.get_response(session_id="s", route="b")).text == "at six."
    assert partial.text.strip() in str(referee.requests[-1].body)


@pytest.mark.parametrize("keep", [False, True])
async def test_leaving_a_stream_keeps_what_was_said_only_if_asked(start, keep):
    class Endless:
        complete = staticmethod(asyncio.sleep)

        async def stream(self, request):
            yield Delta("Once ")
            await asyncio.Event().wait()

    client = start({"a": Endless()})
    async with client.get_streaming_response("Go", session_id="s", keep_partial=keep) as updates:
        async for _ in updates:
            break
    stored = [(m.text, m.interrupted) for m in await client.get_messages("s")]
    assert stored == [("Go", False), ("Once ", True)] * keep


@pytest.mark.parametrize(("immediately", "expected"), [(False, "a"), (True, "b")])
async def test_another_worker_moves_a_running_tool_loop(start, stream, immediately, expected):
    routes = {"a": Bot(calling(("escalate", {})), "from a"), "b": Bot("from b")}

    async def escalate() -> str:
        """Escalate."""
        await start(routes).set_active_route("s", "b", immediately=immediately)
        return "moved"

    reply = await answer(start(routes), "Help", stream=stream, tools=[escalate])
    assert (reply.route, await start(routes).get_active_route("s")) == (expected, "b")


async def test_a_timeout_covers_the_wait_for_the_session(start):
    entered, leave = asyncio.Event(), asyncio.Event()

    async def slow(messages):
        entered.set()
        await leave.wait()
        return "late"

    first = asyncio.create_task(start({"a": slow}).get_response("one", session_id="s"))
    await entered.wait()
    with pytest.raises(TurnTimeoutError):
        await start({"a": Bot()}).get_response("two", session_id="s", timeout=0.05)
    leave.set()
    await first
    assert texts(await start({"a": Bot()}).get_messages("s")) == ["one", "late"]
