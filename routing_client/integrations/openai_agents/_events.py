"""A reply as the stream events of OpenAI's Responses API."""

import time
from collections.abc import Iterator
from itertools import count
from typing import Any

from agents.items import TResponseStreamEvent
from agents.models.fake_id import FAKE_RESPONSES_ID
from openai.types import responses

from routing_adapters.wire.chat.messages import Json
from routing_client.integrations.openai_agents._writing import (
    message_item,
    output_text,
    reasoning_item,
    summary_text,
)

Events = Iterator[TResponseStreamEvent]


class EventWriter:
    """Opens the reasoning and the message as their first words arrive, and ends every item."""

    def __init__(self, response_id: str) -> None:
        self._response_id = response_id
        self._created_at = time.time()
        self._numbers = count()
        self._opened: list[str] = []

    def start(self) -> TResponseStreamEvent:
        response = self._response(status="in_progress", model="", output=[])
        return self._event(responses.ResponseCreatedEvent, "created", response=response)

    def reasoning(self, delta: str) -> Events:
        if "reasoning" not in self._opened:
            yield self._open(reasoning_item())
            added = responses.ResponseReasoningSummaryPartAddedEvent
            yield self._in_summary(added, "reasoning_summary_part.added", part=summary_text(""))
        grew = responses.ResponseReasoningSummaryTextDeltaEvent
        yield self._in_summary(grew, "reasoning_summary_text.delta", delta=delta)

    def text(self, delta: str) -> Events:
        if "message" not in self._opened:
            yield self._open(message_item() | {"status": "in_progress"})
            added = responses.ResponseContentPartAddedEvent
            yield self._in_message(added, "content_part.added", part=output_text(""))
        grew = responses.ResponseTextDeltaEvent
        yield self._in_message(grew, "output_text.delta", delta=delta, logprobs=[])

    def finish(self, items: list[Json], usage: Json, metadata: Json) -> Events:
        streamed = [item for kind in self._opened for item in items if item["type"] == kind]
        output = streamed + [item for item in items if item["type"] not in self._opened]
        for index, item in enumerate(output):
            yield from self._end(item) if index < len(streamed) else self._whole(item, index)
            done = responses.ResponseOutputItemDoneEvent
            yield self._event(done, "output_item.done", item=item, output_index=index)
        response = self._response(
            status="completed",
            model=metadata["model"],
            output=output,
            usage=usage,
            metadata={name: value for name, value in metadata.items() if isinstance(value, str)},
        )
        yield self._event(responses.ResponseCompletedEvent, "completed", response=response)

    def _end(self, item: Json) -> Events:
        for part in item.get("summary", ()):
            ended = responses.ResponseReasoningSummaryPartDoneEvent
            yield self._in_summary(ended, "reasoning_summary_part.done", part=part)
        for part in item.get("content", ()):
            if "text" in part:
                said = responses.ResponseTextDoneEvent
                yield self._in_message(said, "output_text.done", text=part["text"], logprobs=[])
            yield self._in_message(
                responses.ResponseContentPartDoneEvent, "content_part.done", part=part
            )

    def _whole(self, item: Json, index: int) -> Events:
        if item["type"] != "function_call":
            yield self._open(item)
            return
        yield self._open(item | {"arguments": "", "status": "in_progress"})
        yield self._event(
            responses.ResponseFunctionCallArgumentsDeltaEvent,
            "function_call_arguments.delta",
            delta=item["arguments"],
            item_id=FAKE_RESPONSES_ID,
            output_index=index,
        )

    def _open(self, item: Json) -> TResponseStreamEvent:
        self._opened.append(item["type"])
        added, index = responses.ResponseOutputItemAddedEvent, len(self._opened) - 1
        return self._event(added, "output_item.added", item=item, output_index=index)

    def _in_summary(self, model: Any, name: str, **fields: Any) -> TResponseStreamEvent:
        place = {"item_id": FAKE_RESPONSES_ID, "output_index": self._opened.index("reasoning")}
        return self._event(model, name, summary_index=0, **place, **fields)

    def _in_message(self, model: Any, name: str, **fields: Any) -> TResponseStreamEvent:
        place = {"item_id": FAKE_RESPONSES_ID, "output_index": self._opened.index("message")}
        return self._event(model, name, content_index=0, **place, **fields)

    def _event(self, model: Any, name: str, **fields: Any) -> TResponseStreamEvent:
        event: TResponseStreamEvent = model(
            type=f"response.{name}", sequence_number=next(self._numbers), **fields
        )
        return event

    def _response(self, **fields: Any) -> Json:
        return {
            "id": self._response_id,
            "object": "response",
            "created_at": self._created_at,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            **fields,
        }
