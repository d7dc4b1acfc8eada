import asyncio
import socket

import pytest

from routing_client import Completion, Delta, Message
from tests.bots import Bot, calling, client_for, texts
from tests.referee import Reply
from tests.routes import DIALECTS, route_for, wire_of


def stock() -> int:
    return 7


async def test_a_stream_shows_reasoning_text_and_tool_activity(referee):
    referee.script(Reply(reasoning="Count.", calls=[("stock", {})]), Reply("Seven left."))
    client = client_for({"a": route_for(referee, "anthropic")})
    updates = [u async for u in client.get_streaming_response("?", session_id="s", tools=[stock])]
    assert [u.reasoning for u in updates if u.reasoning] == ["Cou", "nt."]
    assert [u.text for u in updates if u.text] == ["Seven", " left."]
    assert [u.tool_call.name for u in updates if u.tool_call] == ["stock"]
    assert [u.tool_result.text for u in updates if u.tool_result] == ["7"]
    assert {u.route for u in updates} == {"a"}
    assert [u.response is None for u in updates] == [True] * (len(updates) - 1) + [False]


class Endless:
    def __init__(self):
        self.closed = asyncio.Event()

    async def complete(self, request):
        return Completion(Message.assistant("whole"))

    async def stream(self, request):
        try:
            yield Delta("first")
            await asyncio.Event().wait()
        finally:
            self.closed.set()


async def leave_by_break(stream):
    async for _ in stream:
        break


async def leave_by_closing(stream):
    await anext(stream)
    await stream.aclose()


async def leave_by_cancelling(stream):
    await anext(stream)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(anext(stream), 0.01)


@pytest.mark.parametrize("leave", [leave_by_break, leave_by_closing, leave_by_cancelling])
async def test_leaving_a_stream_frees_the_session_even_while_it_is_referenced(leave):
    adapter = Endless()
    client = client_for({"a": adapter})
    stream = client.get_streaming_response("lost", session_id="s")
    await leave(stream)
    await asyncio.wait_for(client.get_response("next", session_id="s"), 20)
    assert adapter.closed.is_set()
    assert texts(await client.get_messages("s")) == ["next", "whole"]
    assert [update async for update in stream] == []


@pytest.mark.parametrize("dialect", DIALECTS)
async def test_an_abandoned_stream_closes_its_connection(referee, dialect):
    client = client_for({"a": route_for(referee, dialect)})
    await client.get_response("warm up", session_id="warm")
    opening = {
        "anthropic": 'event: content_block_start\ndata: {"type":"content_block_start","index":0,'
        '"content_block":{"type":"text","text":""}}\n\nevent: content_block_delta\ndata: '
        '{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"x"}}',
        "responses": 'data: {"type":"response.output_text.delta","output_index":0,"delta":"x"}',
        "gemini": 'data: {"candidates":[{"index":0,"content":{"parts":[{"text":"x"}]}}]}',
    }.get(
        wire_of(dialect),
        'data: {"id":"1","created":1,"model":"m","choices":[{"index":0,"delta":{"content":"x"}}]}',
    )
    hung_up = asyncio.Event()

    async def stall(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(
            f"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n{opening}\n\n".encode()
        )
        try:
            await reader.read()
        finally:
            hung_up.set()
            writer.close()

    async with await asyncio.start_server(stall, "127.0.0.1", 0, family=socket.AF_INET) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        client.add_route("stalls", route_for(referee, dialect, base_url=url))
        async for update in client.get_streaming_response("hi", session_id="s", route="stalls"):
            assert update.text == "x"
            break
        await asyncio.wait_for(hung_up.wait(), 20)


async def test_a_reader_who_leaves_at_a_tool_call_stops_it_from_running():
    runs = []

    def pay() -> None:
        runs.append(1)

    client = client_for({"a": Bot(calling(("pay", {})), "ok")})
    async for update in client.get_streaming_response("go", session_id="s", tools=[pay]):
        if update.tool_call:
            break
    await client.get_response("next", session_id="s")
    assert (runs, texts(await client.get_messages("s"))) == ([], ["next", "ok"])


async def test_a_stream_that_is_held_but_not_read_cannot_block_its_session():
    client = client_for({"a": Bot()})
    stream = client.get_streaming_response("one", session_id="s")
    await anext(stream)
    await client.get_response("two", session_id="s")
    assert texts(await client.get_messages("s")) == ["one", "ok", "two", "ok"]
