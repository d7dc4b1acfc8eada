"""A LangChain model call, as a call to `dispatch`."""

from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import aclosing, closing
from operator import itemgetter
from typing import Any, Literal

from langchain_core.caches import BaseCache
from langchain_core.language_models import BaseChatModel, LanguageModelInput, ModelProfile
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import (
    Runnable,
    RunnableConfig,
    RunnableMap,
    RunnablePassthrough,
    ensure_config,
)
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langchain_core.utils.pydantic import is_basemodel_subclass
from pydantic import Field

from routing_client.client import RoutePersistingRoutingChatClient
from routing_client.core.blocking import iterate_blocking, run_blocking
from routing_client.core.response import ChatResponse
from routing_client.integrations._errors import raised_as
from routing_client.integrations._timeout import read_timeout
from routing_client.integrations.langchain._calls import LangChainCall
from routing_client.integrations.langchain._errors import model_error
from routing_client.integrations.langchain._messages import (
    read_transcript,
    write_chunk,
    write_message,
)
from routing_client.integrations.langchain._structured import AnswerParser, read_schema
from routing_client.transcripts.settings import (
    AUTO,
    read_options,
    read_route,
    refuse_service_history,
)
from routing_history.errors import InvalidInputError
from routing_history.limits import check_session_id

_HISTORY_LINKS = ("use_previous_response_id",)
_READ_HERE = (
    "session_id",
    "model",
    "tools",
    "response_format",
    "timeout",
    "stream",
    "stream_usage",
)


class RoutingChatModel(BaseChatModel):
    """Answers on the route of `session_id`, or else of the run's `thread_id`."""

    client: RoutePersistingRoutingChatClient = Field(exclude=True)
    session_id: str | None = None
    model: str = AUTO
    """A route's name overrides the session's route."""
    temperature: float | None = None
    top_p: float | None = None
    max_tokens: int | None = None
    stop: list[str] | None = None
    reasoning_effort: str | None = None
    model_kwargs: dict[str, Any] = Field(default_factory=dict, repr=False, exclude=True)
    """Further options for every call. Keywords that are not fields go here."""
    streaming: bool = False
    # A cache would go on answering from the old route after a switch.
    cache: BaseCache | bool | None = Field(default=False, exclude=True)

    def __init__(
        self, client: RoutePersistingRoutingChatClient, session_id: str | None = None, **fields: Any
    ) -> None:
        if session_id is not None:
            check_session_id(session_id)
        refuse_service_history(fields, *_HISTORY_LINKS)
        others = {name: fields.pop(name) for name in fields.keys() - type(self).model_fields}
        fields["model_kwargs"] = fields.get("model_kwargs", {}) | others
        fields.update(client=client, session_id=session_id)
        super().__init__(**fields)

    @property
    def _llm_type(self) -> str:
        return "routing-client"

    @property
    def _identifying_params(self) -> dict[str, Any]:
        names = {"model", "temperature", "top_p", "max_tokens", "stop", "reasoning_effort"}
        return {name: getattr(self, name) for name in sorted(names)}

    def _resolve_model_profile(self) -> ModelProfile:
        # `structured_output` makes `create_agent` send a schema instead of forcing a tool.
        return {"tool_calling": True, "tool_choice": True, "structured_output": True}

    # Estimates, since the routes' tokenizers differ. The base class would download GPT-2's.

    def get_num_tokens(self, text: str) -> int:
        return count_tokens_approximately([text], extra_tokens_per_message=0)

    def get_num_tokens_from_messages(
        self, messages: list[BaseMessage], tools: Sequence[Any] | None = None
    ) -> int:
        declared: list[Any] = [convert_to_openai_tool(tool) for tool in tools or ()]
        return count_tokens_approximately(messages, tools=declared)

    def bind_tools(
        self,
        tools: Sequence[Mapping[str, Any] | type | Callable[..., Any] | BaseTool],
        *,
        tool_choice: Mapping[str, Any] | str | bool | None = None,
        strict: bool | None = None,
        **kwargs: Any,
    ) -> Runnable[LanguageModelInput, AIMessage]:
        declared = [convert_to_openai_tool(tool, strict=strict) for tool in tools]
        choice = "required" if tool_choice in ("any", True) else tool_choice or None
        return self.bind(tools=declared, tool_choice=choice, **kwargs)

    def with_structured_output(
        self,
        schema: dict[str, Any] | type | None = None,
        *,
        include_raw: bool = False,
        method: Literal["json_schema", "json_mode", "function_calling"] = "json_schema",
        strict: bool | None = None,
        **kwargs: Any,
    ) -> Runnable[LanguageModelInput, Any]:
        """By default the schema is sent as the output format, and enforced where a route can."""
        described = {"kwargs": {"method": method}, "schema": schema}
        kwargs["ls_structured_output_format"] = described
        model: Runnable[LanguageModelInput, AIMessage]
        if schema is None:
            model = self.bind(response_format={"type": "json_object"}, **kwargs)
        elif method == "function_calling":
            model = self.bind_tools([schema], tool_choice="any", strict=strict, **kwargs)
        elif method in ("json_schema", "json_mode"):
            model = self.bind(response_format=schema, **kwargs)
        else:
            raise InvalidInputError(
                f"`method` is {method!r}. Use 'json_schema', 'json_mode' or 'function_calling'."
            )
        validated: Any = schema if is_basemodel_subclass(schema) else None  # type: ignore[arg-type]
        parser = AnswerParser(pydantic_object=validated)
        if not include_raw:
            return model | parser
        parsed = RunnablePassthrough.assign(
            parsed=itemgetter("raw") | parser, parsing_error=lambda _: None
        )
        unparsed = RunnablePassthrough.assign(parsed=lambda _: None)
        either = parsed.with_fallbacks([unparsed], exception_key="parsing_error")
        return RunnableMap(raw=model) | either

    # A config that is passed straight to the model reaches these four methods, and no further.

    def invoke(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AIMessage:
        return super().invoke(input, config, **self._with_session(kwargs, config))

    async def ainvoke(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AIMessage:
        return await super().ainvoke(input, config, **self._with_session(kwargs, config))

    def stream(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[AIMessageChunk]:
        return super().stream(input, config, **self._with_session(kwargs, config))

    def astream(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[AIMessageChunk]:
        return super().astream(input, config, **self._with_session(kwargs, config))

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: object = None,
        **kwargs: Any,
    ) -> ChatResult:
        return _result(run_blocking(self._call(messages, stop, kwargs).answer()))

    async def _agenerate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: object = None,
        **kwargs: Any,
    ) -> ChatResult:
        return _result(await self._call(messages, stop, kwargs).answer())

    def _stream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: object = None,
        **kwargs: Any,
    ) -> Iterator[ChatGenerationChunk]:
        call = self._call(messages, stop, kwargs)
        with closing(iterate_blocking(call.updates())) as stream:
            for update in stream:
                yield ChatGenerationChunk(message=write_chunk(update))

    async def _astream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: object = None,
        **kwargs: Any,
    ) -> AsyncIterator[ChatGenerationChunk]:
        async with aclosing(self._call(messages, stop, kwargs).updates()) as stream:
            async for update in stream:
                yield ChatGenerationChunk(message=write_chunk(update))

    def _with_session(
        self, kwargs: dict[str, Any], config: RunnableConfig | None = None
    ) -> dict[str, Any]:
        session_id = _thread_id(config) if self.session_id is None else self.session_id
        # LangChain's middleware names itself in the calls that it makes, as for a summary.
        is_side_call = "lc_source" in ensure_config(config).get("metadata", {})
        return {"session_id": session_id} | ({"side_call": True} if is_side_call else {}) | kwargs

    @raised_as(model_error)
    def _call(
        self, messages: list[BaseMessage], stop: list[str] | None, kwargs: dict[str, Any]
    ) -> LangChainCall:
        layers = (self._identifying_params, self.model_kwargs, {"stop": stop})
        settings: dict[str, Any] = {
            k: v for layer in layers for k, v in layer.items() if v is not None
        }
        settings |= self._with_session(kwargs)
        refuse_service_history(settings, *_HISTORY_LINKS)
        return LangChainCall(
            client=self.client,
            session_id=settings["session_id"],
            side_call=settings.pop("side_call", False),
            messages=read_transcript(self.client, settings["session_id"], messages),
            route=read_route(self.client, settings["model"]),
            tools=settings.get("tools") or (),
            options=read_options(settings, harmless=_READ_HERE),
            output_type=read_schema(settings.get("response_format")),
            timeout=read_timeout(settings.get("timeout")),
        )


def _thread_id(config: RunnableConfig | None) -> str | None:
    """The run's thread. A subgraph shares it, but what a tool starts is another conversation."""
    config = ensure_config(config)
    configurable, metadata = config.get("configurable", {}), config.get("metadata", {})
    # A graph that is given a thread of its own starts a new namespace.
    namespace = configurable.get("checkpoint_ns", "")
    under_tool_node = "lc_tool_call_id" in metadata and namespace.startswith(
        metadata.get("checkpoint_ns") or "|"
    )
    if under_tool_node or "|tools:" in f"|{namespace}":
        return None
    thread_id = configurable.get("thread_id")
    return None if thread_id is None else str(thread_id)


def _result(reply: ChatResponse) -> ChatResult:
    return ChatResult(generations=[ChatGeneration(message=write_message(reply))])
