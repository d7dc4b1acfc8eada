"""Writing our answer as Responses items, and as the events that stream them."""

from collections.abc import Callable, Iterator
from itertools import count

from routing_adapters.wire import Json
from routing_adapters.wire.answers import Events
from routing_adapters.wire.media import media_base64
from routing_history.messages import MediaPart, ToolCallPart
from routing_history.usage import Usage

_FILLED_LATER = ("content", "summary", "arguments", "input", "result")


def message_item(text: str, *, is_refusal: bool = False) -> Json:
    part = {"type": "refusal", "refusal": text} if is_refusal else _output_text(text)
    return {"type": "message", "role": "assistant", "content": [part], "status": "completed"}


def reasoning_item(text: str) -> Json:
    return {"type": "reasoning", "summary": [{"type": "summary_text", "text": text}]}


def call_item(call: ToolCallPart, call_id: str) -> Json:
    fields = {"call_id": call_id, "name": call.name, "arguments": call.raw_arguments}
    return {"type": "function_call", **fields, "status": "completed"}


def image_item(image: MediaPart) -> Json:
    fields = {"result": media_base64(image), "output_format": image.media_type.partition("/")[2]}
    return {"type": "image_generation_call", **fields, "status": "completed"}


def write_usage(usage: Usage) -> Json:
    return {
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "total_tokens": usage.total_tokens,
        "input_tokens_details": {
            "cached_tokens": usage.cached_tokens,
            "cache_write_tokens": usage.cache_write_tokens,
        },
        "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
    }


class ItemEvents:
    """The events of one response's items. Clients expect each to end before the next begins.

    `item_id` gives the id for an item's type and position.
    """

    def __init__(self, item_id: Callable[[str, int], str]) -> None:
        self.output: list[Json] = []
        """The items that have ended."""
        self._item_id = item_id
        self._numbers = count()
        self._open: Json | None = None
        self._place: Json = {}
        self._pieces: list[str] = []
        """What has been streamed of the open item."""

    def event(self, name: str, /, **fields: object) -> Json:
        return {"type": f"response.{name}", "sequence_number": next(self._numbers), **fields}

    def delta(self, text: str, reasoning: str, *, is_refusal: bool = False) -> list[Json]:
        events: list[Json] = []
        if reasoning and not self._is_in("message"):  # Else it is sent whole, after the message.
            if self._open is None:
                events += self.begin(reasoning_item(""))
            events += self.add(reasoning)
        if text:
            if not self._is_in("message"):
                events += self.begin(message_item("", is_refusal=is_refusal))
            events += self.add(text)
        return events

    def begin(self, item: Json) -> Events:
        """End the open item as it was streamed, and open this one."""
        if self._open is not None:
            yield from self._end(_filled(self._open, "".join(self._pieces)))
        yield from self._begin(item)

    def add(self, text: str) -> Events:
        """Stream a piece of the open item's text."""
        self._pieces.append(text)
        for name, _, _, place in _streamed_texts(self._open or {}):
            yield self._about(f"{name}.delta", **place, delta=text)

    def finish(self, items: list[Json]) -> Events:
        """End the open item, and send whole those of the reply's `items` that have not begun."""
        waiting = list(items)
        for index, ended in enumerate(self.output):
            self.output[index] = ended | (_take(waiting, ended["type"]) or {})
        if self._open is not None:
            whole = _take(waiting, self._open["type"])
            if whole is None and "call_id" in self._open:
                return  # A caller runs a call as soon as it ends, and this one was cut short.
            yield from self._end(whole or _filled(self._open, "".join(self._pieces)))
        for item in waiting:
            yield from self._begin(item)
            for _, _, text, _ in _streamed_texts(item):
                yield from self.add(text)
            yield from self._end(item)

    def _is_in(self, kind: str) -> bool:
        return self._open is not None and self._open["type"] == kind

    def _begin(self, item: Json) -> Events:
        index, self._open, self._pieces = len(self.output), item, []
        self._place = {"item_id": self._item_id(item["type"], index), "output_index": index}
        empty = {name: type(item[name])() for name in _FILLED_LATER if name in item}
        if "status" in item:
            empty["status"] = "in_progress"
        begun = item | empty | {"id": self._place["item_id"]}
        yield self.event("output_item.added", output_index=index, item=begun)
        for name, part, place in _parts(item):
            field = "refusal" if "refusal" in part else "text"
            yield self._about(f"{name}.added", **place, part=part | {field: ""})

    def _end(self, item: Json) -> Events:
        for name, field, text, place in _streamed_texts(item):
            yield self._about(f"{name}.done", **place, **{field: text})
        for name, part, place in _parts(item):
            yield self._about(f"{name}.done", **place, part=part)
        item, self._open = item | {"id": self._place["item_id"]}, None
        yield self.event("output_item.done", output_index=len(self.output), item=item)
        self.output.append(item)

    def _about(self, name: str, /, **fields: object) -> Json:
        return self.event(name, **self._place, **fields)


def _output_text(text: str) -> Json:
    return {"type": "output_text", "text": text, "annotations": [], "logprobs": []}


def _take(items: list[Json], kind: str) -> Json | None:
    """Remove the first item of a type from the list, and return it."""
    return next((items.pop(n) for n, item in enumerate(items) if item["type"] == kind), None)


def _filled(item: Json, text: str) -> Json:
    """An item that began empty, with the text that was streamed for it."""
    match item["type"]:
        case "reasoning":
            return reasoning_item(text)
        case "message":
            return message_item(text, is_refusal="refusal" in item["content"][0])
        case "custom_tool_call":
            return item | {"input": text}
        case "tool_search_call":
            return item | {"arguments": ToolCallPart(id="", name="", raw_arguments=text).arguments}
    return item | {"arguments": text}


def _parts(item: Json) -> Iterator[tuple[str, Json, Json]]:
    """Each part of an item, with its events' name and the field that gives its position."""
    for part in item.get("summary", ()):
        yield "reasoning_summary_part", part, {"summary_index": 0}
    for part in item.get("content", ()):
        yield "content_part", part, {"content_index": 0}


def _streamed_texts(item: Json) -> Iterator[tuple[str, str, str, Json]]:
    """Each text of an item: its events' name, its field, the text, and the events' other fields."""
    match item:
        case {"summary": [{"text": text}]}:
            yield "reasoning_summary_text", "text", text, {"summary_index": 0}
        case {"content": [{"text": text}]}:
            yield "output_text", "text", text, {"content_index": 0, "logprobs": []}
        case {"content": [{"refusal": text}]}:
            yield "refusal", "refusal", text, {"content_index": 0}
        case {"arguments": str(text)}:
            yield "function_call_arguments", "arguments", text, {"name": item["name"]}
        case {"input": text}:
            yield "custom_tool_call_input", "input", text, {}
