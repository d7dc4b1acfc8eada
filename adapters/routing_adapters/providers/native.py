"""The calls that the native adapters share. A subclass names its codec and its profile."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, ClassVar, Generic, TypeVar

from pydantic_core import from_json

from routing_adapters.errors import ProviderConnectionError
from routing_adapters.options import ChatOptions
from routing_adapters.price import Price
from routing_adapters.protocol import Change, ChatRequest, Completion, Delta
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
from routing_adapters.transport.connection import (
    BaseConnection,
    BorrowedConnection,
    Connection,
    translate,
)
from routing_adapters.transport.events import server_sent_events
from routing_adapters.transport.failures import cut_stream, malformed_reply
from routing_adapters.transport.vendors import Vendor
from routing_adapters.wire.options import ModelProfile
from routing_adapters.wire.payload import Payload, Reply
from routing_history.errors import ConfigurationError, RoutingClientError

P = TypeVar("P", bound=ModelProfile)

_MALFORMED = (LookupError, TypeError, AttributeError, ValueError)


class NativeAdapter(ABC, Generic[P]):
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

    @property
    def price(self) -> Price | None:
        """The route's own price, else the model's list price, else None."""
        return self._listing.price

    async def complete(self, request: ChatRequest) -> Completion:
        """Answer the request with an unstreamed call."""
        first = self._prepare(request, stream=False)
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
        first = self._prepare(request, stream=True)
        payload: Payload | None = first
        reply = first.reader(self._listing)
        with self._connection.translating_errors(), await self._connection.client() as client:
            while payload:
                response = await self._post(client, payload, stream=True)
                try:
                    with self._receiving(reply):
                        if "application/json" in response.headers.get("content-type", ""):
                            yield _read_at_once(reply, await response.aread())
                            break
                        async for event in server_sent_events(response):
                            data = event.data.strip()
                            if data and data != "[DONE]" and (delta := reply.feed(from_json(data))):
                                yield delta
                finally:
                    await response.aclose()
                with _reading():
                    payload = reply.resume(first)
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

    def _prepare(self, request: ChatRequest, *, stream: bool) -> Payload:
        if extra_body := request.options.extra_body:
            refuse_service_state(self._api, extra_body)
        return self._write(request, self.model, self.profile, stream)

    async def _post(self, client: Any, payload: Payload, *, stream: bool) -> Any:
        path = self._request_path(stream=stream)
        return await self._connection.post(client, path, payload.encode(), stream=stream)

    @contextmanager
    def _receiving(self, reply: Reply) -> Iterator[None]:
        """Once the final event is in, the answer is whole whatever happens to the connection."""
        try:
            with _reading():
                yield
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


def _read_at_once(reply: Reply, body: bytes) -> Delta:
    """For a server that answers a streamed request with one JSON body."""
    reply.read(from_json(body))
    message = reply.completion().message
    return Delta(message.text, message.reasoning)


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except _MALFORMED as error:
        raise malformed_reply(error) from error


def _finish(reply: Reply, payload: Payload) -> Completion:
    with _reading():
        completion = reply.completion()
    return replace(completion, changes=payload.changes) if payload.changes else completion
