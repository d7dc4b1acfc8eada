"""Writing our answer as an Anthropic message, or as its events."""

import secrets
from collections.abc import Iterable

from pydantic_core import to_json

from routing_adapters.protocol import Delta
from routing_adapters.wire import Json
from routing_adapters.wire.answers import Answer, AnswerWriter, Events, Failure
from routing_history.messages import ToolCallPart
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


class MessagesWriter(AnswerWriter):
    writes_images = False  # No block of an answer can hold one, and clients refuse other blocks.

    def __init__(self, taken_ids: Iterable[str]) -> None:
        super().__init__(taken_ids)
        self._id = f"msg_{secrets.token_hex(12)}"
        self._open_block: str | None = None
        self._index = -1

    def whole(self, answer: Answer) -> Json:
        message, blocks = answer.message, list[Json]()
        if thought := message.reasoning:
            blocks.append({"type": "thinking", "thinking": thought, "signature": _SIGNATURE})
        if text := message.text:
            blocks.append({"type": "text", "text": text})
        for index, call in enumerate(message.tool_calls):
            blocks.append(_tool_use(self._shown_id(index, call.id), call.name, call.arguments))
        opening = self._opening(answer.model, answer.usage)
        return opening | {"content": blocks} | _ending(answer) | answer.extra_fields

    def fail(self, failure: Failure) -> list[Json]:
        return [write_failure(failure)[1]]

    def keep_alive(self) -> bytes:
        return self.encode([{"type": "ping"}])

    def _open(self) -> Events:
        yield {"type": "message_start", "message": self._opening(self._model, self._usage)}

    def _say(self, delta: Delta) -> Events:
        if delta.reasoning:
            if self._open_block != "thinking":
                yield from self._begin({"type": "thinking", "thinking": "", "signature": ""})
            yield self._delta("thinking_delta", thinking=delta.reasoning)
        if delta.text:
            if self._open_block != "text":
                yield from self._begin({"type": "text", "text": ""})
            yield self._delta("text_delta", text=delta.text)

    def _begin_call(self, index: int, call_id: str, name: str) -> Events:
        return self._begin(_tool_use(call_id, name, {}))

    def _add_arguments(self, index: int, text: str) -> Events:
        yield self._delta("input_json_delta", partial_json=text)

    def _whole_arguments(self, call: ToolCallPart) -> str:
        """A call's input must be an object, whatever the model wrote."""
        return to_json(call.arguments).decode()

    def _close(self, answer: Answer, late: Delta) -> Events:
        yield from self._say(late)
        yield from self._end()
        ending = {"delta": _ending(answer), "usage": _write_usage(answer.usage)}
        yield {"type": "message_delta", **ending, **answer.extra_fields}
        yield {"type": "message_stop"}

    def _opening(self, model: str, usage: Usage) -> Json:
        identity = {"id": self._id, "type": "message", "role": "assistant", "model": model}
        unknown = {"stop_reason": None, "stop_sequence": None}
        return {**identity, "content": [], **unknown, "usage": _write_usage(usage)}

    def _begin(self, block: Json) -> Events:
        yield from self._end()
        self._open_block, self._index = block["type"], self._index + 1
        yield {"type": "content_block_start", "index": self._index, "content_block": block}

    def _end(self) -> Events:
        ended, self._open_block = self._open_block, None
        if ended == "thinking":
            yield self._delta("signature_delta", signature=_SIGNATURE)
        if ended:
            yield {"type": "content_block_stop", "index": self._index}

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


def _tool_use(call_id: str, name: str, arguments: Json) -> Json:
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}


def _ending(answer: Answer) -> Json:
    natural = "stop_sequence" if answer.stop_sequence else "end_turn"
    reason = "refusal" if answer.is_refusal else _STOP_REASONS.get(answer.finish_reason, natural)
    return {"stop_reason": reason, "stop_sequence": answer.stop_sequence}


def _write_usage(usage: Usage) -> Json:
    uncached = usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens
    return {
        "input_tokens": max(uncached, 0),
        "cache_read_input_tokens": usage.cached_tokens,
        "cache_creation_input_tokens": usage.cache_write_tokens,
        "output_tokens": usage.output_tokens,
    }
