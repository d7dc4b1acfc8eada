"""Writing our answer as a whole response, or as its stream of events."""

import time
from collections.abc import Iterable

from routing_adapters.wire import Json
from routing_adapters.wire.inward import Answer, Failure, encode_named
from routing_adapters.wire.responses.answers import (
    ItemEvents,
    message_item,
    reasoning_item,
    write_usage,
)
from routing_adapters.wire.responses.call_ids import CallIds
from routing_adapters.wire.responses.caller_tools import CallerTools

_ID_PREFIXES = {"message": "msg", "reasoning": "rs", "custom_tool_call": "ctc"}
_INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter", "error": "error"}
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


class ResponsesWriter:
    """An `AnswerWriter`. `taken_ids` are the call ids in the request, read only if need be."""

    def __init__(
        self, body: Json, response_id: str, tools: CallerTools, taken_ids: Iterable[str]
    ) -> None:
        self._body, self._id, self._tools, self._taken_ids = body, response_id, tools, taken_ids
        self._events = ItemEvents(self._item_id)
        self.response: Json = {}
        """The response as it was last written."""

    def whole(self, answer: Answer) -> Json:
        items = enumerate(self._items(answer))
        output = [item | {"id": self._item_id(item["type"], index)} for index, item in items]
        self.response = self._opening(answer.model) | _ending(answer, output)
        return self.response

    def delta(self, model: str, text: str, reasoning: str, *, is_refusal: bool) -> list[Json]:
        events = []
        if not self.response:
            self.response = self._opening(model)
            names = ("created", "in_progress")
            events = [self._events.event(name, response=self.response) for name in names]
        events += self._events.delta("" if is_refusal else text, reasoning)
        return events

    def finish(self, answer: Answer) -> list[Json]:
        events = list(self._events.finish(self._items(answer)))
        self.response = self.response | _ending(answer, self._events.output)
        return [*events, self._events.event(self.response["status"], response=self.response)]

    def fail(self, failure: Failure) -> list[Json]:
        """Codex reads `response.failed`, and the SDKs raise only on the `error` event."""
        error = {"code": failure.code or "server_error", "message": failure.message}
        failed = self.response | {"status": "failed", "error": error, "output": self._events.output}
        first = self._events.event("error", **error, param=None, error=failure.openai_body())
        return [first | {"type": "error"}, self._events.event("failed", response=failed)]

    def encode(self, events: list[Json], *, last: bool = False) -> bytes:
        return encode_named(events)

    def _item_id(self, kind: str, index: int) -> str:
        return f"{_ID_PREFIXES.get(kind, 'fc')}_{self._id.removeprefix('resp_')}_{index}"

    def _items(self, answer: Answer) -> list[Json]:
        message, calls = answer.message, answer.message.tool_calls
        items = [reasoning_item(message.reasoning)] if message.reasoning else []
        if message.text or not calls:
            items.append(message_item(message.text, is_refusal=answer.is_refusal))
        if calls:
            shown = CallIds(self._taken_ids).for_calls(call.id for call in calls)
            items += map(self._tools.write_call, calls, shown)
        return items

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
    ended = {"output": output, "usage": write_usage(answer.usage), **answer.extra_fields}
    if reason := _INCOMPLETE.get(answer.finish_reason):
        return ended | {"status": "incomplete", "incomplete_details": {"reason": reason}}
    return ended | {"status": "completed", "completed_at": int(time.time())}
