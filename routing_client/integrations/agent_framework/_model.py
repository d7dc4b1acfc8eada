"""A chat client that answers through `dispatch`."""

from collections.abc import AsyncIterator, Awaitable, Mapping, Sequence
from typing import Any, ClassVar
from uuid import uuid4

import agent_framework as af
from agent_framework.observability import ChatTelemetryLayer

from routing_client.client import RoutePersistingRoutingChatClient
from routing_client.core.response import ChatResponse
from routing_client.integrations._errors import raised_as
from routing_client.integrations.agent_framework._errors import chat_error
from routing_client.integrations.agent_framework._messages import read_transcript, write_reply
from routing_client.integrations.agent_framework._options import read_call
from routing_client.transcripts.envelopes import Enveloped, shown_message
from routing_client.transcripts.metadata import route_metadata
from routing_client.transcripts.settings import read_route, refuse_service_history
from routing_history.usage import Usage

_SESSION_ID = "routing_session_id"


class _DispatchingClient(af.BaseChatClient[Any]):
    OTEL_PROVIDER_NAME: ClassVar[str] = "routing_client"

    _client: RoutePersistingRoutingChatClient

    def _inner_get_response(
        self,
        *,
        messages: Sequence[af.Message],
        stream: bool,
        options: Mapping[str, Any],
        **kwargs: Any,
    ) -> Awaitable[af.ChatResponse] | af.ResponseStream[af.ChatResponseUpdate, af.ChatResponse]:
        if not stream:
            return self._respond(messages, options, kwargs)
        updates = self._stream(messages, options, kwargs)
        return self._build_response_stream(updates, response_format=options.get("response_format"))

    async def _respond(
        self, messages: Sequence[af.Message], options: Mapping[str, Any], kwargs: Mapping[str, Any]
    ) -> af.ChatResponse:
        with raised_as(chat_error):
            reply = await self._client.dispatch(**self._arguments(messages, options, kwargs))
        contents = write_reply(Enveloped(shown_message(reply)), reply.text)
        if reasoning := reply.messages[-1].reasoning:
            contents.insert(0, af.Content.from_text_reasoning(text=reasoning))
        reply_id = uuid4().hex
        return af.ChatResponse(
            messages=af.Message("assistant", contents, message_id=reply_id),
            response_id=reply_id,
            usage_details=_write_usage(reply.usage),
            response_format=options.get("response_format"),
            **_outcome(reply),
        )

    async def _stream(
        self, messages: Sequence[af.Message], options: Mapping[str, Any], kwargs: Mapping[str, Any]
    ) -> AsyncIterator[af.ChatResponseUpdate]:
        reply_id = uuid4().hex

        def update(*contents: af.Content, **fields: Any) -> af.ChatResponseUpdate:
            return af.ChatResponseUpdate(
                contents=contents,
                role="assistant",
                message_id=reply_id,
                response_id=reply_id,
                **fields,
            )

        with raised_as(chat_error):
            arguments = self._arguments(messages, options, kwargs)
            async with self._client.dispatch_streaming(**arguments) as steps:
                async for step in steps:
                    route = {"route": step.route}
                    if step.reasoning:
                        thought = af.Content.from_text_reasoning(text=step.reasoning)
                        yield update(thought, additional_properties=route)
                    if step.text:
                        yield update(af.Content.from_text(step.text), additional_properties=route)
                    if reply := step.response:
                        usage = af.Content.from_usage(_write_usage(reply.usage))
                        contents = write_reply(Enveloped(shown_message(reply)), "")
                        yield update(*contents, usage, **_outcome(reply))

    def _arguments(
        self, messages: Sequence[af.Message], options: Mapping[str, Any], kwargs: Mapping[str, Any]
    ) -> dict[str, Any]:
        refuse_service_history(kwargs)
        return {
            **read_call(options),
            "messages": read_transcript(self._client, kwargs.get(_SESSION_ID), messages),
            "session_id": kwargs.get(_SESSION_ID),
            "route": read_route(self._client, options.get("model")),
        }


class _SessionLayer:
    """Copies the session's id to a key of ours, since the next layer takes the session away."""

    def get_response(
        self, *args: Any, client_kwargs: Mapping[str, Any] | None = None, **kwargs: Any
    ) -> Any:
        passed = dict(client_kwargs or {})
        if isinstance(session := passed.get("session"), af.AgentSession):
            passed[_SESSION_ID] = session.session_id
        return super().get_response(*args, client_kwargs=passed, **kwargs)  # type: ignore[misc]


class RoutingChatClient(  # type: ignore[misc]  # Each layer has its own `get_response`.
    af.FunctionInvocationLayer[Any],
    _SessionLayer,
    af.ChatMiddlewareLayer[Any],
    ChatTelemetryLayer[Any],
    _DispatchingClient,
):
    """A chat client for `Agent` that sends each model call to the route of the run's session.

    `settings` are those of any chat client of the framework, such as `middleware`.
    """

    SERVICE_CONTINUATION_OPTION_NAMES: ClassVar[tuple[str, ...]] = (
        "conversation_id",
        "previous_response_id",
        "conversation",
        "continuation_token",
    )

    def __init__(self, client: RoutePersistingRoutingChatClient, **settings: Any) -> None:
        super().__init__(**settings)
        self._client = client


def _outcome(reply: ChatResponse) -> dict[str, Any]:
    metadata = route_metadata(reply)
    return {
        "model": metadata["model"] or None,
        "finish_reason": reply.finish_reason,
        "additional_properties": metadata,
        "raw_representation": reply,
    }


def _write_usage(usage: Usage) -> af.UsageDetails:
    return af.UsageDetails(
        input_token_count=usage.input_tokens,
        output_token_count=usage.output_tokens,
        total_token_count=usage.total_tokens,
        cache_read_input_token_count=usage.cached_tokens,
        cache_creation_input_token_count=usage.cache_write_tokens,
        reasoning_output_token_count=usage.reasoning_tokens,
    )
