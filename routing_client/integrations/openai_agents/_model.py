"""A model that answers through `dispatch`."""

import time
from collections.abc import AsyncIterator
from typing import Any, get_args
from uuid import uuid4

import agents
from agents.items import TResponseStreamEvent
from agents.models.fake_id import FAKE_RESPONSES_ID
from openai.types.responses import (
    ResponseOutputItem,
    ResponsePromptParam,
    ResponseStreamEvent,
    ResponseUsage,
)

from routing_adapters.wire import Json
from routing_adapters.wire.call_ids import CallIds
from routing_adapters.wire.responses.answers import ItemEvents, reasoning_item, write_usage
from routing_client.client import RoutePersistingRoutingChatClient
from routing_client.core.response import ChatResponse
from routing_client.integrations._errors import raised_as
from routing_client.integrations.openai_agents import _options, _writing
from routing_client.integrations.openai_agents._history import sdk_error, store_refusal
from routing_client.integrations.openai_agents._reading import read_transcript
from routing_client.transcripts.envelopes import Enveloped, shown_message
from routing_client.transcripts.metadata import route_metadata, stands_in_for_json
from routing_client.transcripts.recall import DroppedReplies
from routing_client.transcripts.settings import refuse_service_history
from routing_history.errors import InvalidInputError
from routing_history.limits import check_session_id


def _by_type(union: Any) -> dict[str, Any]:
    """The classes of one of the SDK's annotated unions, by the value of their `type` field."""
    classes = get_args(get_args(union)[0])
    return {get_args(kind.model_fields["type"].annotation)[0]: kind for kind in classes}


_ITEM_TYPES, _EVENT_TYPES = _by_type(ResponseOutputItem), _by_type(ResponseStreamEvent)


class RoutingModel(agents.Model):
    """A model that sends each call to the route of one session.

    The SDK tells a model nothing about the run's session, so make one for each; it costs nothing.
    With None for `session_id`, the router or the default decides and nothing is stored.
    """

    def __init__(self, client: RoutePersistingRoutingChatClient, session_id: str | None) -> None:
        if session_id is not None:
            check_session_id(session_id)
        self.session_id = session_id
        self._client = client

    async def get_response(
        self,
        system_instructions: str | None,
        input: str | list[agents.TResponseInputItem],
        model_settings: agents.ModelSettings,
        tools: list[agents.Tool],
        output_schema: agents.AgentOutputSchemaBase | None,
        handoffs: list[agents.Handoff[Any, Any]],
        tracing: agents.ModelTracing,
        *,
        previous_response_id: str | None = None,
        conversation_id: str | None = None,
        prompt: ResponsePromptParam | None = None,
    ) -> agents.ModelResponse:
        with raised_as(sdk_error), agents.generation_span(disabled=tracing.is_disabled()) as span:
            _refuse_stored(previous_response_id, conversation_id, prompt)
            dropped = DroppedReplies(self._client, self.session_id)
            call = await self._arguments(
                dropped, input, model_settings, tools, output_schema, handoffs
            )
            reply = await self._client.dispatch(
                session_id=self.session_id, instructions=system_instructions, **call
            )
            _describe(span.span_data, reply)
            await self._note_refusal(dropped, call, reply)
        items = _write_output(reply, input, call)
        return agents.ModelResponse(
            output=[_ITEM_TYPES[item["type"]](**item) for item in items],
            usage=agents.Usage(requests=1, **dict(ResponseUsage(**write_usage(reply.usage)))),
            response_id=_new_response()["id"],
        )

    async def stream_response(
        self,
        system_instructions: str | None,
        input: str | list[agents.TResponseInputItem],
        model_settings: agents.ModelSettings,
        tools: list[agents.Tool],
        output_schema: agents.AgentOutputSchemaBase | None,
        handoffs: list[agents.Handoff[Any, Any]],
        tracing: agents.ModelTracing,
        *,
        previous_response_id: str | None = None,
        conversation_id: str | None = None,
        prompt: ResponsePromptParam | None = None,
    ) -> AsyncIterator[TResponseStreamEvent]:
        with raised_as(sdk_error), agents.generation_span(disabled=tracing.is_disabled()) as span:
            _refuse_stored(previous_response_id, conversation_id, prompt)
            dropped = DroppedReplies(self._client, self.session_id)
            call = await self._arguments(
                dropped, input, model_settings, tools, output_schema, handoffs
            )
            writer = ItemEvents(lambda kind, position: FAKE_RESPONSES_ID)
            response = _new_response()
            # This is held back until a route answers, so that the runner can still retry.
            events = [writer.event("created", response=response)]
            async with self._client.dispatch_streaming(
                session_id=self.session_id, instructions=system_instructions, **call
            ) as steps:
                async for step in steps:
                    events += writer.delta(step.text, step.reasoning)
                    if reply := step.response:
                        _describe(span.span_data, reply)
                        await self._note_refusal(dropped, call, reply)
                        events += writer.finish(_write_output(reply, input, call))
                        ended = response | _outcome(reply) | {"output": writer.output}
                        events.append(writer.event("completed", response=ended))
                    for event in events:
                        yield _EVENT_TYPES[event["type"]](**event)
                    events = []

    async def _arguments(
        self,
        dropped: DroppedReplies,
        input: str | list[agents.TResponseInputItem],
        model_settings: agents.ModelSettings,
        tools: list[agents.Tool],
        output_schema: agents.AgentOutputSchemaBase | None,
        handoffs: list[agents.Handoff[Any, Any]],
    ) -> dict[str, Any]:
        messages = read_transcript(self._client, self.session_id, input)
        return {
            "messages": await dropped.restore(messages, may_drop=output_schema is not None),
            "options": _options.read_settings(model_settings),
            "tools": _options.read_tools(tools, handoffs),
            "output_type": _options.read_output_schema(output_schema),
        }

    async def _note_refusal(
        self, dropped: DroppedReplies, call: dict[str, Any], reply: ChatResponse
    ) -> None:
        if call["output_type"] is not None:
            await dropped.keep(call["messages"], reply)
        if self.session_id is not None and _declines(call, reply):
            await store_refusal(
                self._client, self.session_id, call["messages"][-1], *reply.messages
            )


def _refuse_stored(
    previous_response_id: str | None, conversation_id: str | None, prompt: object
) -> None:
    links = {"previous_response_id": previous_response_id, "conversation_id": conversation_id}
    refuse_service_history(links)
    if prompt is not None:
        raise InvalidInputError(
            "A `prompt` is stored at OpenAI, where other routes cannot read it. Give its text as "
            "the agent's `instructions`."
        )


def _new_response() -> Json:
    # Without an id, `auto_previous_response_id` would silently send only the newest items. With
    # one, the next call names it and is refused.
    identity = {"id": f"routing_{uuid4().hex}", "object": "response", "created_at": time.time()}
    settings = {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    return identity | settings | {"status": "in_progress", "model": "", "output": []}


def _outcome(reply: ChatResponse) -> Json:
    metadata = {k: value for k, value in route_metadata(reply).items() if isinstance(value, str)}
    usage = write_usage(reply.usage)
    return {"status": "completed", "model": metadata["model"], "usage": usage, "metadata": metadata}


def _write_output(reply: ChatResponse, input: str | list[Any], call: dict[str, Any]) -> list[Json]:
    if reply.finish_reason in ("length", "error") and not reply.text:
        raise agents.ModelBehaviorError(
            f"Route {reply.route!r} stopped before it had said anything (its finish reason is "
            f"{reply.finish_reason!r}). Raise `max_tokens`, or lower the reasoning effort."
        )
    taken = () if isinstance(input, str) else (item.get("call_id", "") for item in input)
    items = _writing.write_items(Enveloped(shown_message(reply)), CallIds(taken))
    if _declines(call, reply) or reply.finish_reason == "content_filter":
        refusal = reply.text or "The provider blocked this answer."
        items[0]["content"] = [{"type": "refusal", "refusal": refusal}]
    if reasoning := reply.messages[-1].reasoning:
        items.insert(0, reasoning_item(reasoning) | _writing.ITEM_ID)
    for item in items:
        _writing.add_data(item, route_metadata(reply))
    return items


def _declines(call: dict[str, Any], reply: ChatResponse) -> bool:
    """Whether a responder's reply must be a refusal, the SDK's only way to skip an output type."""
    needs_json = call["output_type"] is not None and not reply.tool_calls
    return needs_json and stands_in_for_json(reply.route, reply.text)


def _describe(span: agents.GenerationSpanData, reply: ChatResponse) -> None:
    metadata = route_metadata(reply)
    span.model = metadata["model"]
    span.model_config = {name: metadata[name] for name in ("route", "decided_by")}
    span.usage = reply.usage.model_dump(include={"input_tokens", "output_tokens"})
