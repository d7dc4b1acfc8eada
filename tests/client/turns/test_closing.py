import asyncio
import json

import pytest

from routing_client import Delta, OpenAIChatAdapter, TurnTimeoutError
from tests.bots import client_for, texts


class SlowServer:
    """A Chat Completions server that answers once it is told to."""

    def __init__(self):
        self.arrived, self.release, self.requests = asyncio.Event(), asyncio.Event(), 0

    async def answer(self, reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        self.requests += 1
        self.arrived.set()
        await self.release.wait()
        choice = {"message": {"role": "assistant", "content": "hi"}, "finish_reason": "stop"}
        body = json.dumps({"choices": [choice]})
        head = "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\nconnection: close"
        writer.write(f"{head}\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode())
        await reader.read()
        writer.close()


@pytest.fixture
async def slow():
    slow = SlowServer()
    async with await asyncio.start_server(slow.answer, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        slow.route = OpenAIChatAdapter("m", base_url=f"http://127.0.0.1:{port}/v1")
        yield slow


@pytest.mark.parametrize("blocking", [False, True])
async def test_closing_lets_running_and_queued_turns_finish(start, slow, blocking):
    client = start({"a": slow.route})
    turns = [
        asyncio.create_task(
            asyncio.to_thread(client.sync.get_response, "one", session_id="s")
            if blocking
            else client.get_response("one", session_id="s")
        )
    ]
    await slow.arrived.wait()
    turns.append(asyncio.create_task(client.get_response("two", session_id="s")))
    await asyncio.sleep(0)
    asyncio.get_running_loop().call_later(0.05, slow.release.set)
    await client.aclose()
    assert texts(await start({"a": slow.route}).get_messages("s")) == ["one", "hi", "two", "hi"]
    assert ([len(reply.attempts) for reply in await asyncio.gather(*turns)]) == [1, 1]


async def test_closing_one_client_cuts_no_call_of_another_on_the_same_adapter(slow):
    busy, idle = (client_for({"a": slow.route}) for _ in range(2))
    turn = asyncio.create_task(busy.get_response("one", session_id="s"))
    await slow.arrived.wait()
    await idle.aclose()
    slow.release.set()
    assert (len((await turn).attempts), slow.requests) == (1, 1)
    await busy.aclose()


async def test_a_turn_that_outlasts_closing_is_stopped_and_keeps_what_it_said(start):
    class Endless:
        complete = staticmethod(asyncio.sleep)

        async def stream(self, request):
            yield Delta("Once ")
            await asyncio.Event().wait()

    client = start({"a": Endless()})
    stream = client.get_streaming_response("Go", session_id="s", keep_partial=True)
    await anext(stream)
    await client.aclose(timeout=0)
    assert texts(await client.get_messages("s")) == ["Go", "Once "]
    with pytest.raises(TurnTimeoutError, match="closed"):
        await anext(stream)
