"""Reading a generateContent reply, whole or in chunks."""

import json
from collections.abc import Iterator
from itertools import groupby

from routing_adapters.protocol import Completion, Delta
from routing_adapters.transport.failures import classify, cut_stream
from routing_adapters.wire import Json, is_blank
from routing_adapters.wire.gemini.grounding import Grounding
from routing_adapters.wire.media import decode_base64
from routing_adapters.wire.paragraphs import Paragraphs, with_breaks
from routing_adapters.wire.payload import Reply
from routing_adapters.wire.replies import Pricing, complete_reply, new_call_id, present
from routing_adapters.wire.server_tools import describe_step
from routing_history.messages import (
    MediaPart,
    Part,
    ReasoningPart,
    ServerToolPart,
    TextPart,
    ToolCallPart,
)
from routing_history.usage import Usage

_METADATA = ("groundingMetadata", "urlContextMetadata", "citationMetadata")
_COUNTED_EARLY = ("promptTokenCount", "cachedContentTokenCount", "thoughtsTokenCount")
_BY_MODALITY = {
    "promptTokensDetails": "input_{}_tokens",
    "cacheTokensDetails": "cache_{}_read_tokens",
    "candidatesTokensDetails": "output_{}_tokens",
}
_CODE_STEPS = ("executableCode", "codeExecutionResult")
_TOOL_STEPS = ("toolCall", "toolResponse")


class GeminiReply(Reply):
    """Collects one reply. Each part's `opaque` holds what is needed to return it as it came.

    A run of text becomes one part. Its `pieces` are the start, the end and the other fields of
    each piece that must go back as a part of its own, as a signed one must.
    """

    def __init__(self, pricing: Pricing, *, bills_each_query: bool = True) -> None:
        self._pricing, self._bills_each_query = pricing, bills_each_query
        self._parts: list[Json] = []
        self._paragraphs = Paragraphs()
        self._grounding = Grounding()
        self._streamed = False
        self._stopped_by = "STOP"
        self._usage: Json = {}
        self._counted: list[object] = []
        self._usage_came_last = False
        self._head: Json = {}

    def read(self, body: Json | list[Json]) -> None:
        if isinstance(body, list):  # a stream, from a proxy that ignores `alt=sse`
            for chunk in body:
                self.feed(chunk)
            return
        self._add(body)
        if not (self.finished or body.get("candidates") or "usageMetadata" in body):
            raise KeyError("candidates")
        if not (self.finished or body.get("candidates")):
            self._stopped_by = "no candidate"
        self.finished = True

    def feed(self, chunk: Json) -> Delta | None:
        self._streamed = True
        text = reasoning = ""
        for part in self._add(chunk):
            if (kind := _kind(part)) == "text":
                text += self._paragraphs.add(part["text"])
            else:
                self._paragraphs.end()
                reasoning += part["text"] if kind == "thought" else ""
        # A call that is stopped is billed by the counts so far. Pricing each chunk would be slow.
        counted = [self._usage.get(name) for name in _COUNTED_EARLY]
        if self._usage and not self.finished and counted != self._counted:
            self._counted = counted
            return Delta(text, reasoning, usage=self._read_usage())
        return Delta(text, reasoning) if text or reasoning else None

    def end(self) -> None:
        """Gemini sends no `[DONE]`, but a gateway in front of it may."""
        self.finished, self.ended = self.finished or self._usage_came_last, True

    def completion(self) -> Completion:
        if not self.finished:
            raise cut_stream()
        parts = list(self._read_parts())
        return complete_reply(
            [*self._grounding.steps(), *(with_breaks(parts) if len(parts) > 2 else parts)],
            self._stopped_by,
            self._read_usage(),
            self._grounding.sources(),
            model=self._head.get("modelVersion"),
            response_id=self._head.get("responseId"),
        )

    def _add(self, body: Json) -> list[Json]:
        if not is_blank(body.get("error")):
            raise classify(None, body)
        self._head = self._head or present(body, "modelVersion", "responseId")
        if (usage := body.get("usageMetadata") or {}).get("promptTokenCount"):
            # Each chunk has the running totals. A gateway may name the cached ones only once.
            self._usage = present(self._usage, "cachedContentTokenCount") | usage
        parts: list[Json] = []
        for candidate in body.get("candidates") or ():
            if candidate.get("index"):
                continue
            given = (candidate.get("content") or {}).get("parts") or ()
            parts = [part for part in map(_without_blanks, filter(None, given)) if part]
            for name in _METADATA:
                if metadata := candidate.get(name):
                    self._grounding.add(metadata)
            if (reason := candidate.get("finishReason")) and reason != "FINISH_REASON_UNSPECIFIED":
                self._stopped_by, self.finished = reason, True
        blocked = (body.get("promptFeedback") or {}).get("blockReason")
        if blocked and not blocked.endswith("UNSPECIFIED"):
            self._stopped_by, self.finished = "SAFETY", True
        self._usage_came_last = bool(usage and not parts)
        self.ended = self.finished and bool(usage)
        self._parts += parts
        return parts

    def _read_parts(self) -> Iterator[Part]:
        for kind, run in groupby(self._parts, _kind):
            if kind is None:
                yield from map(_read_part, run)
                continue
            text, opaque = _join(list(run), keep_apart=not self._streamed)
            yield (TextPart if kind == "text" else ReasoningPart)(text=text, opaque=opaque)

    def _read_usage(self) -> Usage:
        counts, searches = self._usage, self._count_searches()

        def count(name: str) -> int:
            return counts.get(f"{name}TokenCount") or 0

        # What a built-in tool gave the model to read is counted apart, and is billed as input
        # unless Google Search found it: https://ai.google.dev/gemini-api/docs/pricing
        ran_code = any(step in part for part in self._parts for step in _CODE_STEPS)
        is_free = searches and not (ran_code or self._grounding.has_other_sources)
        usage = Usage(
            input_tokens=count("prompt") + (0 if is_free else count("toolUsePrompt")),
            output_tokens=count("candidates") + count("thoughts"),
            cached_tokens=count("cachedContent"),
            reasoning_tokens=count("thoughts"),
        )
        units = {
            unit.format(kind): row.get("tokenCount") or 0
            for field, unit in _BY_MODALITY.items()
            for row in counts.get(field) or ()
            if (kind := str(row.get("modality")).lower()) in ("audio", "image", "video")
        }
        searches = searches if self._bills_each_query else min(searches, 1)
        return self._pricing.priced(usage, counts, web_searches=searches, **units)

    def _count_searches(self) -> int:
        """A reply that goes on to call a function has its searches as parts, and no metadata."""
        calls = (part["toolCall"] for part in self._parts if "toolCall" in part)
        searches = [call for call in calls if "GOOGLE_SEARCH" in call.get("toolType", "")]
        asked = {
            str(q) for call in searches for q in call.get("args", {}).get("queries") or () if q
        }
        return len(self._grounding.queries or asked)


def _without_blanks(part: Json) -> Json:
    """A part has no type, so what it is shows only in which of its fields are in use."""
    kept = {name: value for name, value in part.items() if not is_blank(value)}
    is_signed_text = "text" in part and kept and kept.keys() <= {"thought", "thoughtSignature"}
    return {"text": "", **kept} if is_signed_text else kept


def _kind(part: Json) -> str | None:
    if "text" not in part:
        return None
    return "thought" if part.get("thought") else "text"


def _join(run: list[Json], *, keep_apart: bool) -> tuple[str, Json | None]:
    pieces, start = [], 0
    for part in run:
        end = start + len(part["text"])
        fields = {name: value for name, value in part.items() if name not in ("text", "thought")}
        if fields or (keep_apart and len(run) > 1):
            pieces.append([start, end, fields])
        start = end
    return "".join(part["text"] for part in run), {"pieces": pieces} if pieces else None


def _read_part(part: Json) -> Part:
    fields = dict(part)
    if call := fields.pop("functionCall", None):
        return ToolCallPart(
            id=call.get("id") or new_call_id(),
            name=call["name"],
            raw_arguments=json.dumps(call.get("args") or {}, ensure_ascii=False),
            opaque={"fields": fields, "has_id": bool(call.get("id"))},
        )
    if part.get("thought"):  # such as an image model's draft
        return ReasoningPart(opaque={"part": part})
    if blob := fields.pop("inlineData", None):
        data, name = decode_base64(blob["data"]), blob.get("displayName")
        return MediaPart(
            media_type=blob["mimeType"], data=data, filename=name, opaque={"fields": fields}
        )
    if step := present(part, *_CODE_STEPS):
        [content] = step.values()
        return ServerToolPart(
            name="code_execution", text=describe_step(content), opaque={"part": part}
        )
    fields.pop("thoughtSignature", None)
    for content in present(part, *_TOOL_STEPS).values():
        name = content.get("toolType", "tool").lower()
        told = present(content, "args", "response")
        # The steps in which it reads a video are refused when they are sent back:
        # https://github.com/pydantic/pydantic-ai/issues/10226
        is_refused = name == "media_processing" or (name == "tool" and not told)
        opaque: Json | None = None if is_refused else {"part": part}
        return ServerToolPart(name=name, text=describe_step(told), opaque=opaque)
    if not fields:  # Vertex reports those steps as a bare signature.
        return ServerToolPart(name="media_processing")
    return ServerToolPart(
        name=next(iter(fields)), text=describe_step(fields), opaque={"part": part}
    )
