"""Writing our answer as a whole response, or as its stream of events."""

import time
from collections.abc import Iterable

from routing_adapters.protocol import Delta
from routing_adapters.wire import Json
from routing_adapters.wire.answers import Answer, AnswerWriter, Events, Failure
from routing_adapters.wire.responses.answers import (
    ItemEvents,
    image_item,
    message_item,
    reasoning_item,
    write_usage,
)
from routing_adapters.wire.responses.caller_tools import CallerTools, InputReader
from routing_history.messages import ToolCallPart

_ID_PREFIXES = {
    "message": "msg",
    "reasoning": "rs",
    "custom_tool_call": "ctc",
    "tool_search_call": "tsc",
    "image_generation_call": "ig",
}
_INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}
_ECHOED: Json = {
    "instructions": None,
    "previous_response_id": None,
    "parallel_tool_calls": True,
    "temperature": 1.0,
    "top_p": 1.0,
    "max_output_tokens": None,
    "store": True,
    "metadata": {},
    "safety_identifier": None,
    "prompt_cache_key": None,
    "tool_choice": "auto",
}
"""The request's fields that a response repeats, with their defaults."""
_FIXED: Json = {
    "object": "response",
    "truncation": "disabled",
    "presence_penalty": 0.0,
    "frequency_penalty": 0.0,
    "top_logprobs": 0,
    "max_tool_calls": None,
    "background": False,
    "service_tier": "default",
}


class ResponsesWriter(AnswerWriter):
    def __init__(
        self, body: Json, response_id: str, tools: CallerTools, taken_ids: Iterable[str]
    ) -> None:
        super().__init__(taken_ids)
        self._body, self._id, self._tools = body, response_id, tools
        self._model = body["model"]
        self._events = ItemEvents(self._item_id)
        self._input: InputReader | None = None
        self.response: Json = {}
        """The response as it was last written."""

    def whole(self, answer: Answer) -> Json:
        items = enumerate(self._items(answer))
        output = [item | {"id": self._item_id(item["type"], index)} for index, item in items]
        self.response = self._opening(answer.model) | _ending(answer, output)
        return self.response

    def fail(self, failure: Failure) -> list[Json]:
        """Codex reads `response.failed`, and the SDKs raise only on the `error` event."""
        error = {"code": failure.code or "server_error", "message": failure.message}
        failed = self.response | {"status": "failed", "error": error, "output": self._events.output}
        first = self._events.event("error", **error, param=None, error=failure.openai_body())
        return [first | {"type": "error"}, self._events.event("failed", response=failed)]

    def keep_alive(self) -> bytes:
        """An event, since a client's own idle timer may not count a comment."""
        if self.response and self.response["status"] != "in_progress":
            return super().keep_alive()
        events = self._open_once() or [self._events.event("in_progress", response=self.response)]
        return self.encode(events)

    def _open(self) -> Events:
        self.response = self._opening(self._model)
        for name in ("created", "in_progress"):
            yield self._events.event(name, response=self.response)

    def _say(self, delta: Delta) -> Events:
        return self._events.delta(delta.text, delta.reasoning, is_refusal=delta.is_refusal)

    def _begin_call(self, index: int, call_id: str, name: str) -> Events:
        item = self._tools.write_call(ToolCallPart(id=call_id, name=name), call_id)
        self._input = InputReader() if item["type"] == "custom_tool_call" else None
        return self._events.begin(item)

    def _add_arguments(self, index: int, text: str) -> Events:
        text = self._input.read(text) if self._input else text
        return self._events.add(text) if text else ()

    def _close(self, answer: Answer, late: Delta) -> Events:
        yield from self._events.finish(self._items(answer, late.text))
        self.response = self.response | _ending(answer, self._events.output)
        yield self._events.event(self.response["status"], response=self.response)

    def _item_id(self, kind: str, index: int) -> str:
        return f"{_ID_PREFIXES.get(kind, 'fc')}_{self._id.removeprefix('resp_')}_{index}"

    def _items(self, answer: Answer, late_text: str = "") -> list[Json]:
        message, calls = answer.message, answer.message.tool_calls
        images = [image_item(image) for image in answer.images if image.data]
        items = [reasoning_item(message.reasoning)] if message.reasoning else []
        if (text := message.text.removesuffix(late_text)) or not (calls or images):
            items.append(message_item(text, is_refusal=answer.is_refusal))
        for index, call in enumerate(calls):
            items.append(self._tools.write_call(call, self._shown_id(index, call.id)))
        if text != message.text:
            items.append(message_item(late_text))
        return items + images

    def _opening(self, model: str) -> Json:
        body = self._body
        echoed = {k: default if body.get(k) is None else body[k] for k, default in _ECHOED.items()}
        if conversation := body.get("conversation"):
            named = isinstance(conversation, str)
            echoed["conversation"] = {"id": conversation} if named else conversation
        reasoning = body.get("reasoning")
        return {
            "id": self._id,
            "created_at": int(time.time()),
            "status": "in_progress",
            "model": model,
            "output": [],
            "tools": list(self._tools.functions.values()),
            "text": {"format": _echoed_format((body.get("text") or {}).get("format"))},
            "reasoning": reasoning and {"effort": reasoning.get("effort"), "summary": None},
            **dict.fromkeys(("completed_at", "incomplete_details", "error", "usage")),
            **_FIXED,
            **echoed,
        }


def response_of(item_id: str) -> str:
    """The id of the response in which `ResponsesWriter` wrote this item."""
    return "resp_" + item_id.partition("_")[2].partition("_")[0]


def _echoed_format(given: Json | None) -> Json:
    if not given or given["type"] != "json_schema":
        return given or {"type": "text"}
    # The Open Responses specification allows only null for the schema in a response.
    return {"name": "answer", "description": None, "strict": False, **given, "schema": None}


def _ending(answer: Answer, output: list[Json]) -> Json:
    ended = {"model": answer.model, "output": output, "usage": write_usage(answer.usage)}
    ended |= answer.extra_fields
    if not answer.is_refusal and (reason := _INCOMPLETE.get(answer.finish_reason)):
        return ended | {"status": "incomplete", "incomplete_details": {"reason": reason}}
    return ended | {"status": "completed", "completed_at": int(time.time())}
