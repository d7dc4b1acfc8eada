"""Reading a chat-completions reply, whole or in chunks, from plain dicts."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from routing_adapters.protocol import CallPiece, Completion, Delta
from routing_adapters.transport.failures import classify, cut_stream
from routing_adapters.wire import Json, is_blank
from routing_adapters.wire.chat.extras import ENVELOPE_FIELDS, MESSAGE_FIELDS, Extras
from routing_adapters.wire.chat.messages import function_of
from routing_adapters.wire.chat.thinking import ThinkingSplitter
from routing_adapters.wire.paragraphs import Paragraphs
from routing_adapters.wire.payload import Reply
from routing_adapters.wire.replies import (
    Pricing,
    complete_reply,
    media_units,
    new_call_id,
    present,
    stated_cost,
)
from routing_history.messages import Part, ReasoningPart, TextPart, ToolCallPart
from routing_history.usage import Usage

_SIGNED_REASONING = ("thinking_blocks", "reasoning_details")
# As DeepSeek, Mistral, Kimi and gateways to Claude name them.
_CACHED = (
    "prompt_cache_hit_tokens",
    "num_cached_tokens",
    "cached_tokens",
    "cache_read_input_tokens",
)
_SIGNED_CALL = ("extra_content", "provider_specific_fields")


@dataclass(slots=True)
class _Call:
    index: int
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    opaque: Json = field(default_factory=dict)
    passed_on: int = 0
    """How many of the pieces of `arguments`."""

    def add(self, piece: str) -> None:
        # Some servers open a call with "{}", and stream the real arguments after it:
        # https://github.com/microsoft/autogen/pull/7549
        if self.is_empty and piece.strip():
            self.arguments.clear()
        elif piece == "{}" and self.part().parse_arguments():  # Others close a call with it.
            return
        self.arguments.append(piece)

    @property
    def is_empty(self) -> bool:
        return len(self.arguments) < 4 and "".join(self.arguments).strip() in ("", "{}")

    def take_piece(self) -> CallPiece | None:
        """What is new in the arguments. An opening "{}" waits, since it may yet be replaced."""
        if not (self.id and self.name):
            return None
        new = [] if self.is_empty else self.arguments[self.passed_on :]
        self.passed_on += len(new)
        return CallPiece(self.index, self.id, self.name, "".join(new))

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
    Mistral's thinking parts) or the `tag` around it, beside any signed blocks. A call's holds its
    signed fields.
    """

    def __init__(self, pricing: Pricing) -> None:
        self._pricing = pricing
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._reasoning_field: str | None = None
        self._thinking = ThinkingSplitter()
        self._paragraphs = Paragraphs()
        self._signed: dict[str, list[Json]] = defaultdict(list)
        self._calls: list[_Call] = []
        self._call_at: dict[int | None, _Call] = {}
        self._extras: Extras | None = None
        self._refused = False
        self._finish_reason = "stop"
        self._stop_sequence: object = None
        self._usage: Mapping[str, Any] = {}
        self._usage_came_last = False
        self._model = self._id = self._tier = None

    def read(self, body: Mapping[str, Any]) -> None:
        self._read_envelope(body)
        choice = body["choices"][0]
        self._finish(choice.get("finish_reason") or "stop", choice)
        self._add(choice["message"], whole=True)

    def feed(self, chunk: Mapping[str, Any]) -> Delta | None:
        self._read_envelope(chunk)
        delta = None
        for choice in chunk.get("choices") or ():
            if not choice.get("index"):
                if reason := choice.get("finish_reason"):
                    self._finish(reason, choice)
                delta = self._add(fields := choice.get("delta") or {}, whole=False)
                if delta or fields.get("tool_calls"):
                    self._usage_came_last = False
                break
        # Some hosts count in every chunk. A call that is stopped is billed by the last of those.
        if chunk.get("usage") and not self.finished:
            return replace(delta or Delta(), usage=read_chat_usage(self._usage))
        return delta

    def end(self) -> None:
        # Snowflake Cortex gives no finish reason, only the counts. A gateway that breaks off
        # sends [DONE] too, but without them: https://github.com/vercel/ai/issues/19165
        self.finished = self.finished or self._usage_came_last
        self.ended = True

    def flush(self) -> Delta | None:
        return self._thinking.held()

    def completion(self, stopped_by: str | None = None) -> Completion:
        """`stopped_by` is the provider's own reason, where a library has put another for it."""
        if not self.finished:
            raise cut_stream()
        held, extras = self._thinking.held(), self._extras
        if not stopped_by or self._finish_reason not in ("stop", "tool_calls"):
            stopped_by = self._finish_reason
        parts: list[Part] = []
        if (reasoning := "".join(self._reasoning) + held.reasoning) or self._signed:
            opaque: Json = {"field": self._reasoning_field, **self._signed}
            if self._thinking.tag and not self._reasoning_field:
                opaque["tag"] = self._thinking.tag
            parts.append(ReasoningPart(text=reasoning, opaque=opaque))
        parts += extras.steps() if extras else ()
        if text := "".join(self._text) + held.text:
            parts.append(TextPart(text=text))
        parts += extras.media() if extras else ()
        parts += [call.part() for call in self._calls]
        return complete_reply(
            parts,
            stopped_by,
            self._priced_usage(),
            extras.sources() if extras else (),
            model=self._model,
            response_id=self._id,
            stop_sequence=self._stop_sequence,
            is_refusal=self._refused,
        )

    def _priced_usage(self) -> Usage:
        usage = self._usage
        terms = {"service_tier": self._tier, **present(usage, "service_tier", "speed")}
        return self._pricing.priced(read_chat_usage(usage), terms, **_other_units(usage))

    def _read_envelope(self, body: Mapping[str, Any]) -> None:
        if not is_blank(body.get("error")) or body.get("object") == "error":
            raise classify(None, body.get("error") or body)
        usage = body.get("usage") or ("x_groq" in body and (body["x_groq"] or {}).get("usage"))
        if usage and not is_blank(usage):
            self._usage, self._usage_came_last = usage, True
        self._tier = body.get("service_tier") or self._tier
        self._model, self._id = body.get("model") or self._model, body.get("id") or self._id
        if not ENVELOPE_FIELDS.isdisjoint(body):
            self._extras = self._extras or Extras()
            self._extras.read_envelope(body)

    def _finish(self, reason: str, choice: Mapping[str, Any]) -> None:
        if not is_blank(choice.get("error")):
            raise classify(None, choice["error"])
        self._usage = self._usage or choice.get("usage") or {}  # Kimi streams it here.
        self._finish_reason, self.finished = reason, True
        # As vLLM and SGLang name it.
        self._stop_sequence = choice.get("stop_reason") or choice.get("matched_stop")

    def _add(self, fields: Mapping[str, Any], *, whole: bool) -> Delta | None:
        text, reasoning = fields.get("content") or "", ""
        if not isinstance(text, str):
            text, reasoning, field_name = _split_content(text)
            self._reasoning_field = field_name or self._reasoning_field
        for name in ("reasoning_content", "reasoning"):
            if not reasoning and isinstance(thought := fields.get(name), str) and thought:
                reasoning, self._reasoning_field = thought, name
        for name in _SIGNED_REASONING:
            for block in fields.get(name) or ():
                if not is_blank(block):
                    _add_block(self._signed[name], block, whole=whole)
        if not self._reasoning_field and (details := fields.get("reasoning_details")):
            reasoning += "".join(d.get("text") or d.get("summary") or "" for d in details)
        if not MESSAGE_FIELDS.isdisjoint(fields) and any(map(fields.get, MESSAGE_FIELDS)):
            self._extras = self._extras or Extras()
            transcript = self._extras.read_message(fields)
            text = text or transcript
        if refusal := fields.get("refusal"):
            text, self._refused = text + refusal, True
        if text:
            text, tagged = self._thinking.feed(text)
            reasoning += tagged
        if text:
            self._text.append(text := self._paragraphs.add(text))
        if reasoning:
            self._reasoning.append(reasoning)
        given = filter(_says_something, fields.get("tool_calls") or ())
        calls = [new for piece in given if (new := self._add_call(piece, whole=whole).take_piece())]
        if fields.get("executed_tools"):
            self._paragraphs.end()
        return (
            Delta(text, reasoning, calls or (), bool(refusal))
            if text or reasoning or calls
            else None
        )

    def _add_call(self, piece: Mapping[str, Any], *, whole: bool) -> _Call:
        function = function_of(piece)
        index, call_id, name = piece.get("index"), piece.get("id"), function.get("name")
        call = None if whole else self._call_at.get(index)
        if call is None or _starts_another(call, call_id, name, function.get("arguments")):
            call = self._call_at[index] = _Call(len(self._calls))
            self._calls.append(call)
            self._paragraphs.end()
        call.id, call.name = call.id or call_id or "", call.name or name or ""
        if arguments := function.get("arguments"):
            call.add(arguments if isinstance(arguments, str) else json.dumps(arguments))
        call.opaque |= {key: piece[key] for key in _SIGNED_CALL if piece.get(key)}
        return call


def _says_something(piece: Mapping[str, Any]) -> bool:
    return bool(present(piece, "id", "function", "custom", *_SIGNED_CALL))


def _starts_another(call: _Call, call_id: str | None, name: str | None, arguments: object) -> bool:
    """Some servers give every call the same index, or none, and some repeat the name."""
    if not (name and call.name):
        return False
    if call_id and call.id:
        return call_id != call.id
    if name != call.name:
        return True
    if call.is_empty:
        return bool(call.arguments) and arguments == "{}"
    return call.part().parse_arguments() is not None


def _split_content(parts: list[Json]) -> tuple[str, str, str | None]:
    """The text, the reasoning, and the field in which that reasoning can go back."""
    text, reasoning, field_name = "", "", None
    for part in parts:
        if part["type"] in ("text", "summary_text", "output_text"):
            text += part["text"]
        elif part["type"] == "thinking":
            thought, field_name = part["thinking"], "content"
            reasoning += thought if isinstance(thought, str) else _split_content(thought)[0]
        elif part["type"] == "reasoning":  # https://github.com/tidyverse/ellmer/issues/822
            reasoning += _split_content(part.get("summary") or [])[0]
    return text, reasoning, field_name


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


def _other_units(usage: Mapping[str, Any]) -> dict[str, int]:
    """What has a price of its own, also as Perplexity, LiteLLM and gateways to Claude name it."""
    prompt = usage.get("prompt_tokens_details") or {}
    written = prompt.get("cache_creation_token_details") or usage.get("cache_creation") or {}
    searches = (usage.get("server_tool_use") or prompt).get("web_search_requests")
    return media_units(usage, "prompt_tokens_details", "completion_tokens_details") | {
        "web_searches": usage.get("num_search_queries") or searches or 0,
        "cache_write_1h_tokens": written.get("ephemeral_1h_input_tokens") or 0,
    }


def read_chat_usage(usage: Mapping[str, Any]) -> Usage:
    prompt = usage.get("prompt_tokens_details") or usage.get("prompt_token_details") or {}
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
        cached_tokens=prompt.get("cached_tokens") or next(filter(None, map(usage.get, _CACHED)), 0),
        cache_write_tokens=written or 0,
        reasoning_tokens=reasoning or usage.get("reasoning_tokens") or uncounted,
        cost=stated_cost(usage),
    )
