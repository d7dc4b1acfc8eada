"""A reply in the AI SDK's UI message stream, and as the parts that a browser makes of that."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

from pydantic_core import from_json

from routing_adapters.wire import Json
from routing_adapters.wire.media import media_url
from routing_client.core.response import ChatUpdate
from routing_client.core.tools import was_denied
from routing_history.messages import MediaPart, Message, Passage, ToolCallPart, ToolResultPart

_REASON = " The reason: "


class ChunkWriter:
    """Writes one assistant message. Each model call is a step."""

    def __init__(self, verdicts: Mapping[str, bool]) -> None:
        self._verdicts = verdicts
        self._open: Json | None = None
        """The type and id of the text or reasoning that is being written."""
        self._parts = 0
        self._step: Literal["closed", "open", "answered"] = "closed"
        """Once a step's calls are answered, whatever the model says next starts another."""
        self._uses: Counter[str] = Counter()
        self._asked: set[str] = set()
        self._files = 0
        self._sources: set[str] = set()

    def write(self, updates: Iterable[ChatUpdate]) -> Iterator[Json]:
        for update in updates:
            if update.tool_result:
                yield from self._result(update.tool_result)
            elif update.tool_call:
                yield from self._call(update.tool_call)
            for kind, delta in (("reasoning", update.reasoning), ("text", update.text)):
                if delta:
                    yield from self._delta(kind, delta)

    def attach(self, messages: Sequence[Message], citations: Iterable[Passage]) -> Iterator[Json]:
        """The files and sources of the whole message so far, without those already written."""
        yield from self.end_text()
        said = [each for each in messages if each.role == "assistant" and not each.private]
        files = [part for each in said for part in each.parts if part.type == "media"]
        for file in files[self._files :]:
            yield {"type": "file", "mediaType": file.media_type, "url": media_url(file)}
        self._files = len(files)
        for passage in (*(passage for each in said for passage in each.passages), *citations):
            if passage.source not in self._sources:
                self._sources.add(passage.source)
                yield {"sourceId": f"source-{len(self._sources)}", **_source(passage.source)}

    def ask_approval(self, call_ids: Iterable[str]) -> Iterator[Json]:
        """Each is asked for once. A second request would undo a verdict that is on its way."""
        for call_id in (self._id_of(each) for each in call_ids if each in self._uses):
            if call_id not in self._asked:
                self._asked.add(call_id)
                yield {
                    "type": "tool-approval-request",
                    "approvalId": call_id,
                    "toolCallId": call_id,
                }

    def end_text(self) -> Iterator[Json]:
        if part := self._open:
            self._open = None
            yield {"type": f"{part['type']}-end", "id": part["id"]}

    def end_step(self) -> Iterator[Json]:
        yield from self.end_text()
        if self._step != "closed":
            self._step = "closed"
            yield {"type": "finish-step"}

    def _delta(self, kind: str, delta: str) -> Iterator[Json]:
        yield from self._enter_step()
        if not (self._open and self._open["type"] == kind):
            yield from self.end_text()
            self._parts += 1
            self._open = {"type": kind, "id": f"part-{self._parts}"}
            yield {"type": f"{kind}-start", "id": self._open["id"]}
        yield {"type": f"{kind}-delta", "id": self._open["id"], "delta": delta}

    def _call(self, call: ToolCallPart) -> Iterator[Json]:
        yield from self.end_text()
        yield from self._enter_step()
        self._uses[call.id] += 1
        named = {"toolCallId": self._id_of(call.id), "toolName": call.name}
        yield {"type": "tool-input-available", **named, "input": call.arguments}

    def _verdict(self, call_id: str, approved: bool, reason: str = "") -> Iterator[Json]:
        """A reader who has joined late needs the request too, or its part would be invalid."""
        yield from self.ask_approval([call_id])
        verdict = {"approved": approved, **({"reason": reason} if reason else {})}
        yield {"type": "tool-approval-response", "approvalId": self._id_of(call_id), **verdict}

    def _result(self, result: ToolResultPart) -> Iterator[Json]:
        if result.call_id not in self._uses:  # Its call is in another message, or was taken back.
            return
        self._step = "answered" if self._step == "open" else self._step
        named = {"toolCallId": self._id_of(result.call_id)}
        if self._verdicts.get(result.call_id):
            yield from self._verdict(result.call_id, True)
        if was_denied(result):
            yield from self._verdict(result.call_id, False, result.text.partition(_REASON)[2])
            yield {"type": "tool-output-denied", **named}
        elif result.is_error:  # An exception's message is for the model and the developer.
            yield {"type": "tool-output-error", **named, "errorText": "The tool failed."}
        else:
            yield {"type": "tool-output-available", **named, "output": _output(result.text)}

    def _enter_step(self) -> Iterator[Json]:
        if self._step != "open":
            yield from self.end_step()
            self._step = "open"
            yield {"type": "start-step"}

    def _id_of(self, call_id: str) -> str:
        """Models reuse ids, and a browser would take a second call for the first."""
        return call_id if (uses := self._uses[call_id]) == 1 else f"{call_id}~{uses}"


def parts_of(chunks: Iterable[Json]) -> list[Json]:
    """The parts of the UI message that these chunks build."""
    parts: list[Json] = []
    calls: dict[str, Json] = {}
    for chunk in chunks:
        kind, fields = chunk["type"], {key: chunk[key] for key in chunk if key != "type"}
        if kind == "start-step":
            parts.append({"type": "step-start"})
        elif kind == "text-start":
            parts.append({"type": "text", "text": "", "state": "done"})
        elif kind == "reasoning-start":
            parts.append({"type": "reasoning", **fields, "text": "", "state": "done"})
        elif kind.endswith("-delta"):
            parts[-1]["text"] += chunk["delta"]
        elif kind == "tool-input-available":
            call = {"type": f"tool-{fields.pop('toolName')}", "state": "input-available", **fields}
            parts.append(calls.setdefault(chunk["toolCallId"], call))
        elif kind == "tool-approval-request":
            request = {"state": "approval-requested", "approval": {"id": chunk["approvalId"]}}
            calls[chunk["toolCallId"]] |= request
        elif kind == "tool-approval-response":
            approval = {"id": fields.pop("approvalId"), **fields}
            calls[approval["id"]] |= {"state": "approval-responded", "approval": approval}
        elif kind.startswith("tool-output"):
            calls[chunk["toolCallId"]] |= {"state": kind.removeprefix("tool-"), **fields}
        elif kind == "file" or kind.startswith("source-"):
            parts.append(chunk)
    return parts


def file_part(media: MediaPart) -> Json:
    named = {"filename": media.filename} if media.filename else {}
    return {"type": "file", "mediaType": media.media_type, "url": media_url(media), **named}


def _source(source: str) -> Json:
    if source.startswith(("http://", "https://")):
        return {"type": "source-url", "url": source}
    return {"type": "source-document", "mediaType": "text/plain", "title": source}


def _output(text: str) -> Any:
    """A tool's object or list is stored as JSON."""
    try:
        return from_json(text, allow_inf_nan=False) if text.startswith(("{", "[")) else text
    except ValueError:
        return text
