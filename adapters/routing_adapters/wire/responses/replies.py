"""Reading a Responses reply, whole or as events."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from routing_adapters.protocol import CallPiece, Completion, Delta
from routing_adapters.transport.failures import classify, cut_stream
from routing_adapters.wire import Json
from routing_adapters.wire.media import media_from_url
from routing_adapters.wire.paragraphs import BREAK, Paragraphs, with_breaks
from routing_adapters.wire.payload import Reply
from routing_adapters.wire.replies import (
    Pricing,
    complete_reply,
    media_units,
    new_call_id,
    present,
    read_sources,
    stated_cost,
)
from routing_adapters.wire.server_tools import describe_step
from routing_history.messages import (
    MediaPart,
    Part,
    Passage,
    ReasoningPart,
    ServerToolPart,
    TextPart,
    ToolCallPart,
)
from routing_history.usage import Usage

_SEARCHES = ("web_search_call", "file_search_call")


class ResponsesReply(Reply):
    """Collects one reply. Deltas are only passed on, as each finished item repeats its text."""

    def __init__(self, pricing: Pricing) -> None:
        self._pricing = pricing
        self._items: dict[int, Json] = {}
        self._response: Json | None = None
        self._paragraphs = Paragraphs()
        self._speaking: object = None
        self._calls: dict[object, CallPiece] = {}

    def read(self, response: Json) -> None:
        status = response.get("status")
        error = present(response, "error").get("error")
        if error or status in ("failed", "cancelled", "queued", "in_progress"):
            raise classify(None, error or f"the response is {status}")
        self._response, self.finished, self.ended = response, True, True

    def feed(self, event: Json) -> Delta | None:
        position = event.get("output_index", event.get("item_id"))
        match kind := event.get("type"):
            case "response.output_text.delta" | "response.refusal.delta":
                if position != self._speaking:
                    self._paragraphs.end()
                    self._speaking = position
                text = self._paragraphs.add(str(event["delta"] or ""))
                return Delta(text, is_refusal=kind == "response.refusal.delta")
            case "response.output_item.added" if event["item"].get("type") == "function_call":
                call_id, name = (event["item"].get(field) or "" for field in ("call_id", "name"))
                self._calls[position] = CallPiece(len(self._calls), call_id, name)
                return Delta(calls=[self._calls[position]])
            case "response.function_call_arguments.delta" if position in self._calls:
                return Delta(calls=[replace(self._calls[position], arguments=event["delta"] or "")])
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                return Delta(reasoning=str(event["delta"] or ""))
            case "response.reasoning_summary_part.added" if event.get("summary_index"):
                return Delta(reasoning=BREAK)
            case "response.output_item.done":
                self._items[event.get("output_index", len(self._items))] = event["item"]
            case "response.completed" | "response.incomplete":
                self.read(event["response"])
            case "response.failed":
                self.read({**event["response"], "status": "failed"})
            case "error" | None:
                raise classify(None, event.get("error") or event)
        return None

    def completion(self) -> Completion:
        if (response := self._response) is None:
            raise cut_stream()
        # An item's own last event has the reasoning that can be replayed.
        listed = response.get("output") or () if self._items else response["output"]
        items = [item for _, item in sorted((dict(enumerate(listed)) | self._items).items())]
        usage = self._pricing.priced(
            _read_usage(response.get("usage") or {}),
            response,
            web_searches=sum(map(_is_web_search, items)),
            storage_searches=sum(item["type"] == "file_search_call" for item in items),
            **media_units(
                response.get("usage") or {}, "input_tokens_details", "output_tokens_details"
            ),
        )
        return complete_reply(
            with_breaks(read_items(items), between_texts=True),
            _stopped_by(response),
            usage,
            _sources(items),
            model=response.get("model"),
            response_id=response.get("id"),
            is_refusal=any(part["type"] == "refusal" for part in _message_parts(items)),
        )


def read_items(items: Sequence[Json]) -> Iterator[Part]:
    """A reply's output items as parts. An item's `id` is kept where it follows reasoning."""
    reasoned = False
    last_search = next((i for i in reversed(items) if i["type"] in _SEARCHES), None)
    for item in items:
        kind = item["type"]
        reasoned = reasoned or kind == "reasoning"
        own = {"id": item["id"]} if reasoned and item.get("id") else {}
        if kind == "reasoning":
            pieces = item.get("summary") or item.get("content") or ()
            replayed = {k: v for k, v in item.items() if v is not None and k != "status"}
            yield ReasoningPart(text=BREAK.join(p["text"] for p in pieces), opaque=replayed)
        elif kind == "message":
            yield from _read_message(item, own)
        elif kind == "function_call":
            own |= present(item, "namespace", "caller")
            yield ToolCallPart(
                id=item.get("call_id") or new_call_id(),
                name=item["name"],
                raw_arguments=item.get("arguments") or "{}",
                opaque=own or None,
            )
        else:
            # A search's item holds only the query. What it found shows in the answer's citations.
            step = item | {"cited": _citations(items)} if item is last_search else item
            name = item.get("name") or kind.removesuffix("_call")
            images = _images(item)
            if images and kind == "image_generation_call":  # Its bytes are stored once.
                item = item | {"result": None}
            yield ServerToolPart(name=name, text=describe_step(step), opaque=own | {"item": item})
            yield from images


def _is_web_search(item: Json) -> bool:
    """Opening a page and looking in it are steps of the same tool, but have no fee."""
    if item["type"] != "web_search_call":
        return False
    return bool(((item.get("action") or {}).get("type") or "search") == "search")


def _images(item: Json) -> list[MediaPart]:
    """What a server-side tool drew. It goes back to this model inside the tool's item."""
    urls = []
    if item["type"] == "image_generation_call" and item.get("result"):
        urls = [f"data:image/{item.get('output_format') or 'png'};base64,{item['result']}"]
    elif item["type"] == "code_interpreter_call":
        urls = [output["url"] for output in item.get("outputs") or () if output.get("url")]
    made_by = {"opaque": {"made_by": item["type"]}}
    return [media_from_url(url, "image/png").model_copy(update=made_by) for url in urls]


def _read_message(item: Json, own: Json) -> Iterator[TextPart]:
    content = item["content"]
    text = "".join(part.get("text") or part.get("refusal") or "" for part in content)
    if own and len(content) == 1:
        own |= present(content[0], "annotations")
    own |= present(item, "phase")
    if text or own:
        yield TextPart(text=text, opaque=own or None)


def _message_parts(items: Sequence[Json]) -> Iterator[Json]:
    return (part for item in items if item["type"] == "message" for part in item["content"])


def _citations(items: Sequence[Json]) -> list[Any]:
    notes = (note for part in _message_parts(items) for note in part.get("annotations") or ())
    return list({note.get("url") or note.get("file_id"): note for note in notes}.values())


def _sources(items: Sequence[Json]) -> list[Passage]:
    """The citations, and the passages that a file search found if they were asked for."""
    searches = (item for item in items if item["type"] == "file_search_call")
    found = [result for search in searches for result in search.get("results") or ()]
    return read_sources([*found, *_citations(items)])


def _stopped_by(response: Json) -> str:
    status = response.get("status") or "completed"
    reason = (response.get("incomplete_details") or {}).get("reason")
    return str(reason or ("length" if status == "incomplete" else status))


def _read_usage(usage: Json) -> Usage:
    cache = usage.get("input_tokens_details") or {}
    return Usage(
        input_tokens=usage.get("input_tokens") or 0,
        output_tokens=usage.get("output_tokens") or 0,
        cached_tokens=cache.get("cached_tokens") or 0,
        cache_write_tokens=cache.get("cache_write_tokens") or 0,
        reasoning_tokens=(usage.get("output_tokens_details") or {}).get("reasoning_tokens") or 0,
        cost=stated_cost(usage),
    )
