"""Reading a chat-completions reply, whole or in chunks, from plain dicts."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from routing_adapters.protocol import Completion, Delta, FinishReason
from routing_adapters.transport.failures import classify, cut_stream
from routing_adapters.wire import Json
from routing_adapters.wire.payload import Reply
from routing_adapters.wire.replies import Pricing, new_call_id
from routing_history.messages import Message, Part, ReasoningPart, TextPart, ToolCallPart
from routing_history.usage import Usage

_FINISH_REASONS: dict[str, FinishReason] = {
    "length": "length",
    "model_length": "length",
    "content_filter": "content_filter",
}
_FAILURES = ("error", "insufficient_system_resource")
_SIGNED_REASONING = ("thinking_blocks", "reasoning_details")
_SIGNED_CALL = ("extra_content", "provider_specific_fields")


@dataclass(slots=True)
class _Call:
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    opaque: Json = field(default_factory=dict)

    def part(self) -> ToolCallPart:
        return ToolCallPart(
            id=self.id or new_call_id(),
            name=self.name,
            raw_arguments="".join(self.arguments) or "{}",
            opaque=self.opaque or None,
        )


class ChatReply(Reply):
    """Collects one reply: `read` a whole body or `feed` each chunk, then take the `completion`.

    The reasoning part's `opaque` names the `field` that its text came in ("content" for
    Mistral's thinking parts), beside any signed blocks. A call's holds its signed fields.
    """

    def __init__(self, pricing: Pricing) -> None:
        self._pricing = pricing
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._reasoning_field: str | None = None
        self._signed: dict[str, list[Json]] = defaultdict(list)
        self._calls: list[_Call] = []
        self._call_at: dict[int | None, _Call] = {}
        self._refused = False
        self._finish_reason: str | None = None
        self._usage: Mapping[str, Any] = {}

    @property
    def finished(self) -> bool:
        return self._finish_reason is not None

    def read(self, body: Mapping[str, Any]) -> None:
        self._read_envelope(body)
        choice = body["choices"][0]
        self._finish(choice.get("finish_reason") or "stop", choice)
        self._add(choice["message"], whole=True)

    def feed(self, chunk: Mapping[str, Any]) -> Delta | None:
        self._read_envelope(chunk)
        for choice in chunk.get("choices") or ():
            if not choice.get("index"):
                if reason := choice.get("finish_reason"):
                    self._finish(reason, choice)
                return self._add(choice.get("delta") or {}, whole=False)
        return None

    def completion(self) -> Completion:
        if self._finish_reason is None:
            raise cut_stream()
        parts: list[Part] = []
        if self._reasoning or self._signed:
            opaque: Json = {"field": self._reasoning_field, **self._signed}
            parts.append(ReasoningPart(text="".join(self._reasoning), opaque=opaque))
        if self._text:
            parts.append(TextPart(text="".join(self._text)))
        parts += [call.part() for call in self._calls]
        # Some servers say "stop" after calls, and some say "tool_calls" without any.
        usual: FinishReason = "tool_calls" if self._calls else "stop"
        reason = "content_filter" if self._refused else self._finish_reason
        return Completion(
            Message(role="assistant", parts=tuple(parts)),
            _FINISH_REASONS.get(reason, usual),
            self._pricing.priced(read_chat_usage(self._usage)),
        )

    def _read_envelope(self, body: Mapping[str, Any]) -> None:
        if body.get("error") or body.get("object") == "error":
            raise classify(None, body.get("error") or body)
        self._usage = body.get("usage") or self._usage

    def _finish(self, reason: str, choice: Mapping[str, Any]) -> None:
        if reason in _FAILURES:
            raise classify(None, choice.get("error") or f"it stopped with {reason!r}")
        self._finish_reason = reason

    def _add(self, fields: Mapping[str, Any], *, whole: bool) -> Delta | None:
        text, reasoning = fields.get("content") or "", ""
        if not isinstance(text, str):
            text, reasoning = _split_content(text)
            if reasoning:
                self._reasoning_field = "content"
        for name in ("reasoning_content", "reasoning"):
            if not reasoning and isinstance(thought := fields.get(name), str) and thought:
                reasoning, self._reasoning_field = thought, name
        if refusal := fields.get("refusal"):
            text, self._refused = text + refusal, True
        for name in _SIGNED_REASONING:
            for block in fields.get(name) or ():
                _add_block(self._signed[name], block, whole=whole)
        for piece in fields.get("tool_calls") or ():
            self._add_call(piece, whole=whole)
        if text:
            self._text.append(text)
        if reasoning:
            self._reasoning.append(reasoning)
        return Delta(text, reasoning) if text or reasoning else None

    def _add_call(self, piece: Mapping[str, Any], *, whole: bool) -> None:
        function = piece.get("function") or {}
        index, call_id, name = piece.get("index"), piece.get("id"), function.get("name")
        call = None if whole else self._call_at.get(index)
        if call is None or _starts_another(call, call_id, name):
            call = self._call_at[index] = _Call()
            self._calls.append(call)
        call.id, call.name = call.id or call_id or "", call.name or name or ""
        if arguments := function.get("arguments"):
            call.arguments.append(
                arguments if isinstance(arguments, str) else json.dumps(arguments)
            )
        call.opaque |= {key: piece[key] for key in _SIGNED_CALL if piece.get(key)}


def _starts_another(call: _Call, call_id: str | None, name: str | None) -> bool:
    """Some servers give every call the same index, or none, and some repeat the name."""
    if not (name and call.name):
        return False
    if call_id and call.id:
        return call_id != call.id
    return name != call.name or (call.part().parse_arguments() is not None and bool(call.arguments))


def _split_content(parts: list[Json]) -> tuple[str, str]:
    text = "".join(part["text"] for part in parts if part["type"] == "text")
    thoughts = (part["thinking"] for part in parts if part["type"] == "thinking")
    return text, "".join(t if isinstance(t, str) else _split_content(t)[0] for t in thoughts)


def _add_block(blocks: list[Json], piece: Mapping[str, Any], *, whole: bool) -> None:
    """A streamed block arrives in pieces, and its signature ends it."""
    last = blocks[-1] if blocks and not whole else None
    if (
        last is None
        or last.get("signature")
        or last.get("data")
        or any(last.get(key) != piece.get(key) for key in ("type", "index"))
    ):
        blocks.append(dict(piece))
        return
    for key, value in piece.items():
        if key in ("thinking", "text", "summary") and value:
            so_far = last.get(key) or ""
            # LiteLLM repeats the whole text beside the signature.
            last[key] = value if piece.get("signature") and value == so_far else so_far + value
        elif value:
            last[key] = value


def read_chat_usage(usage: Mapping[str, Any]) -> Usage:
    prompt = usage.get("prompt_tokens_details") or {}
    input_tokens, output_tokens = (
        usage.get("prompt_tokens") or 0,
        usage.get("completion_tokens") or 0,
    )
    # Gemini's and xAI's compatible endpoints count reasoning in the total alone.
    uncounted = max((usage.get("total_tokens") or 0) - input_tokens - output_tokens, 0)
    reasoning = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
    written = prompt.get("cache_write_tokens") or usage.get("cache_creation_input_tokens")
    return Usage(
        input_tokens=input_tokens,
        output_tokens=output_tokens + uncounted,
        cached_tokens=prompt.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or 0,
        cache_write_tokens=written or 0,
        reasoning_tokens=reasoning or uncounted,
    )
