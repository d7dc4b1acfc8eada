"""A loopback provider that answers at once, in four dialects, and says what it was sent."""

import asyncio
import json
import re
import time
from itertools import chain

from benchmarks.turns.workload import MARK, MODEL, pieces, text


def serve(pipe):
    async def main():
        server = await asyncio.start_server(_connection, "127.0.0.1", 0, backlog=1024)
        pipe.send(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        await server.serve_forever()

    asyncio.run(main())


async def _connection(reader, writer):
    try:
        while True:
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
            whole, events = _DIALECTS[
                head.split()[1].split(b"?")[0].replace(b":", b"/").rsplit(b"/", 1)[1]
            ]
            if wanted := re.search(rb"CHUNKS=(\d+) PAUSE=([\d.]+)", body):
                events = _timed_chat_events if b"TIMED" in body else events
                await _stream(writer, events(int(wanted[1])), float(wanted[2]))
            else:
                whole = _chat_call if _wants_a_call(body) else whole
                data = json.dumps(whole(text(body.count(MARK.encode())))).encode()
                writer.write(_head("application/json", f"content-length: {len(data)}") + data)
            await writer.drain()
    except (asyncio.IncompleteReadError, ConnectionError, TypeError):  # The last is for a GET.
        writer.close()


def _head(content_type, framing):
    return f"HTTP/1.1 200 OK\r\ncontent-type: {content_type}\r\n{framing}\r\n\r\n".encode()


async def _stream(writer, events, pause):
    writer.write(_head("text/event-stream", "transfer-encoding: chunked"))
    for event in events:
        name = f"event: {event['type']}\n" if "type" in event else ""
        data = f"{name}data: {json.dumps(event) if event else '[DONE]'}\n\n".encode()
        writer.write(b"%x\r\n%s\r\n" % (len(data), data))
        if pause >= 0.01:
            await writer.drain()
            await asyncio.sleep(pause)
        elif pause:
            time.sleep(pause)  # noqa: ASYNC251  asyncio cannot sleep so briefly.
    writer.write(b"0\r\n\r\n")


def _chat(answer):
    choice = {"index": 0, "message": {"role": "assistant", "content": answer}}
    return {
        "id": f"chatcmpl-{time.monotonic_ns()}",
        "object": "chat.completion",
        "created": 1,
        "model": MODEL,
        "choices": [{**choice, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 90, "total_tokens": 190},
    }


def _wants_a_call(body):
    rounds = re.search(rb"ROUNDS=(\d+)", body[:2000])
    return rounds and body.count(b"tool_call_id") < int(rounds[1])


def _chat_call(answer):
    function = {"name": "lookup", "arguments": "{}"}
    call = {"id": f"call_{time.monotonic_ns()}", "type": "function", "function": function}
    whole = _chat(None)
    whole["choices"][0]["message"]["tool_calls"] = [call]
    return whole


def _chat_events(chunks, pieces=pieces):
    head = {**_chat(""), "object": "chat.completion.chunk", "usage": None}
    said = ({"content": piece} for piece in pieces(chunks))
    for delta in chain([{"role": "assistant", "content": ""}], said):
        yield {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield {**head, "choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}
    yield {}


def _timed_chat_events(chunks):
    """Each piece is the time at which it was sent."""
    return _chat_events(chunks, lambda count: (f"{time.monotonic()} " for _ in range(count)))


def _response(answer):
    content = [{"type": "output_text", "text": answer, "annotations": []}]
    item = {"type": "message", "id": f"msg_{time.monotonic_ns():050}", "role": "assistant"}
    return {
        "id": "resp_1",
        "object": "response",
        "model": MODEL,
        "status": "completed",
        "output": [{**item, "status": "completed", "content": content}],
        "usage": {"input_tokens": 100, "output_tokens": 90, "total_tokens": 190},
    }


def _response_events(chunks):
    whole = _response("".join(pieces(chunks)))
    [item] = whole["output"]
    at = {"item_id": item["id"], "output_index": 0, "content_index": 0, "logprobs": []}
    for n, piece in enumerate(pieces(chunks)):
        yield {"type": "response.output_text.delta", "delta": piece, "sequence_number": n, **at}
    yield {"type": "response.output_item.done", "output_index": 0, "item": item}
    yield {"type": "response.completed", "response": whole}


def _message(answer):
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": MODEL,
        "content": [{"type": "text", "text": answer}],
        "stop_reason": "end_turn",
        "usage": {"input_tokens": 100, "output_tokens": 90},
    }


def _message_events(chunks):
    yield {"type": "message_start", "message": {**_message(""), "content": [], "stop_reason": None}}
    yield {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}
    for piece in pieces(chunks):
        delta = {"type": "text_delta", "text": piece}
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    stop = {"stop_reason": "end_turn"}
    yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": chunks}}
    yield {"type": "message_stop"}


def _content(answer, **ending):
    return {"candidates": [{"content": {"role": "model", "parts": [{"text": answer}]}, **ending}]}


def _whole_content(answer):
    usage = {"promptTokenCount": 100, "candidatesTokenCount": 90}
    return _content(answer, finishReason="STOP") | {"usageMetadata": usage}


def _content_events(chunks):
    yield from map(_content, pieces(chunks))
    yield _whole_content("")


_DIALECTS = {
    b"generateContent": (_whole_content, _content_events),
    b"streamGenerateContent": (_whole_content, _content_events),
    b"completions": (_chat, _chat_events),
    b"responses": (_response, _response_events),
    b"messages": (_message, _message_events),
}
