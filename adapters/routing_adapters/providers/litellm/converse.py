"""The steps of Bedrock's own tools, read from the raw reply.

LiteLLM reports such a step as a call for us to run, and drops its result.
"""

from collections.abc import AsyncIterator
from contextvars import ContextVar
from typing import Any

from pydantic_core import from_json

from routing_adapters.wire import Json
from routing_adapters.wire.server_tools import describe_step
from routing_history.messages import ServerToolPart

RAW_REPLY: ContextVar["ConverseReply | None"] = ContextVar("raw_reply", default=None)
"""Where `keep_raw_reply` puts the reply to the call that is being made."""


async def keep_raw_reply(response: Any) -> None:
    """An httpx hook."""
    if (reply := RAW_REPLY.get()) is None or response.status_code != 200:
        return
    if response.url.path.endswith("/converse"):
        reply.read(from_json(await response.aread()))
    elif response.url.path.endswith("/converse-stream"):
        chunks = response.aiter_bytes
        response.aiter_bytes = lambda *args, **named: reply.watch(chunks(*args, **named))


class ConverseReply:
    """Collects the content blocks of one Converse reply, whole or streamed."""

    def __init__(self) -> None:
        self._blocks: dict[int, Json] = {}

    def read(self, body: Json) -> None:
        self._blocks = dict(enumerate(body["output"]["message"]["content"]))

    async def watch(self, chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        from botocore.eventstream import EventStreamBuffer

        frames = EventStreamBuffer()
        async for chunk in chunks:
            frames.add_data(chunk)
            for frame in frames:
                if b'"tool' in frame.payload:
                    self._feed(from_json(frame.payload))
            yield chunk

    def _feed(self, event: Json) -> None:
        if "start" in event:
            self._blocks[event["contentBlockIndex"]] = event["start"]
        block = self._blocks.get(event.get("contentBlockIndex", -1), {})
        for kind, piece in (event.get("delta") or {}).items():
            if kind == "toolUse" and kind in block:
                block[kind]["input"] = block[kind].get("input", "") + piece["input"]
            elif kind == "toolResult" and kind in block:
                block[kind].setdefault("content", []).extend(piece)

    def steps(self) -> dict[str, ServerToolPart]:
        """By the id of the call that LiteLLM made of each."""
        blocks = self._blocks.values()
        results = {r["toolUseId"]: r for b in blocks if (r := b.get("toolResult"))}
        steps = {}
        for call in filter(None, (block.get("toolUse") for block in blocks)):
            result = results.get(call["toolUseId"], {})
            if result or call.get("type") == "server_tool_use":
                text = describe_step({"input": call.get("input"), "output": result.get("content")})
                steps[call["toolUseId"]] = ServerToolPart(name=call["name"], text=text)
        return steps
