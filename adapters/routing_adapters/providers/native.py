"""The calls that the native adapters share. A subclass names its codec and its profile."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Iterator, Mapping, Sequence
from contextlib import aclosing, contextmanager, suppress
from dataclasses import replace
from typing import Any, ClassVar, Generic, TypeVar

from pydantic_core import from_json

from routing_adapters.errors import ProviderConnectionError, ProviderTimeoutError
from routing_adapters.options import ChatOptions
from routing_adapters.price import Price
from routing_adapters.protocol import Change, ChatRequest, Completion, Delta
from routing_adapters.providers.listed import ListedModel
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
from routing_adapters.providers.service_state import (
    Api,
    refuse_service_state,
    service_managed_field,
)
from routing_adapters.threads import call_function
from routing_adapters.transport.bodies import body_of
from routing_adapters.transport.connection import (
    BaseConnection,
    BorrowedConnection,
    Connection,
    translate,
)
from routing_adapters.transport.events import is_keep_alive, server_sent_events
from routing_adapters.transport.failures import cut_stream, malformed_reply
from routing_adapters.transport.responses import WAIT_FOR_USAGE, note_progress
from routing_adapters.transport.vendors import Vendor
from routing_adapters.wire.options import ModelProfile
from routing_adapters.wire.output import write_tools_first
from routing_adapters.wire.payload import Payload, Reply, sent_options
from routing_adapters.wire.replies import as_delta
from routing_history.errors import ConfigurationError, RoutingClientError

P = TypeVar("P", bound=ModelProfile)

_MALFORMED = (LookupError, TypeError, AttributeError, ValueError, ArithmeticError, RecursionError)
_WAIT_FOR_CLOSE = 0.25
"""Seconds. A connection is reused only if its response was read to the end."""


class NativeAdapter(ListedModel, ABC, Generic[P]):
    """A model whose wire format we write and read ourselves.

    Args:
        model: The provider's name for the model.
        base_url: The endpoint, if it is not the vendor's. The vendor's key is never sent there.
        api_key: The key. By default it is read from the vendor's usual environment variable.
        api_key_env: The name of another environment variable that holds the key.
        client: An async SDK client of your own, in place of the three arguments above.
        options: The route's options. A call's options go on top.
        extra_body: Fields to add to each request.
        extra_headers: Headers to add to each request.
        context_window: The model's window in tokens, if the price catalogue lacks it.
        timeout: The seconds to wait for a reply, or for the next piece of a streamed one.
        profile: Corrections to what the model is known to accept.
        instructions: Sent to this route alone, after the client's.
        price: US dollars for a million tokens, in place of the list price: `input`, `output`,
            and optionally `cached` and `cache_write`.

    Raises:
        ConfigurationError: An argument is invalid, or two of them conflict.
    """

    protocol: ClassVar[str]
    _api: ClassVar[Api]

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        api_key_env: str | None = None,
        client: Any = None,
        options: ChatOptions | Mapping[str, Any] | None = None,
        extra_body: Mapping[str, Any] | None = None,
        extra_headers: Mapping[str, str] | None = None,
        context_window: int | None = None,
        timeout: float | None = None,
        profile: Mapping[str, Any] | None = None,
        instructions: str | None = None,
        price: Price | Mapping[str, float] | None = None,
    ) -> None:
        self.model = checked_model(self, model)
        check_limits(context_window, timeout)
        if client is not None and (base_url or api_key or api_key_env):
            raise ConfigurationError(
                "A `client` brings its own address and key. Remove `base_url`, `api_key` and "
                "`api_key_env`, or set them on the client."
            )
        self._client_class = type(client).__name__
        self._connection = self._connect(
            client,
            base_url=base_url,
            api_key=api_key,
            api_key_env=api_key_env,
            headers=checked_headers(extra_headers),
            timeout=timeout,
        )
        self.endpoint = self._connection.endpoint
        self.options = route_options(options, extra_body)
        self.service_managed_history = service_managed_field(self._api, self.options.extra_body)
        self.route_instructions = checked_instructions(instructions)
        self._listing = find_listing(self.model, endpoint=self.endpoint, price=checked_price(price))
        window = context_window or self._listing.context_window
        self.profile = override_profile(
            replace(self._family_profile(), context_window=window), profile
        )

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.model!r}, base_url={self.endpoint!r})"

    async def complete(self, request: ChatRequest) -> Completion:
        """Answer the request with an unstreamed call."""
        first = await self._payload(request, stream=False)
        payload: Payload | None = first
        reply = first.reader(self._listing)
        with self._connection.translating_errors(), await self._connection.client() as client:
            while payload:
                response = await self._post(client, payload, stream=False)
                with _reading():
                    reply.read(from_json(response.content))
                    payload = reply.resume(first)
            return _finish(reply, first)

    async def stream(self, request: ChatRequest) -> AsyncGenerator[Delta | Completion, None]:
        """Answer the request with a streamed call: each `Delta`, then the `Completion`."""
        first = await self._payload(request, stream=True)
        payload: Payload | None = first
        reply = first.reader(self._listing)
        with self._connection.translating_errors(), await self._connection.client() as client:
            while payload:
                response = await self._post(client, payload, stream=True)
                try:
                    with self._receiving(reply):
                        # Some servers answer a streamed request with one JSON body.
                        if "application/json" in response.headers.get("content-type", ""):
                            reply.read(from_json(await response.aread()))
                            if payload := reply.resume(first):
                                continue
                            yield as_delta(reply.completion())
                            yield _finish(reply, first)
                            return
                        async with aclosing(_deltas(response, reply)) as deltas:
                            async for delta in deltas:
                                yield delta
                finally:
                    await response.aclose()
                with _reading():
                    payload = reply.resume(first)
                    rest = None if payload else reply.flush()
            if rest:
                yield rest
            yield _finish(reply, first)

    def preview(self, request: ChatRequest) -> Sequence[Change]:
        """The options and schemas that a call would translate or leave out."""
        return self._prepare(request, stream=False).changes

    async def prepare(self) -> None:
        """Load the SDK now, so that the first call need not. It sends nothing."""
        with self._connection.translating_errors():
            await self._connection.client()

    async def aclose(self) -> None:
        """Close this adapter's connections. A later call opens new ones."""
        await self._connection.aclose()

    @abstractmethod
    def _connect(self, client: Any, **settings: Any) -> BaseConnection:
        """`settings` are `base_url`, `api_key`, `api_key_env`, `headers` and `timeout`."""

    @abstractmethod
    def _request_path(self, *, stream: bool) -> str:
        """What follows the base URL."""

    @abstractmethod
    def _family_profile(self) -> P: ...

    @staticmethod
    @abstractmethod
    def _write(request: ChatRequest, model: str, profile: P, stream: bool) -> Payload:
        """The codec's `write_request`."""

    async def _payload(self, request: ChatRequest, *, stream: bool) -> Payload:
        if not request.has_media:
            return self._prepare(request, stream=stream)
        payload: Payload = await call_function(self._prepare, request, stream=stream)
        return payload

    def _prepare(self, request: ChatRequest, *, stream: bool) -> Payload:
        if extra_body := request.options.extra_body:
            refuse_service_state(self._api, extra_body)
        profile = self.profile
        if (
            request.tools
            and request.output_schema
            and not profile.supports_output_schema_with_tools
        ):
            return write_tools_first(request, lambda r: self._write(r, self.model, profile, stream))
        return self._write(request, self.model, profile, stream)

    async def _post(self, client: Any, payload: Payload, *, stream: bool) -> Any:
        path = self._request_path(stream=stream)
        return await self._connection.post(client, path, body_of(payload.pieces()), stream=stream)

    @contextmanager
    def _receiving(self, reply: Reply) -> Iterator[None]:
        """Once the final event is in, the answer is whole whatever happens to the connection."""
        try:
            with _reading():
                yield
        except ProviderTimeoutError:
            if not reply.finished:
                raise
        except RoutingClientError:
            raise
        except Exception as error:
            failure = translate(error, self.endpoint)
            if failure and reply.finished:
                return
            if isinstance(failure, ProviderConnectionError):
                raise cut_stream() from error
            raise


class SdkAdapter(NativeAdapter[P]):
    """A native adapter that connects through the openai or anthropic SDK."""

    _vendor: ClassVar[Vendor]
    _path: ClassVar[str]

    def _connect(self, client: Any, **settings: Any) -> BaseConnection:
        if client is None:
            return Connection(self._vendor, **settings)
        return BorrowedConnection(
            self._vendor, client, headers=settings["headers"], timeout=settings["timeout"]
        )

    def _request_path(self, *, stream: bool) -> str:
        return self._path


async def _deltas(response: Any, reply: Reply) -> AsyncGenerator[Delta, None]:
    """Feed the reply until it is whole, and then wait only briefly for the rest of the stream."""
    events = server_sent_events(response)
    async for event in events:
        delta, is_progress = _feed(reply, event.data)
        if delta:
            yield delta
        if is_progress:
            note_progress(response)
        if reply.finished or reply.ended:
            break
    late: list[Delta | None] = []
    with suppress(TimeoutError):
        async with asyncio.timeout(WAIT_FOR_USAGE) as wait:
            while not reply.ended and (event := await anext(events, None)):
                delta, is_progress = _feed(reply, event.data)
                late.append(delta)
                if is_progress:
                    note_progress(response)
                    wait.reschedule(asyncio.get_running_loop().time() + WAIT_FOR_USAGE)
        async with asyncio.timeout(_WAIT_FOR_CLOSE):
            async for _ in events:
                pass
    for delta in filter(None, late):
        yield delta


def _feed(reply: Reply, data: str) -> tuple[Delta | None, bool]:
    """What there is to show, and whether the answer has got further."""
    if (data := data.strip()) == "[DONE]":
        reply.end()
    elif data not in ("", "ping", "keep-alive", "keepalive"):
        delta = reply.feed(event := from_json(data))
        return delta, bool(delta) or not is_keep_alive(event)
    return None, False


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except _MALFORMED as error:
        raise malformed_reply(error) from error


def _finish(reply: Reply, payload: Payload) -> Completion:
    with _reading():
        completion = reply.completion()
    return replace(completion, changes=payload.changes, sent_options=sent_options(payload.fields))
