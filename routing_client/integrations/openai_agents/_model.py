"""A model that answers through `dispatch`."""

from collections.abc import AsyncIterator
from typing import Any
from uuid import uuid4

import agents
from agents.items import TResponseStreamEvent
from openai.types.responses import (
    ResponseFunctionToolCall,
    ResponseOutputMessage,
    ResponsePromptParam,
    ResponseReasoningItem,
)
from openai.types.responses.response_usage import InputTokensDetails, OutputTokensDetails

from routing_adapters.wire.chat.messages import Json
from routing_client.client import RoutePersistingRoutingChatClient
from routing_client.core.response import ChatResponse
from routing_client.integrations._carrying import reply_carrier
from routing_client.integrations._dropped import keep_if_dropped, with_dropped
from routing_client.integrations._errors import raised_as
from routing_client.integrations._shared import (
    refuse_service_history,
    route_metadata,
    stands_in_for_json,
)
from routing_client.integrations.openai_agents import _options, _writing
from routing_client.integrations.openai_agents._call_ids import CallIds
from routing_client.integrations.openai_agents._errors import sdk_error
from routing_client.integrations.openai_agents._events import EventWriter
from routing_client.integrations.openai_agents._history import store_refusal
from routing_client.integrations.openai_agents._reading import read_items, without_retries
from routing_history.errors import InvalidInputError
from routing_history.limits import check_session_id
from routing_history.usage import Usage

_ITEM_TYPES: dict[str, Any] = {
    "reasoning": ResponseReasoningItem,
    "message": ResponseOutputMessage,
    "function_call": ResponseFunctionToolCall,
}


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
            call = await self._arguments(input, model_settings, tools, output_schema, handoffs)
            reply = await self._client.dispatch(
                session_id=self.session_id, instructions=system_instructions, **call
            )
            _describe(span.span_data, reply)
            await self._note_refusal(call, reply)
        items = _write_output(reply, input, call)
        return agents.ModelResponse(
            output=[_ITEM_TYPES[item["type"]](**item) for item in items],
            usage=agents.Usage(requests=1, **_write_usage(reply.usage)),
            response_id=_new_response_id(),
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
            call = await self._arguments(input, model_settings, tools, output_schema, handoffs)
            writer = EventWriter(_new_response_id())
            events = [writer.start()]  # Held back until a route answers, so a retry stays possible.
            async with self._client.dispatch_streaming(
                session_id=self.session_id, instructions=system_instructions, **call
            ) as steps:
                async for step in steps:
                    if step.reasoning:
                        events += writer.reasoning(step.reasoning)
                    if step.text:
                        events += writer.text(step.text)
                    if reply := step.response:
                        _describe(span.span_data, reply)
                        await self._note_refusal(call, reply)
                        items = _write_output(reply, input, call)
                        usage = _write_usage(reply.usage)
                        events += writer.finish(items, usage, route_metadata(reply))
                    for event in events:
                        yield event
                    events = []

    async def _arguments(
        self,
        input: str | list[agents.TResponseInputItem],
        model_settings: agents.ModelSettings,
        tools: list[agents.Tool],
        output_schema: agents.AgentOutputSchemaBase | None,
        handoffs: list[agents.Handoff[Any, Any]],
    ) -> dict[str, Any]:
        messages = without_retries(read_items(input))
        return {
            "messages": await with_dropped(self._client, self.session_id, messages),
            "options": _options.read_settings(model_settings),
            "tools": _options.read_tools(tools, handoffs),
            "output_type": _options.read_output_schema(output_schema),
        }

    async def _note_refusal(self, call: dict[str, Any], reply: ChatResponse) -> None:
        if call["output_type"] is not None:
            await keep_if_dropped(self._client, self.session_id, call["messages"], reply)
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


def _new_response_id() -> str:
    # Without an id, `auto_previous_response_id` would silently send only the newest items. With
    # one, the next call names it and is refused.
    return f"routing_{uuid4().hex}"


def _write_output(reply: ChatResponse, input: str | list[Any], call: dict[str, Any]) -> list[Json]:
    if reply.finish_reason in ("length", "error") and not reply.text:
        raise agents.ModelBehaviorError(
            f"Route {reply.route!r} stopped before it had said anything (its finish reason is "
            f"{reply.finish_reason!r}). Raise `max_tokens`, or lower the reasoning effort."
        )
    taken = () if isinstance(input, str) else (item.get("call_id", "") for item in input)
    items = _writing.write_items(reply_carrier(reply), CallIds(taken))
    if _declines(call, reply) or reply.finish_reason == "content_filter":
        refusal = reply.text or "The provider blocked this answer."
        items[0]["content"] = [{"type": "refusal", "refusal": refusal}]
    if reasoning := reply.messages[-1].reasoning:
        items.insert(0, _writing.reasoning_item(_writing.summary_text(reasoning)))
    for item in items:
        _writing.add_data(item, route_metadata(reply))
    return items


def _declines(call: dict[str, Any], reply: ChatResponse) -> bool:
    """Whether a responder's reply must be a refusal, the SDK's only way to skip an output type."""
    needs_json = call["output_type"] is not None and not reply.tool_calls
    return needs_json and stands_in_for_json(reply.route, reply.text)


def _write_usage(usage: Usage) -> Json:
    return {
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "total_tokens": usage.total_tokens,
        "input_tokens_details": InputTokensDetails(
            cached_tokens=usage.cached_tokens, cache_write_tokens=usage.cache_write_tokens
        ),
        "output_tokens_details": OutputTokensDetails(reasoning_tokens=usage.reasoning_tokens),
    }


def _describe(span: agents.GenerationSpanData, reply: ChatResponse) -> None:
    metadata = route_metadata(reply)
    span.model = metadata["model"]
    span.model_config = {name: metadata[name] for name in ("route", "decided_by")}
    span.usage = reply.usage.model_dump(include={"input_tokens", "output_tokens"})
