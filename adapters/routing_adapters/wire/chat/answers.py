"""Writing our answer as a chat completion, or as its chunks."""

import secrets
import time

from pydantic_core import to_json

from routing_adapters.wire import Json
from routing_adapters.wire.chat.messages import ENVELOPE_KEY, seal, write_call
from routing_adapters.wire.inward import Answer, Failure
from routing_history.usage import Usage


class ChatWriter:
    """An `AnswerWriter`. `with_usage` adds a last chunk with the token counts."""

    def __init__(self, *, with_usage: bool, with_envelope: bool) -> None:
        self._with_usage, self._with_envelope = with_usage, with_envelope
        self._identity = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time())}
        self._opening: Json = {"role": "assistant"}

    def whole(self, answer: Answer) -> Json:
        message = answer.message
        written: Json = {"role": "assistant", "content": None}
        written |= _said(message.text, message.reasoning, answer.is_refusal)
        if calls := message.tool_calls:
            written["tool_calls"] = list(map(write_call, calls))
        elif not message.text:
            written["content"] = ""
        written |= self._closing_fields(answer)
        return {
            **self._identity,
            "object": "chat.completion",
            "model": answer.model,
            "choices": [{"index": 0, "message": written, "finish_reason": answer.finish_reason}],
            "usage": _write_usage(answer.usage),
            **answer.extra_fields,
        }

    def delta(self, model: str, text: str, reasoning: str, *, is_refusal: bool) -> list[Json]:
        delta, self._opening = self._opening | _said(text, reasoning, is_refusal), {}
        return [self._chunk(model, delta)] if delta else []

    def finish(self, answer: Answer) -> list[Json]:
        chunks = [
            self._chunk(answer.model, {"tool_calls": [{"index": index, **write_call(call)}]})
            for index, call in enumerate(answer.message.tool_calls)
        ]
        last = self._chunk(answer.model, self._closing_fields(answer), answer.finish_reason)
        chunks.append(last | answer.extra_fields)
        if self._with_usage:
            chunks.append(last | {"choices": [], "usage": _write_usage(answer.usage)})
        return chunks

    def fail(self, failure: Failure) -> list[Json]:
        return [{"error": failure.openai_body()}]

    def encode(self, events: list[Json], *, last: bool = False) -> bytes:
        encoded = b"".join([b"data: %b\n\n" % to_json(event) for event in events])
        return encoded + b"data: [DONE]\n\n" if last else encoded

    def _closing_fields(self, answer: Answer) -> Json:
        return {ENVELOPE_KEY: seal(answer.message)} if self._with_envelope else {}

    def _chunk(self, model: str, delta: Json, finish_reason: str | None = None) -> Json:
        return {
            **self._identity,
            "object": "chat.completion.chunk",
            "model": model,
            "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}],
        }


def _said(text: str, reasoning: str, is_refusal: bool) -> Json:
    said = {"refusal" if is_refusal else "content": text} if text else {}
    return said | {"reasoning_content": reasoning} if reasoning else said


def _write_usage(usage: Usage) -> Json:
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.total_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
    }
