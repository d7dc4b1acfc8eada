"""A route's connection to its endpoint."""

import importlib
import inspect
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from copy import copy
from functools import cache, lru_cache
from ssl import SSLContext
from types import ModuleType
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from pydantic_core import from_json

from routing_adapters.errors import (
    AuthenticationError,
    ProviderConnectionError,
    ProviderError,
    ProviderTimeoutError,
)
from routing_adapters.transport import sdk_internals
from routing_adapters.transport.bodies import LargeBody, length_header
from routing_adapters.transport.credentials import (
    KeySource,
    hiding,
    is_hosted_at,
    public_endpoint,
    secrets_in,
)
from routing_adapters.transport.failures import classify_response
from routing_adapters.transport.pool import CALLS_PER_CLIENT, ClientPool, PooledClient
from routing_adapters.transport.responses import guard_response
from routing_adapters.transport.vendors import Vendor
from routing_history.errors import ConfigurationError, RoutingClientError

DEFAULT_TIMEOUT = 600.0
CONNECT_TIMEOUT = 5.0
_NO_KEY = "set-on-each-call"
# The SDKs' usage statistics. Each header is copied and checked several times on its way out.
_STATISTICS = [
    f"X-Stainless-{name}"
    for name in ("Lang", "Package-Version", "OS", "Arch", "Runtime", "Runtime-Version", "Async")
]

_in_our_call: ContextVar[bool] = ContextVar("in_our_call", default=False)


class BaseConnection(ABC):
    """How a native adapter reaches its endpoint, with or without a vendor's SDK."""

    endpoint: str
    """The base URL, without credentials."""

    @abstractmethod
    async def client(self) -> PooledClient:
        """The client for a call, which is built if need be."""

    @abstractmethod
    async def post(self, client: Any, path: str, body: bytes | LargeBody, *, stream: bool) -> Any:
        """The successful HTTP response. The caller closes a streamed one."""

    @abstractmethod
    def secrets(self) -> Iterator[object]:
        """Every credential that an error could echo."""

    @abstractmethod
    async def aclose(self) -> None: ...

    @contextmanager
    def translating_errors(self) -> Iterator[None]:
        """Raise a failure of the SDK or the network as our own error, with no key in it."""
        try:
            yield
        except Exception as error:
            with hiding(self.secrets()):
                if not isinstance(error, RoutingClientError) and (
                    ours := translate(error, self.endpoint)
                ):
                    raise ours from error
                raise


class Connection(BaseConnection):
    """A connection through SDK clients that it builds and closes."""

    def __init__(
        self,
        vendor: Vendor,
        *,
        base_url: str | None,
        api_key: str | None,
        api_key_env: str | None,
        headers: Mapping[str, str],
        timeout: float | None,
    ) -> None:
        url = str(base_url or os.environ.get(vendor.base_url_variable) or vendor.base_url).strip()
        self.endpoint = public_endpoint(url)
        self._vendor, self._url, self._headers = vendor, url, headers
        self._is_vendors = not base_url or is_hosted_at(url, urlsplit(vendor.base_url).netloc)
        self._key = KeySource(api_key, api_key_env, vendor.key_variables * self._is_vendors)
        self._timeout = timeout
        self._omit: object = None
        self._sdk_headers: dict[str, Any] = {}
        self._clients = ClientPool(self._build_client)

    async def client(self) -> PooledClient:
        self._key.read()  # A missing key is reported without waiting for the SDK to load.
        return await self._clients.take()

    async def post(self, client: Any, path: str, body: bytes | LargeBody, *, stream: bool) -> Any:
        # The SDK has set up the client. Its own `post` would add a quarter to a turn's CPU.
        own = {name.lower(): value for name, value in self.headers().items()}
        given = self._sdk_headers | length_header(body) | own
        headers = {name: value for name, value in given.items() if isinstance(value, str)}
        http = sdk_internals.http_client(client)
        return await send(http, join_url(self._url, path), body, headers, stream=stream)

    def headers(self) -> Mapping[str, Any]:
        """What each request through these clients must carry."""
        key = self._key.read()
        return {"Authorization": f"Bearer {key}" if key else self._omit, **self._headers}

    def secrets(self) -> Iterator[object]:
        yield from secrets_in(self._url, self._headers)
        yield from self._key.candidates()

    async def aclose(self) -> None:
        await self._clients.aclose()

    def _build_client(self) -> Any:
        sdk = importlib.import_module(self._vendor.module)
        self._omit = sdk.omit
        address = urlsplit(self._url)
        settings = http_settings(self._timeout)
        client = getattr(sdk, self._vendor.client_class)(
            api_key=_NO_KEY,  # Without one, the SDK would look for the vendor's own.
            base_url=address._replace(query="").geturl(),
            default_query=dict(parse_qsl(address.query)),
            default_headers=dict.fromkeys([*_STATISTICS, *self._withheld_headers()], sdk.omit),
            max_retries=0,
            timeout=settings["timeout"],
            http_client=sdk.DefaultAsyncHttpxClient(**settings),
            **self._vendor.client_settings,
        )
        given = client.default_headers.items()
        self._sdk_headers = {name.lower(): value for name, value in given if value != _NO_KEY}
        return client

    def _withheld_headers(self) -> list[str]:
        """What the environment holds for the vendor, when this endpoint is somebody else's."""
        if self._is_vendors:
            return []
        lines = os.environ.get(self._vendor.headers_variable, "").splitlines()
        names = [line.partition(":")[0].strip() for line in lines if ":" in line]
        return [*self._vendor.account_headers, *names]


class BorrowedConnection(BaseConnection):
    """The user's own SDK client, which keeps its settings and is theirs to close."""

    def __init__(
        self, vendor: Vendor, client: Any, *, headers: Mapping[str, str], timeout: float | None
    ) -> None:
        lineage = {cls.__module__.partition(".")[0] for cls in type(client).__mro__}
        if vendor.module not in lineage or not inspect.iscoroutinefunction(
            getattr(client, "post", None)
        ):
            raise ConfigurationError(
                f"`client` must be an async client of the {vendor.module} SDK, such as "
                f"{vendor.client_class}, and this is a {type(client).__name__}."
            )
        self.endpoint = public_endpoint(str(client.base_url))
        # The clients for Azure, Bedrock and Vertex build their URL from the parsed body.
        is_plain = type(client).__name__ == vendor.client_class
        self._reads_body = not is_plain or sdk_internals.targets_a_cloud(client)
        if "Bedrock" in type(client).__name__ and vendor.module == "anthropic":
            client = client.with_middleware(_unchanged)
        self._client, self._headers = client, headers
        if _guard_our_calls not in (
            hooks := sdk_internals.http_client(client).event_hooks["response"]
        ):
            hooks.append(_guard_our_calls)
        self._options = {"max_retries": 0, "headers": headers, **vendor.request_options}
        if timeout is not None:
            self._options["timeout"] = timeout

    async def client(self) -> PooledClient:
        return PooledClient(self._client)

    async def post(self, client: Any, path: str, body: bytes | LargeBody, *, stream: bool) -> Any:
        import httpx2

        if isinstance(body, LargeBody):  # The client's middleware may need all of it.
            body = b",".join(body.pieces)
        payload = {"body": from_json(body)} if self._reads_body else {"content": body}
        token = _in_our_call.set(True)
        try:
            return await client.post(
                path, cast_to=httpx2.Response, options=self._options, stream=stream, **payload
            )
        except Exception as error:
            if isinstance(error, RoutingClientError) or translate(error, self.endpoint):
                raise
            # The only foreign code that the SDK runs here fetches the client's credentials.
            raise AuthenticationError(
                f"The SDK client could not get its credentials ({type(error).__name__}: {error}). "
                "Sign in again, or check how the client is set up."
            ) from error
        finally:
            _in_our_call.reset(token)

    def headers(self) -> Mapping[str, Any]:
        return self._headers

    def secrets(self) -> Iterator[object]:
        yield from secrets_in(str(self._client.base_url), self._headers)
        for name in ("api_key", "auth_token", "access_token"):
            yield getattr(self._client, name, None)
        yield sdk_internals.azure_token(self._client)

    async def aclose(self) -> None:
        """The client stays open."""


async def _guard_our_calls(response: Any) -> None:
    """On a borrowed client, whose owner's calls must stay as they are."""
    if _in_our_call.get():
        await guard_response(response)


@lru_cache(maxsize=256)  # Parsing a URL is slow.
def join_url(base_url: str, path: str) -> Any:
    """The base URL's login and query are kept."""
    import httpx2

    base, (path, _, query) = urlsplit(base_url), path.partition("?")
    query = "&".join(filter(None, (query, base.query)))
    return httpx2.URL(base._replace(path=base.path.rstrip("/") + path, query=query).geturl())


async def send(
    http: Any, url: Any, body: bytes | LargeBody, headers: Mapping[str, str], *, stream: bool
) -> Any:
    """The successful response to a POST. `headers` replace the client's by lower-case name."""
    import httpx2

    # `build_request` would compare each header with every other.
    headers = {**dict(http.headers.items()), **headers}
    request = httpx2.Request("POST", url, content=body, headers=headers, cookies=http.cookies)
    response = await http.send(request, stream=stream)
    if not response.is_success:
        with suppress(Exception):  # The status names the cause, even if the body breaks off.
            await response.aread()
        response.raise_for_status()
    return response


def http_settings(timeout: float | None) -> dict[str, Any]:
    """The arguments for an httpx2 client of our own."""
    import httpx2

    timeout = timeout or DEFAULT_TIMEOUT
    return {
        "timeout": httpx2.Timeout(timeout, connect=min(timeout, CONNECT_TIMEOUT)),
        # The SDKs stop at 1,000 connections, and further calls would queue unseen.
        "limits": httpx2.Limits(max_connections=None, max_keepalive_connections=CALLS_PER_CLIENT),
        "verify": tls_context(httpx2),
        "follow_redirects": True,
        "event_hooks": {"response": [guard_response]},
    }


def tls_context(httpx: ModuleType) -> SSLContext:
    """Shared, because loading the certificates takes longer than building a client."""
    return _tls_context(httpx, os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))


@cache
def _tls_context(httpx: ModuleType, *certificate_settings: str | None) -> SSLContext:
    context: SSLContext = httpx.create_ssl_context()
    return context


async def _unchanged(request: Any, call_next: Any) -> Any:
    """With any middleware, Bedrock's client turns AWS's binary frames into server-sent events."""
    return await call_next(request)


def translate(error: Exception, endpoint: str) -> ProviderError | None:
    """Our error for one of an SDK or its HTTP library, or None if the provider did not cause it.

    They are told apart by name, since there are two SDKs and two HTTP libraries under them.
    """
    kinds = {cls.__name__ for cls in type(error).__mro__}
    if isinstance(error.__cause__, ProviderError):  # An SDK has wrapped what our hook raised.
        return copy(error.__cause__)
    if kinds & {"APIStatusError", "HTTPStatusError"}:
        return classify_response(vars(error)["response"])
    if kinds & {"APITimeoutError", "TimeoutException"}:
        timeout = ProviderTimeoutError(
            f"{endpoint} did not answer in time. If the model is slow, raise the route's `timeout`."
        )
        timeout.was_sent = "ReadTimeout" in (type(error).__name__, type(error.__cause__).__name__)
        return timeout
    if kinds & {"APIConnectionError", "RequestError", "OSError"}:
        reason = error.__cause__ or error
        return ProviderConnectionError(
            f"The connection to {endpoint} failed ({str(reason) or type(reason).__name__}). "
            "Check the route's `base_url`, and that the server is running."
        )
    if kinds & {"OpenAIError", "AnthropicError"}:  # raised while the SDK fetched credentials
        return AuthenticationError(f"The SDK client could not authenticate: {error}")
    return None
