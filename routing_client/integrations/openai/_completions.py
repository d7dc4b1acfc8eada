"""One chat-completions request, as a call to `dispatch`."""

import secrets
import time
from collections.abc import AsyncGenerator
from typing import Any

from routing_adapters.wire.chat.messages import ENVELOPE_KEY, Json, seal, write_call
from routing_client.client import RoutePersistingRoutingChatClient
from routing_client.core.response import ChatResponse
from routing_client.integrations._shared import (
    AUTO,
    read_options,
    read_response_format,
    read_route,
    route_metadata,
    stands_in_for_json,
)
from routing_client.integrations.openai._recall import Transcript
from routing_history.errors import InvalidInputError
from routing_history.usage import Usage

_READ_HERE = ("messages", "model", "tools", "response_format", "stream", "stream_options", "n")


class Exchange:
    """A checked request, and its answer in either of the API's two forms."""

    def __init__(
        self, client: RoutePersistingRoutingChatClient, session_id: str, body: Json
    ) -> None:
        if body.get("n") not in (None, 1):
            raise InvalidInputError("`n` must be 1. Make one call for each answer.")
        if body.get("functions"):
            raise InvalidInputError("`functions` is not supported. Declare them as `tools`.")
        self.streams = bool(body.get("stream"))
        self._streams_usage = bool((body.get("stream_options") or {}).get("include_usage"))
        self._client = client
        self._transcript = Transcript(client, session_id, body.get("messages") or [])
        self._arguments: dict[str, Any] = {
            "session_id": session_id,
            "route": read_route(client, str(body.get("model"))),
            "tools": body.get("tools") or (),
            "options": read_options(body, harmless=_READ_HERE),
            "output_type": read_response_format(body.get("response_format")),
        }
        self._identity = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time())}

    async def completion(self) -> Json:
        reply = await self._client.dispatch(self._transcript.messages, **self._arguments)
        self._transcript.remember(reply)
        message: Json = {"role": "assistant", "content": None}
        message |= self._said(reply.text, reply.messages[-1].reasoning, reply.route)
        if reply.tool_calls:
            message["tool_calls"] = list(map(write_call, reply.tool_calls))
        elif not reply.text:
            message["content"] = ""
        message[ENVELOPE_KEY] = seal(reply.messages[-1])
        return self._heading("chat.completion", reply.route) | {
            "choices": [{"index": 0, "message": message, "finish_reason": reply.finish_reason}],
            "usage": _write_usage(reply.usage),
            "routing": route_metadata(reply),
        }

    async def chunks(self) -> AsyncGenerator[Json, None]:
        opening: Json = {"role": "assistant"}
        stream = self._client.dispatch_streaming(self._transcript.messages, **self._arguments)
        async with stream:
            async for update in stream:
                said = self._said(update.text, update.reasoning, update.route)
                if said or opening:
                    yield self._chunk(update.route, opening | said)
                    opening = {}
                if update.response:
                    self._transcript.remember(update.response)
                    for chunk in self._closing_chunks(update.response):
                        yield chunk

    def _closing_chunks(self, reply: ChatResponse) -> list[Json]:
        chunks = [
            self._chunk(reply.route, {"tool_calls": [{"index": index, **write_call(call)}]})
            for index, call in enumerate(reply.tool_calls)
        ]
        last = self._chunk(reply.route, {ENVELOPE_KEY: seal(reply.messages[-1])})
        last["choices"][0]["finish_reason"] = reply.finish_reason
        chunks.append(last | {"routing": route_metadata(reply)})
        if self._streams_usage:
            chunks.append(last | {"choices": [], "usage": _write_usage(reply.usage)})
        return chunks

    def _said(self, text: str, reasoning: str, route: str | None) -> Json:
        declines = self._arguments["output_type"] and stands_in_for_json(route, text)
        field = "refusal" if declines else "content"
        return {k: v for k, v in {field: text, "reasoning_content": reasoning}.items() if v}

    def _chunk(self, route: str | None, delta: Json) -> Json:
        choice = {"index": 0, "delta": delta, "finish_reason": None}
        return self._heading("chat.completion.chunk", route) | {"choices": [choice]}

    def _heading(self, kind: str, route: str | None) -> Json:
        return {**self._identity, "object": kind, "model": route or AUTO}


def _write_usage(usage: Usage) -> Json:
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.total_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
    }
