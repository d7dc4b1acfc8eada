"""The SDK's HTTP requests, answered without a socket."""

import json
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Generator, Iterator
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import httpx2
import openai

from routing_adapters import errors
from routing_adapters.wire.chat.inbound import read_request
from routing_client.client import RoutePersistingRoutingChatClient
from routing_client.core.blocking import iterate_blocking, run_blocking
from routing_client.integrations._errors import raised_as
from routing_client.integrations._exchange import Exchange
from routing_client.integrations._recall import Scope
from routing_client.integrations._shared import refuse_service_history
from routing_client.integrations._timeout import within
from routing_client.integrations.openai._errors import sdk_error, status_error
from routing_history.limits import check_session_id

T = TypeVar("T")

_SSE = {"content-type": "text/event-stream"}


class Transport(httpx2.BaseTransport, httpx2.AsyncBaseTransport):
    """Failures are raised as the SDK's own, which it passes on with their cause, unretried."""

    def __init__(self, client: RoutePersistingRoutingChatClient, session_id: str) -> None:
        check_session_id(session_id)
        self._client, self._session_id = client, session_id

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        exchange = self._read(request)
        if not exchange.request.stream:
            return httpx2.Response(200, json=run_blocking(_wait(exchange.whole(), request)))
        events = iterate_blocking(_events(exchange, request))
        return httpx2.Response(200, headers=_SSE, stream=_BlockingEvents(next(events), events))

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        exchange = self._read(request)
        if not exchange.request.stream:
            return httpx2.Response(200, json=await _wait(exchange.whole(), request))
        events = _events(exchange, request)
        return httpx2.Response(200, headers=_SSE, stream=_AsyncEvents(await anext(events), events))

    def _read(self, request: httpx2.Request) -> Exchange:
        with raised_as(partial(sdk_error, request)):
            _check_endpoint(request)
            inbound = read_request(json.loads(request.content), with_envelope=True)
            return Exchange(self._client, inbound, Scope(self._session_id))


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
    async with aclosing(exchange.events()) as chunks:
        while chunk := await _wait(anext(chunks, None), request):
            yield chunk


async def _wait(step: Awaitable[T], request: httpx2.Request) -> T:
    """Wait for as long as the SDK would wait for a server's next bytes."""
    with raised_as(partial(sdk_error, request)):
        return await within(request.extensions.get("timeout", {}).get("read"), step)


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
    raise status_error(openai.NotFoundError, 404, "unknown_url", problem, request)
