"""Writing our answer as a chat completion, or as its chunks."""

import secrets
import time

from pydantic_core import to_json

from routing_adapters.protocol import Delta
from routing_adapters.wire import Json
from routing_adapters.wire.answers import Answer, AnswerWriter, Events, Failure
from routing_adapters.wire.chat.messages import ENVELOPE_KEY, seal, write_call
from routing_adapters.wire.media import media_url
from routing_history.usage import Usage


class ChatWriter(AnswerWriter):
    """`with_usage` adds a last chunk with the token counts."""

    def __init__(self, *, with_usage: bool, with_envelope: bool) -> None:
        super().__init__()
        self._with_usage, self._with_envelope = with_usage, with_envelope
        self._identity = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time())}
        self._role: Json = {"role": "assistant"}
        self._has_refused = False

    def whole(self, answer: Answer) -> Json:
        message = answer.message
        written: Json = {"role": "assistant", "content": None}
        written |= self._said(Delta(message.text, message.reasoning, is_refusal=answer.is_refusal))
        if calls := message.tool_calls:
            written["tool_calls"] = list(map(write_call, calls))
        elif not message.text:
            written["content"] = ""
        written |= self._closing_fields(answer)
        return {
            **self._identity,
            "object": "chat.completion",
            "model": answer.model,
            "choices": [{"index": 0, "message": written, "finish_reason": self._reason(answer)}],
            "usage": _write_usage(answer.usage),
            **answer.extra_fields,
        }

    def fail(self, failure: Failure) -> list[Json]:
        return [{"error": failure.openai_body()}]

    def encode(self, events: list[Json], *, last: bool = False) -> bytes:
        encoded = b"".join([b"data: %b\n\n" % to_json(event) for event in events])
        return encoded + b"data: [DONE]\n\n" if last else encoded

    def _open(self) -> Events:
        """The role goes with the first chunk."""
        return ()

    def _say(self, delta: Delta) -> Events:
        if said := self._said(delta):
            yield self._chunk(said)

    def _begin_call(self, index: int, call_id: str, name: str) -> Events:
        call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": ""}}
        yield self._chunk({"tool_calls": [{"index": index, **call}]})

    def _add_arguments(self, index: int, text: str) -> Events:
        yield self._chunk({"tool_calls": [{"index": index, "function": {"arguments": text}}]})

    def _close(self, answer: Answer, late: Delta) -> Events:
        yield from self._say(late)
        last = self._chunk(self._closing_fields(answer), self._reason(answer))
        yield last | answer.extra_fields
        if self._with_usage:
            yield last | {"choices": [], "usage": _write_usage(answer.usage)}

    def _said(self, delta: Delta) -> Json:
        said = {"refusal" if delta.is_refusal else "content": delta.text} if delta.text else {}
        self._has_refused = self._has_refused or "refusal" in said
        return said | {"reasoning_content": delta.reasoning} if delta.reasoning else said

    def _reason(self, answer: Answer) -> str:
        """Beside "content_filter", the SDK's `parse` would raise and lose the refusal's text."""
        return "stop" if self._has_refused and answer.is_refusal else answer.finish_reason

    def _closing_fields(self, answer: Answer) -> Json:
        fields: Json = {ENVELOPE_KEY: seal(answer.message)} if self._with_envelope else {}
        # This API has no field for them. This one is OpenRouter's, which LiteLLM uses too.
        images = [
            {"index": index, "type": "image_url", "image_url": {"url": media_url(image)}}
            for index, image in enumerate(answer.images)
        ]
        return fields | {"images": images} if images else fields

    def _chunk(self, delta: Json, finish_reason: str | None = None) -> Json:
        delta, self._role = self._role | delta, {}
        return {
            **self._identity,
            "object": "chat.completion.chunk",
            "model": self._model,
            "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}],
        }


def _write_usage(usage: Usage) -> Json:
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.total_tokens,
        "prompt_tokens_details": {
            "cached_tokens": usage.cached_tokens,
            "cache_write_tokens": usage.cache_write_tokens,
        },
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
    }
