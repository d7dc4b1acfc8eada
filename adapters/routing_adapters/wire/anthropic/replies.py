"""Reading a Messages reply, whole or as events."""

import json
from collections import defaultdict
from dataclasses import replace

from pydantic_core import from_json

from routing_adapters.errors import ContextOverflowError
from routing_adapters.protocol import CallPiece, Completion, Delta
from routing_adapters.transport.failures import classify, cut_stream
from routing_adapters.wire import Json, is_blank
from routing_adapters.wire.anthropic.containers import note_container, with_container
from routing_adapters.wire.anthropic.tools import AnswerTool
from routing_adapters.wire.paragraphs import Paragraphs, with_breaks
from routing_adapters.wire.payload import Payload, Reply, encode_items
from routing_adapters.wire.replies import (
    Pricing,
    complete_reply,
    new_call_id,
    present,
    read_sources,
    stated_cost,
)
from routing_adapters.wire.server_tools import describe_step
from routing_history.messages import (
    Part,
    ReasoningPart,
    ServerToolPart,
    TextPart,
    ToolCallPart,
)
from routing_history.usage import Usage

_MAX_PAUSES = 10
# The top-level counts leave out these passes, which are billed too.
_BILLED_APART = ("advisor_message", "compaction")
_HEAD = ("id", "model", "container", "stop_sequence")
_STREAMED_FIELDS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}


class AnthropicReply(Reply):
    """Collects one answer, which takes several responses if the provider pauses it."""

    def __init__(self, pricing: Pricing, answer_tool: AnswerTool | None) -> None:
        self._pricing, self._answer_tool = pricing, answer_tool
        self._blocks: list[Json] = []
        self._paragraphs = Paragraphs()
        self._head: Json = {}
        self._open: dict[int, tuple[Json, dict[str, list[str]]]] = {}
        self._calls = 0
        self._usages: list[Json] = []
        self._stop_reason: str | None = None

    def resume(self, first: Payload) -> Payload | None:
        """The request that continues a paused answer. Its response is added to this reply."""
        paused = self.finished and self._stop_reason == "pause_turn"
        if not paused or len(self._usages) > _MAX_PAUSES:
            return None
        self.finished = self.ended = False
        blocks = [b for b in self._blocks if b["type"] != "text" or b["text"].strip()]
        so_far = encode_items([{"role": "assistant", "content": blocks}])
        fields = with_container(first.fields, self._container)
        return replace(first, fields=fields, history=[*first.history, so_far])

    def read(self, body: Json) -> None:
        if not is_blank(body.get("error")):
            raise classify(None, body)
        self._blocks += body["content"]
        self._head |= present(body, *_HEAD)
        self._usages.append(body.get("usage") or {})
        self._stop_reason, self.finished = body.get("stop_reason"), True

    def feed(self, event: Json) -> Delta | None:
        match event.get("type"):
            case "content_block_delta":
                return self._add(event["index"], event["delta"])
            case "content_block_start":
                block = event["content_block"]
                self._blocks.append(block)
                self._open[event["index"]] = block, defaultdict(list)
                if block["type"] == "text":
                    return self._say(block.get("text") or "")
                self._paragraphs.end()
                if block["type"] == "thinking" and block.get("thinking"):
                    return Delta(reasoning=block["thinking"])
                self._calls += block["type"] == "tool_use"
                return self._call_piece(block, "")
            case "message_start":
                self._head |= present(event["message"], *_HEAD)
                self._blocks += event["message"].get("content") or ()
                self._usages.append(event["message"].get("usage") or {})
                self._stop_reason = event["message"].get("stop_reason")
                self._calls = sum(block["type"] == "tool_use" for block in self._blocks)
                return Delta(usage=self._total_usage())
            case "message_delta":
                self._head |= present(event["delta"], *_HEAD)
                self._stop_reason = event["delta"].get("stop_reason") or self._stop_reason
                totals = event.get("usage") or {}
                self._usages[-1] |= {
                    name: count for name, count in totals.items() if not is_blank(count)
                }
            case "message_stop":
                self._close_blocks()
                self.finished = self.ended = True
                if answer := self._structured_answer():
                    return Delta(answer)
            case "error" | None:
                raise classify(None, event)
        return None

    def completion(self) -> Completion:
        if not self.finished:
            raise cut_stream()
        parts = self._parts()
        if self._stop_reason == "model_context_window_exceeded" and not any(
            part.type == "text" for part in parts
        ):
            raise ContextOverflowError("The request left no room for an answer in the window.")
        citations = [
            c for b in self._blocks if b["type"] == "text" for c in b.get("citations") or ()
        ]
        return complete_reply(
            parts,
            self._stop_reason or "end_turn",
            self._total_usage(),
            read_sources(map(_with_source, citations)),
            model=self._head.get("model"),
            response_id=self._head.get("id"),
            stop_sequence=self._head.get("stop_sequence"),
        )

    @property
    def _container(self) -> str | None:
        return (self._head.get("container") or {}).get("id")

    def _say(self, text: str) -> Delta | None:
        return Delta(self._paragraphs.add(text)) if text and not self._answer_tool else None

    def _call_piece(self, block: Json, arguments: str) -> Delta | None:
        if block["type"] != "tool_use" or self._answer_tool or not block.get("id"):
            return None
        return Delta(calls=[CallPiece(self._calls - 1, block["id"], block["name"], arguments)])

    def _add(self, index: int, delta: Json) -> Delta | None:
        block, pieces = self._open[index]
        if field := _STREAMED_FIELDS.get(delta["type"]):
            pieces[field].append(piece := delta[field])
            if field == "text":
                return self._say(piece)
            if field == "partial_json":
                return self._call_piece(block, piece) if block is self._blocks[-1] else None
            return Delta(reasoning=piece) if field == "thinking" else None
        if delta["type"] == "compaction_delta":
            block |= present(delta, "content", "encrypted_content")
        if delta["type"] == "citations_delta":
            block["citations"] = [*(block.get("citations") or ()), delta["citation"]]
        return None

    def _close_blocks(self) -> None:
        for block, pieces in self._open.values():
            written = "".join(pieces.pop("partial_json", ()))
            for field, texts in pieces.items():
                block[field] = (block.get(field) or "") + "".join(texts)
            if written:
                try:
                    block["input"] = from_json(written)
                except ValueError:  # cut short by the token limit
                    block["input"] = written
        self._open.clear()

    def _structured_answer(self) -> str | None:
        """With an answer tool, the reply's only text: that call's arguments, else what was said."""
        if self._answer_tool is None or self._stop_reason == "pause_turn":
            return None
        name, key = self._answer_tool
        for block in self._blocks:
            if block["type"] == "tool_use" and block["name"] == name:
                return _arguments(block, key)
        return "".join(block["text"] for block in self._blocks if block["type"] == "text")

    def _parts(self) -> list[Part]:
        tools = {block["id"]: block.get("name") for block in self._blocks if block.get("id")}
        parts = [_read_block(b, tools) for b in self._blocks if b["type"] != "text" or b["text"]]
        if self._container:
            parts = note_container(parts, self._container)
        if self._answer_tool and (answer := self._structured_answer()):
            steps = [part for part in parts if part.type not in ("text", "tool_call")]
            calls = [p for p in parts if p.type == "tool_call" and p.name != self._answer_tool.name]
            return [*steps, TextPart(text=answer), *calls]
        return with_breaks(parts) if len(parts) > 2 else parts

    def _total_usage(self) -> Usage:
        first, *rest = [self._read_usage(usage) for usage in self._usages] or [Usage()]
        return sum(rest, first)

    def _read_usage(self, usage: Json) -> Usage:
        total = read_anthropic_usage(usage, self._pricing)
        for extra in usage.get("iterations") or ():
            if extra.get("type") in _BILLED_APART:
                model = extra.get("model")
                total += read_anthropic_usage(
                    extra, self._pricing.for_model(model) if model else self._pricing
                )
        return total


def read_anthropic_usage(usage: Json, pricing: Pricing) -> Usage:
    read = usage.get("cache_read_input_tokens") or 0
    written = usage.get("cache_creation_input_tokens") or 0
    counts = Usage(
        input_tokens=(usage.get("input_tokens") or 0) + read + written,
        output_tokens=usage.get("output_tokens") or 0,
        cached_tokens=read,
        cache_write_tokens=written,
        reasoning_tokens=(usage.get("output_tokens_details") or {}).get("thinking_tokens") or 0,
        cost=stated_cost(usage),
    )
    return pricing.priced(
        counts,
        usage,
        cache_write_1h_tokens=(usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens")
        or 0,
        web_searches=(usage.get("server_tool_use") or {}).get("web_search_requests", 0),
    )


def _with_source(citation: Json) -> Json:
    """A document without a title is known only by its place in the request."""
    if citation.get("document_index") is None or present(
        citation, "document_title", "file_id", "url", "source"
    ):
        return citation
    return citation | {"source": f"document {citation['document_index'] + 1}"}


def _read_block(block: Json, tools_by_id: Json) -> Part:
    match kind := block["type"]:
        case "text":
            return TextPart(text=block["text"], opaque=present(block, "citations") or None)
        case "thinking":
            signed = present(block, "signature") or None
            return ReasoningPart(text=block.get("thinking") or "", opaque=signed)
        case "redacted_thinking":
            return ReasoningPart(opaque={"data": block["data"]})
        case "tool_use":
            return ToolCallPart(
                id=block.get("id") or new_call_id(),
                name=block["name"],
                raw_arguments=_arguments(block),
                opaque=present(block, "caller", "toolset_name") or None,
            )
    name = block.get("name") or tools_by_id.get(block.get("tool_use_id", ""))
    return ServerToolPart(
        name=name or kind.removesuffix("_tool_result"), text=describe_step(block), opaque=block
    )


def _arguments(call: Json, key: str | None = None) -> str:
    """A call's input, or one key of it, as JSON. Input that never parsed stays as written."""
    given = call.get("input") or {}
    if isinstance(given, str):
        return given
    return json.dumps(given.get(key) if key else given, ensure_ascii=False)
