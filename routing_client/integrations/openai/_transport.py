"""The SDK's HTTP requests, answered without a socket."""

import asyncio
import json
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Generator, Iterator
from contextlib import aclosing, contextmanager
from dataclasses import dataclass
from typing import TypeVar

import httpx2
import openai

from routing_adapters import errors
from routing_client.client import RoutePersistingRoutingChatClient
from routing_client.errors import UnknownRouteError
from routing_client.integrations._shared import refuse_service_history
from routing_client.integrations.openai._completions import Exchange
from routing_client.sync import iterate_blocking, run_blocking
from routing_history.errors import InvalidInputError, RoutingClientError
from routing_history.limits import check_session_id

T = TypeVar("T")

_SSE = {"content-type": "text/event-stream"}
# The first match wins. The codes are OpenAI's, since callers compare them.
_STATUSES: list[tuple[type[RoutingClientError], type[openai.APIStatusError], int, str | None]] = [
    (errors.RateLimitError, openai.RateLimitError, 429, "rate_limit_exceeded"),
    (errors.QuotaExceededError, openai.RateLimitError, 429, "insufficient_quota"),
    (errors.AuthenticationError, openai.AuthenticationError, 401, "invalid_api_key"),
    (errors.ContextOverflowError, openai.BadRequestError, 400, "context_length_exceeded"),
    (errors.BadRequestError, openai.BadRequestError, 400, None),
    (errors.ServiceManagedHistoryError, openai.BadRequestError, 400, "service_managed_history"),
    (InvalidInputError, openai.BadRequestError, 400, None),
    (UnknownRouteError, openai.NotFoundError, 404, "model_not_found"),
    (errors.OverloadedError, openai.InternalServerError, 503, None),
    (RoutingClientError, openai.InternalServerError, 500, None),
]


class Transport(httpx2.BaseTransport, httpx2.AsyncBaseTransport):
    """Failures are raised as the SDK's own, which it passes on with their cause, unretried."""

    def __init__(self, client: RoutePersistingRoutingChatClient, session_id: str) -> None:
        check_session_id(session_id)
        self._client, self._session_id = client, session_id

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        exchange = self._read(request)
        if not exchange.streams:
            return httpx2.Response(200, json=run_blocking(_wait(exchange.completion(), request)))
        events = iterate_blocking(_events(exchange, request))
        return httpx2.Response(200, headers=_SSE, stream=_BlockingEvents(next(events), events))

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        exchange = self._read(request)
        if not exchange.streams:
            return httpx2.Response(200, json=await _wait(exchange.completion(), request))
        events = _events(exchange, request)
        return httpx2.Response(200, headers=_SSE, stream=_AsyncEvents(await anext(events), events))

    def _read(self, request: httpx2.Request) -> Exchange:
        with _translating_errors(request):
            _check_endpoint(request)
            return Exchange(self._client, self._session_id, json.loads(request.content))


@dataclass
class _BlockingEvents(httpx2.SyncByteStream):
    """The first is read ahead, so that `create` itself raises a failure before any output."""

    first: bytes
    rest: Generator[bytes, None, None]

    def __iter__(self) -> Iterator[bytes]:
        yield self.first
        yield from self.rest

    def close(self) -> None:
        self.rest.close()


@dataclass
class _AsyncEvents(httpx2.AsyncByteStream):
    first: bytes
    rest: AsyncGenerator[bytes, None]

    async def __aiter__(self) -> AsyncIterator[bytes]:
        yield self.first
        async for event in self.rest:
            yield event

    async def aclose(self) -> None:
        await self.rest.aclose()


async def _events(exchange: Exchange, request: httpx2.Request) -> AsyncGenerator[bytes, None]:
    async with aclosing(exchange.chunks()) as chunks:
        while chunk := await _wait(anext(chunks, None), request):
            yield f"data: {json.dumps(chunk)}\n\n".encode()
    yield b"data: [DONE]\n\n"


async def _wait(step: Awaitable[T], request: httpx2.Request) -> T:
    """Wait for as long as the SDK would wait for a server's next bytes."""
    with _translating_errors(request):
        async with asyncio.timeout(request.extensions.get("timeout", {}).get("read")):
            return await step


def _check_endpoint(request: httpx2.Request) -> None:
    path = request.url.path.removeprefix("/v1/")
    if (request.method, path) == ("POST", "chat/completions"):
        return
    if path.startswith(("conversations", "threads")):
        api = path.partition("/")[0]
        raise errors.ServiceManagedHistoryError(f"The `{api}` API", "Use `chat.completions`")
    if (request.method, path) == ("POST", "responses"):
        refuse_service_history(json.loads(request.content), "store", "background")
    problem = f"This client serves `chat.completions` alone. For `{path}`, use a plain `OpenAI`."
    raise _status_error(openai.NotFoundError, 404, problem, "unknown_url", request)


@contextmanager
def _translating_errors(request: httpx2.Request) -> Iterator[None]:
    try:
        yield
    except (TimeoutError, errors.ProviderTimeoutError) as error:
        raise openai.APITimeoutError(request) from error
    except (errors.ProviderConnectionError, errors.StreamCutError) as error:
        raise openai.APIConnectionError(message=str(error), request=request) from error
    except RoutingClientError as error:
        _, kind, status, code = next(row for row in _STATUSES if isinstance(error, row[0]))
        translated = _status_error(kind, status, str(error), code, request)
        if (wait := getattr(error, "retry_after", None)) is not None:
            translated.response.headers["retry-after"] = f"{wait:g}"
        raise translated from error


def _status_error(
    kind: type[openai.APIStatusError],
    status: int,
    message: str,
    code: str | None,
    request: httpx2.Request,
) -> openai.APIStatusError:
    family = "server_error" if status >= 500 else "invalid_request_error"
    body = {"message": message, "type": family, "param": None, "code": code}
    response = httpx2.Response(status, json={"error": body}, request=request)
    return kind(message, response=response, body=body)
