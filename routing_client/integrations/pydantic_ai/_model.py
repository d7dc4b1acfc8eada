"""A Pydantic AI request, as a call to `dispatch`."""

from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.exceptions import ContentFilterError
from pydantic_ai.messages import (
    InstructionPart,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    ModelResponseStreamEvent,
)
from pydantic_ai.models import ModelRequestParameters, StreamedResponse
from pydantic_ai.profiles import ModelProfile
from pydantic_ai.settings import ModelSettings, ToolChoice, ToolOrOutput
from pydantic_ai.tools import ToolDefinition

from routing_adapters.protocol import OutputSchema, ToolDeclaration
from routing_client.client import RoutePersistingRoutingChatClient
from routing_client.core.response import ChatResponse, ChatUpdate
from routing_client.core.streaming import ResponseStream
from routing_client.integrations._errors import raised_as
from routing_client.integrations._timeout import read_timeout, within
from routing_client.integrations.pydantic_ai._errors import model_error
from routing_client.integrations.pydantic_ai._internals import (
    FeedbackRenderingModel,
    get_current_run_context,
)
from routing_client.integrations.pydantic_ai._messages import (
    PROVIDER,
    read_messages,
    write_response,
)
from routing_client.transcripts.metadata import stands_in_for_json
from routing_client.transcripts.recall import DroppedReplies
from routing_client.transcripts.settings import AUTO, read_options, refuse_service_history
from routing_history.limits import check_session_id

# All that some route can do. The handoff fits each request to the route that answers it.
_PROFILE = ModelProfile(
    supports_json_schema_output=True,
    default_structured_output_mode="native",  # Some models refuse to be forced to call a tool.
    supports_inline_system_prompts=True,
    supports_thinking=True,
)
_HISTORY_LINKS = (
    "openai_previous_response_id",
    "openai_conversation_id",
    "openai_store",
    "openai_background",
    "xai_previous_response_id",
    "xai_store_messages",
    "google_cached_content",
    "google_previous_interaction_id",
)
_APPLIED_ELSEWHERE = ("timeout", "request_timeout", "first_event_timeout", "framing_announcement")


class RoutingModel(FeedbackRenderingModel):
    """Answers on the route of `session_id`, or else of the run's `conversation_id`."""

    def __init__(
        self,
        client: RoutePersistingRoutingChatClient,
        session_id: str | None = None,
        *,
        settings: ModelSettings | None = None,
    ) -> None:
        super().__init__(settings=settings, profile=_PROFILE)
        if session_id is not None:
            check_session_id(session_id)
        self._client, self.session_id = client, session_id

    # The base class would call any two instances equal, whatever their sessions.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    @property
    def model_name(self) -> str:
        return AUTO

    @property
    def system(self) -> str:
        return PROVIDER

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        settings, parameters = self.prepare_request(model_settings, model_request_parameters)
        with raised_as(model_error):
            arguments, dropped = await self._arguments(messages, settings or {}, parameters)
            timeout = read_timeout((settings or {}).get("timeout"))
            reply = await self._client.dispatch(**arguments, timeout=timeout)
            await self._raise_if_declined(dropped, arguments, parameters, reply)
        return write_response(reply)

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncGenerator[StreamedResponse]:
        settings, parameters = self.prepare_request(model_settings, model_request_parameters)
        with raised_as(model_error):
            arguments, dropped = await self._arguments(messages, settings or {}, parameters)
            timeout = read_timeout((settings or {}).get("timeout"))
            updates = self._client.dispatch_streaming(**arguments)
        async with updates:
            with raised_as(model_error):  # `FallbackModel` moves on only if opening fails.
                first = await within(timeout, anext(updates))
            check = partial(self._raise_if_declined, dropped, arguments, parameters)
            yield _Stream(parameters, first, updates, timeout, check)

    async def _arguments(
        self,
        messages: list[ModelMessage],
        settings: Mapping[str, Any],
        parameters: ModelRequestParameters,
    ) -> tuple[dict[str, Any], DroppedReplies]:
        refuse_service_history(settings, *_HISTORY_LINKS)
        tools, choice = _offered_tools(settings.get("tool_choice"), parameters)
        thinking: Any = parameters.thinking
        effort = {True: "medium", False: "none"}.get(thinking, thinking)
        translated = {**settings, "tool_choice": choice, "reasoning_effort": effort}
        session_id = self.session_id or _conversation_id(messages)
        dropped = DroppedReplies(self._client, session_id)
        transcript = read_messages(self._client, session_id, messages)
        arguments = {
            "messages": await dropped.restore(transcript, may_drop=not _takes_text(parameters)),
            "session_id": session_id,
            "instructions": _instructions(messages, parameters),
            "tools": list(map(_read_tool, tools)),
            "options": read_options(translated, harmless=_APPLIED_ELSEWHERE),
            "output_type": _read_output(parameters),
        }
        return arguments, dropped

    async def _raise_if_declined(
        self,
        dropped: DroppedReplies,
        arguments: dict[str, Any],
        parameters: ModelRequestParameters,
        reply: ChatResponse,
    ) -> None:
        """End a run that needs structure, or the agent would ask again and a model answer."""
        declines = reply.messages[-1].refused or stands_in_for_json(reply.route, reply.text)
        if _takes_text(parameters) or reply.tool_calls or not declines:
            return
        await dropped.keep(arguments["messages"], reply)
        raise ContentFilterError(reply.text)


def _takes_text(parameters: ModelRequestParameters) -> bool:
    return parameters.allow_text_output and parameters.output_object is None


def _conversation_id(messages: list[ModelMessage]) -> str | None:
    # A request that was merged with an unanswered one has lost its id, so the run comes first.
    run = get_current_run_context()
    if run is not None and run.tool_name is None:  # A tool's own request is no part of the run.
        return run.conversation_id
    return messages[-1].conversation_id if messages else None


def _instructions(messages: list[ModelMessage], parameters: ModelRequestParameters) -> str | None:
    if parameters.instruction_parts is not None:
        return InstructionPart.join(parameters.instruction_parts)
    # No agent has made this request.
    return next((m.instructions for m in reversed(messages) if isinstance(m, ModelRequest)), None)


def _offered_tools(
    choice: ToolChoice, parameters: ModelRequestParameters
) -> tuple[list[ToolDefinition], str | None]:
    """The tools to declare, and the `tool_choice` among them."""
    functions, outputs = parameters.declared_function_tools, parameters.output_tools
    unforced = None if parameters.allow_text_output else "required"
    match choice:
        case "none" | []:
            return (outputs, unforced) if outputs else (functions, "none")
        case "required" | [_]:
            return [*functions, *outputs], choice if isinstance(choice, str) else choice[0]
        case list(names):
            return [tool for tool in (*functions, *outputs) if tool.name in names], "required"
        case ToolOrOutput(function_tools=names):
            functions = [tool for tool in functions if tool.name in names]
    return [*functions, *outputs], unforced


def _read_tool(tool: ToolDefinition) -> ToolDeclaration:
    schema = tool.parameters_json_schema
    return ToolDeclaration(tool.name, tool.description or "", schema, bool(tool.strict))


def _read_output(parameters: ModelRequestParameters) -> OutputSchema | None:
    if parameters.output_mode != "native" or (output := parameters.output_object) is None:
        return None
    described = {"description": output.description} if output.description else {}
    return OutputSchema(output.name or "answer", output.json_schema | described)


@dataclass
class _Stream(StreamedResponse):
    _first: ChatUpdate
    _updates: ResponseStream
    _timeout: float | None
    _check: Callable[[ChatResponse], Awaitable[None]]
    _model_name: str = AUTO
    _timestamp: datetime = field(default_factory=lambda: datetime.now(UTC))

    async def _get_event_iterator(self) -> AsyncIterator[ModelResponseStreamEvent]:
        parts, update = self._parts_manager, self._first
        while update.response is None:
            if update.reasoning:
                for event in parts.handle_thinking_delta(
                    vendor_part_id=None, content=update.reasoning, provider_name=PROVIDER
                ):
                    yield event
            if update.text:
                for event in parts.handle_text_delta(vendor_part_id=None, content=update.text):
                    yield event
            with raised_as(model_error):
                following = await within(self._timeout, anext(self._updates, None))
            if following is None:
                return  # The caller has cancelled the stream.
            update = following
        # Before the calls, since an agent may stop reading at the call of its output tool.
        whole = write_response(update.response)
        self._model_name, self._usage = whole.model_name or AUTO, whole.usage
        self.provider_details, self.metadata = whole.provider_details, whole.metadata
        self.finish_reason = whole.finish_reason
        with raised_as(model_error):  # After the envelope, since a failed run keeps its response.
            await self._check(update.response)
        for call in whole.tool_calls:
            yield parts.handle_tool_call_part(
                vendor_part_id=call.tool_call_id,
                tool_name=call.tool_name,
                args=call.args,
                tool_call_id=call.tool_call_id,
            )

    async def close_stream(self) -> None:
        await self._updates.aclose()

    @property
    def model_name(self) -> str:
        return self._model_name

    @property
    def provider_name(self) -> str:
        return PROVIDER

    @property
    def provider_url(self) -> None:
        return None

    @property
    def timestamp(self) -> datetime:
        return self._timestamp
