"""The adapter for any model that LiteLLM reaches."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping, Sequence
from contextlib import ExitStack, aclosing, asynccontextmanager, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from routing_adapters.options import ChatOptions
from routing_adapters.price import Price
from routing_adapters.protocol import Change, ChatRequest, Completion, Delta
from routing_adapters.providers.listed import ListedModel
from routing_adapters.providers.litellm.access import RouteAccess
from routing_adapters.providers.litellm.arguments import call_arguments
from routing_adapters.providers.litellm.converse import RAW_REPLY, keep_raw_reply
from routing_adapters.providers.litellm.failures import diagnose, forestall_resend
from routing_adapters.providers.litellm.internals import (
    StreamEnd,
    http_handler,
    is_bridged,
    unknown_to_responses,
)
from routing_adapters.providers.litellm.library import load_litellm
from routing_adapters.providers.litellm.messages import MessageWriter
from routing_adapters.providers.litellm.models import Model
from routing_adapters.providers.litellm.profiles import litellm_profile
from routing_adapters.providers.litellm.replies import LiteLLMReply
from routing_adapters.providers.pricing import find_listing
from routing_adapters.providers.route_settings import (
    check_limits,
    checked_headers,
    checked_instructions,
    checked_model,
    checked_price,
    override_profile,
    route_options,
)
from routing_adapters.providers.service_state import refuse_service_state, service_managed_field
from routing_adapters.threads import call_function
from routing_adapters.transport.connection import CONNECT_TIMEOUT, DEFAULT_TIMEOUT, tls_context
from routing_adapters.transport.credentials import hiding
from routing_adapters.transport.events import is_keep_alive
from routing_adapters.transport.pool import ClientPool
from routing_adapters.transport.responses import WAIT_FOR_USAGE, guard_response, no_progress
from routing_adapters.wire import Json
from routing_adapters.wire.anthropic.replies import read_anthropic_usage
from routing_adapters.wire.options import option_change
from routing_adapters.wire.payload import sent_options
from routing_history.errors import ConfigurationError, RoutingClientError

_SERVER_TOOL_FIELDS = ("tools", "web_search_options")
# These, OpenAI and Responses get our pool. The rest share LiteLLM's, as they take no other client.
_TAKE_AN_HTTP_CLIENT = (
    "anthropic",
    "bedrock",
    "deepseek",
    "fireworks_ai",
    "gemini",
    "groq",
    "hosted_vllm",
    "mistral",
    "ollama_chat",
    "openrouter",
    "together_ai",
    "vertex_ai",
    "xai",
)
_SET_ELSEWHERE = {
    **dict.fromkeys(("api_base", "base_url", "aws_bedrock_runtime_endpoint"), "Use `base_url`"),
    **dict.fromkeys(("model", "custom_llm_provider"), "Write the model as PROVIDER/MODEL"),
    **dict.fromkeys(("messages", "stream", "tools", "n"), "The client writes it for each call"),
    **dict.fromkeys(("num_retries", "max_retries"), "Use the client's `retry`"),
    **dict.fromkeys(("fallbacks", "model_list"), "Use the client's `fallbacks`"),
    **{name: f"Use the route's own `{name}`" for name in ("api_key", "extra_body", "timeout")},
    **dict.fromkeys(("extra_headers", "headers"), "Use the route's own `extra_headers`"),
}


class LiteLLMAdapter(ListedModel):
    """A model in LiteLLM's notation, such as "gemini/gemini-3.8-flash". Needs the `litellm` extra.

    `extra_body` holds fields for the provider. `litellm_params` holds arguments for LiteLLM
    itself, such as `aws_region_name` or `vertex_project`.
    """

    protocol = "litellm"

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        api_key_env: str | None = None,
        options: ChatOptions | Mapping[str, Any] | None = None,
        extra_body: Mapping[str, Any] | None = None,
        extra_headers: Mapping[str, str] | None = None,
        context_window: int | None = None,
        timeout: float | None = None,
        profile: Mapping[str, Any] | None = None,
        instructions: str | None = None,
        price: Price | Mapping[str, float] | None = None,
        litellm_params: Mapping[str, Any] | None = None,
    ) -> None:
        self.model = checked_model(self, model)
        check_limits(context_window, timeout)
        self.options = route_options(options, extra_body)
        self._model = target = Model.parse(self.model)
        self._params = _checked_params(litellm_params, target)
        self._timeout = timeout or DEFAULT_TIMEOUT
        self._access = RouteAccess(
            target,
            base_url=base_url,
            api_key=api_key,
            api_key_env=api_key_env,
            headers=checked_headers(extra_headers),
            params=self._params,
        )
        self.endpoint = self._access.endpoint
        self.service_managed_history = service_managed_field(
            target.state_api, self.options.extra_body
        ) or service_managed_field(target.state_api, self._params)
        self.route_instructions = checked_instructions(instructions)
        self._listing = find_listing(
            target.name,
            endpoint=self.endpoint,
            provider=target.provider,
            price=checked_price(price),
        )
        window = context_window or target.facts.get("max_input_tokens")
        family = litellm_profile(target)
        family = replace(family, context_window=window or self._listing.context_window)
        self.profile = override_profile(family, profile)
        self._writer = MessageWriter(target, self.profile)
        self._pools = ClientPool(partial(_RouteConnections, self._timeout))

    def __repr__(self) -> str:
        return f"LiteLLMAdapter({self.model!r}, base_url={self.endpoint!r})"

    async def complete(self, request: ChatRequest) -> Completion:
        """Answer the request with an unstreamed call."""
        changes: list[Change] = []
        reply = LiteLLMReply(self._model, self._listing)
        async with self._calling(request, reply, changes, stream=False) as response:
            reply.read(_as_json(response))
            return replace(reply.completion(), changes=changes, sent_options=reply.sent_options)

    async def stream(self, request: ChatRequest) -> AsyncGenerator[Delta | Completion, None]:
        """Answer the request with a streamed call: each `Delta`, then the `Completion`."""
        changes: list[Change] = []
        reply = LiteLLMReply(self._model, self._listing)
        # LiteLLM streams a provider's own tools, and some structured answers, as calls too.
        extras = {**self._params, **(request.options.extra_body or {})}
        has_only_calls = not (request.output_schema or extras.keys() & _SERVER_TOOL_FIELDS)
        async with self._calling(request, reply, changes, stream=True) as chunks:
            async with aclosing(StreamEnd(chunks)) as end:
                patience = self._timeout
                while chunk := await _next_chunk(chunks, patience, is_whole=end.has_reason):
                    waited, event = chunk
                    patience = patience - waited if is_keep_alive(event) else self._timeout
                    if usage := end.early_usage:
                        end.early_usage = None
                        yield Delta(usage=read_anthropic_usage(usage, self._listing))
                    if delta := reply.feed(event):
                        yield delta if has_only_calls else replace(delta, calls=())
            completion = reply.completion(end.reason())
        if rest := reply.flush():
            yield rest
        yield replace(completion, changes=changes, sent_options=reply.sent_options)

    def preview(self, request: ChatRequest) -> Sequence[Change]:
        """The options and schemas that a call would translate or leave out. It may block."""
        changes: list[Change] = []
        with self._diagnosing(streamed=False):
            self._write(request, changes)
        return changes

    async def prepare(self) -> None:
        """Load LiteLLM now, so that the first call need not. It sends nothing."""
        await call_function(load_litellm)

    async def aclose(self) -> None:
        """Close this adapter's connections. A later call opens new ones."""
        await self._pools.aclose()

    @asynccontextmanager
    async def _calling(
        self, request: ChatRequest, reply: LiteLLMReply, changes: list[Change], *, stream: bool
    ) -> AsyncIterator[Any]:
        with self._diagnosing(streamed=stream), ExitStack() as held:
            arguments = await call_function(self._prepare, request, changes)
            if stream:
                arguments |= {"stream": True, "stream_options": {"include_usage": True}}
            # Only a call that may go to Responses has `store`.
            takes_sdk = self._model.provider == "openai" and "store" not in arguments
            pooled = self._model.provider in _TAKE_AN_HTTP_CLIENT or self._model.api == "responses"
            if (pooled or takes_sdk) and not arguments.keys() & {"ssl_verify", "client"}:
                pool = held.enter_context(await self._pools.take())
                arguments["client"] = pool.handler if pooled else pool.openai_client(arguments)
            reply.sent_options = sent_options(arguments)
            token = RAW_REPLY.set(reply.converse)
            try:
                # LiteLLM's own timeout starts anew with each byte, a keep-alive's too.
                async with asyncio.timeout(self._timeout + CONNECT_TIMEOUT) as wait:
                    response = await load_litellm().acompletion(**arguments)
            except TimeoutError:
                if wait.expired():
                    raise no_progress() from None
                raise
            finally:
                RAW_REPLY.reset(token)
            yield response

    def _prepare(self, request: ChatRequest, changes: list[Change]) -> Json:
        arguments = self._write(request, changes)
        return {
            **arguments,
            **self._access.arguments(load_litellm()),
            "timeout": _timeouts(self._timeout),
            "max_retries": 0,
            "num_retries": 0,
        }

    def _write(self, request: ChatRequest, changes: list[Change]) -> Json:
        model, extra_body = self._model, request.options.extra_body
        for fields in (extra_body, self._params):
            refuse_service_state(model.state_api, fields)
        litellm = load_litellm()
        supported = litellm.get_supported_openai_params(self.model) or ()
        allowed = {*supported, *self._params.get("allowed_openai_params", ())}
        arguments = call_arguments(request, self._writer, allowed, changes)
        search = self._params.get("web_search_options")
        bridged = is_bridged(litellm, model.name, model.provider, search)
        if bridged or model.api == "responses":
            changes += [
                option_change(f"left out {name}: LiteLLM does not send it to Responses")
                for name in unknown_to_responses(arguments.get("extra_body", ()))
            ]
        if bridged or model.may_use_responses:
            refuse_service_state("responses", extra_body)
            arguments["store"] = False
        return {"model": self.model, "drop_params": True, **self._params, **arguments}

    @contextmanager
    def _diagnosing(self, *, streamed: bool) -> Iterator[None]:
        with hiding(self._access.secrets()):
            try:
                yield
            except RoutingClientError:
                raise
            except Exception as error:
                raise diagnose(error, self.endpoint, streamed=streamed) from error


class _RouteConnections:
    """A route's own connections. On them, LiteLLM repeats no failed connect or request."""

    def __init__(self, timeout: float) -> None:
        import httpx

        limits = httpx.Limits(max_connections=None, max_keepalive_connections=100)
        hooks: list[Any] = [
            partial(guard_response, is_timed=False),
            forestall_resend,
            keep_raw_reply,
        ]
        tls = tls_context(httpx)
        client = httpx.AsyncClient(verify=tls, limits=limits, event_hooks={"response": hooks})
        self.handler = http_handler(client, _timeouts(timeout))
        self._client, self.close = client, client.aclose

    def openai_client(self, arguments: Json) -> Any:
        """What LiteLLM takes in place of the handler for OpenAI's Chat Completions."""
        from openai import AsyncOpenAI

        client: Any = self._client
        address, key = arguments["api_base"], arguments["api_key"]
        return AsyncOpenAI(base_url=address, api_key=key, http_client=client, max_retries=0)


async def _next_chunk(chunks: Any, patience: float, *, is_whole: bool) -> tuple[float, Json] | None:
    """The next chunk with the seconds that it took, or None at the stream's end."""
    started = time.monotonic()
    try:
        async with asyncio.timeout(min(patience, WAIT_FOR_USAGE) if is_whole else patience):
            chunk = await anext(chunks, None)
    except TimeoutError:
        if is_whole:
            return None
        raise no_progress() from None
    return chunk and (time.monotonic() - started, _as_json(chunk))


def _timeouts(seconds: float) -> Any:
    import httpx

    return httpx.Timeout(seconds, connect=min(seconds, CONNECT_TIMEOUT))


def _as_json(response: Any) -> Json:
    return dict(response.model_dump(exclude_none=True, warnings=False))


def _checked_params(params: Mapping[str, Any] | None, model: Model) -> Json:
    if not isinstance(params, Mapping | None):
        raise ConfigurationError("`litellm_params` must be a mapping of LiteLLM's arguments.")
    for name in params or ():
        if remedy := _SET_ELSEWHERE.get(name):
            raise ConfigurationError(f"`litellm_params` cannot set `{name}`. {remedy}.")
        if name == "web_search_options" and model.api == "gemini":
            raise ConfigurationError(
                'Give Gemini its search as `extra_body={"tools": [{"googleSearch": {}}]}`, '
                "in place of `web_search_options`."
            )
    return dict(params or {})
