"""Writing our answer as an Anthropic message, or as its events."""

import secrets
from collections.abc import Iterable

from pydantic_core import to_json

from routing_adapters.wire import Json
from routing_adapters.wire.inward import Answer, Failure, encode_named
from routing_adapters.wire.responses.call_ids import CallIds
from routing_history.usage import Usage

# The real signature stays on the server. Given none, some clients send thinking back as text.
_SIGNATURE = "routing-client"
_STOP_REASONS = {"tool_calls": "tool_use", "length": "max_tokens", "content_filter": "refusal"}
_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}


class MessagesWriter:
    """An `AnswerWriter`. `taken_ids` are the call ids in the request, read only if need be."""

    def __init__(self, taken_ids: Iterable[str]) -> None:
        self._taken_ids = taken_ids
        self._id = f"msg_{secrets.token_hex(12)}"
        self._started = False
        self._open: str | None = None
        self._index = -1

    def whole(self, answer: Answer) -> Json:
        message, blocks = answer.message, []
        if thought := message.reasoning:
            blocks.append({"type": "thinking", "thinking": thought, "signature": _SIGNATURE})
        if text := message.text:
            blocks.append({"type": "text", "text": text})
        content = {"content": blocks + self._calls(answer)}
        opening = self._opening(answer.model, answer.usage)
        return opening | content | _ending(answer) | answer.extra_fields

    def delta(self, model: str, text: str, reasoning: str, *, is_refusal: bool) -> list[Json]:
        events: list[Json] = []
        if not self._started:
            self._started = True
            events.append({"type": "message_start", "message": self._opening(model, Usage())})
        if reasoning:
            if self._open != "thinking":
                events += self._begin({"type": "thinking", "thinking": "", "signature": ""})
            events.append(self._delta("thinking_delta", thinking=reasoning))
        if text:
            if self._open != "text":
                events += self._begin({"type": "text", "text": ""})
            events.append(self._delta("text_delta", text=text))
        return events

    def finish(self, answer: Answer) -> list[Json]:
        events: list[Json] = []
        for call in self._calls(answer):
            events += self._begin(call | {"input": {}})
            arguments = to_json(call["input"]).decode()
            events.append(self._delta("input_json_delta", partial_json=arguments))
        ending = {"delta": _ending(answer), "usage": _write_usage(answer.usage)}
        last = {"type": "message_delta", **ending, **answer.extra_fields}
        return [*events, *self._end(), last, {"type": "message_stop"}]

    def fail(self, failure: Failure) -> list[Json]:
        return [write_failure(failure)[1]]

    def encode(self, events: list[Json], *, last: bool = False) -> bytes:
        return encode_named(events)

    def _opening(self, model: str, usage: Usage) -> Json:
        identity = {"id": self._id, "type": "message", "role": "assistant", "model": model}
        unknown = {"stop_reason": None, "stop_sequence": None}
        return {**identity, "content": [], **unknown, "usage": _write_usage(usage)}

    def _calls(self, answer: Answer) -> list[Json]:
        if not (calls := answer.message.tool_calls):
            return []
        shown = CallIds(self._taken_ids).for_calls(call.id for call in calls)
        return [
            {"type": "tool_use", "id": call_id, "name": call.name, "input": call.arguments}
            for call, call_id in zip(calls, shown, strict=True)
        ]

    def _begin(self, block: Json) -> list[Json]:
        events = self._end()
        self._open, self._index = block["type"], self._index + 1
        start = {"type": "content_block_start", "index": self._index, "content_block": block}
        return [*events, start]

    def _end(self) -> list[Json]:
        ended, self._open = self._open, None
        stop = {"type": "content_block_stop", "index": self._index}
        if ended == "thinking":
            return [self._delta("signature_delta", signature=_SIGNATURE), stop]
        return [stop] if ended else []

    def _delta(self, kind: str, **fields: str) -> Json:
        delta = {"type": kind, **fields}
        return {"type": "content_block_delta", "index": self._index, "delta": delta}


def write_failure(failure: Failure) -> tuple[int, Json]:
    """The status and the body that Anthropic's clients know this failure by."""
    status = 529 if failure.code == "server_is_overloaded" else failure.status
    kind = _ERROR_TYPES.get(status, "api_error" if status >= 500 else "invalid_request_error")
    message = failure.message
    if failure.code == "context_length_exceeded":  # This API has no code, so clients match text.
        message = f"prompt is too long: {message}"
    return status, {"type": "error", "error": {"type": kind, "message": message}}


def _ending(answer: Answer) -> Json:
    reason = "refusal" if answer.is_refusal else _STOP_REASONS.get(answer.finish_reason, "end_turn")
    return {"stop_reason": reason, "stop_sequence": None}


def _write_usage(usage: Usage) -> Json:
    uncached = usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens
    return {
        "input_tokens": max(uncached, 0),
        "cache_read_input_tokens": usage.cached_tokens,
        "cache_creation_input_tokens": usage.cache_write_tokens,
        "output_tokens": usage.output_tokens,
    }
