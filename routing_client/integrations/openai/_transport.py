"""The SDK's HTTP requests, answered without a socket."""

import json
from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterator
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial

import httpx2
import openai

from routing_adapters import errors
from routing_adapters.wire import Json
from routing_adapters.wire.chat.inbound import read_request
from routing_client.client import RoutePersistingRoutingChatClient
from routing_client.core.blocking import iterate_blocking, run_blocking
from routing_client.integrations._errors import raised_as
from routing_client.integrations._timeout import read_timeout, within
from routing_client.integrations.openai._errors import sdk_error, status_error
from routing_client.transcripts.exchange import Exchange
from routing_client.transcripts.scope import Scope
from routing_client.transcripts.settings import refuse_service_history
from routing_history.errors import InvalidInputError
from routing_history.limits import check_session_id

_SSE = {"content-type": "text/event-stream"}


class Transport(httpx2.BaseTransport, httpx2.AsyncBaseTransport):
    """Failures are raised as the SDK's own, which it passes on with their cause, unretried."""

    def __init__(self, client: RoutePersistingRoutingChatClient, session_id: str) -> None:
        check_session_id(session_id)
        self._client, self._session_id = client, session_id

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        exchange = self._read(request)
        if not exchange.request.stream:
            return httpx2.Response(200, json=run_blocking(_whole(exchange, request)))
        events = iterate_blocking(_events(exchange, request))
        return httpx2.Response(200, headers=_SSE, stream=_BlockingEvents(next(events), events))

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        exchange = self._read(request)
        if not exchange.request.stream:
            return httpx2.Response(200, json=await _whole(exchange, request))
        events = _events(exchange, request)
        return httpx2.Response(200, headers=_SSE, stream=_AsyncEvents(await anext(events), events))

    def _read(self, request: httpx2.Request) -> Exchange:
        with raised_as(partial(sdk_error, request)):
            _check_endpoint(request)
            inbound = read_request(json.loads(request.content), with_envelope=True)
            if inbound.server_tools:
                raise InvalidInputError(
                    f"The tool {inbound.server_tools[0]!r} is a provider's own. Put it in the "
                    "route's `extra_body`."
                )
            timeout = None if inbound.stream else _timeout_of(request)
            return Exchange(self._client, inbound, Scope(self._session_id), timeout=timeout)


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


async def _whole(exchange: Exchange, request: httpx2.Request) -> Json:
    with raised_as(partial(sdk_error, request)):
        return await exchange.whole()


async def _events(exchange: Exchange, request: httpx2.Request) -> AsyncGenerator[bytes, None]:
    with raised_as(partial(sdk_error, request)):
        timeout = _timeout_of(request)
        async with aclosing(exchange.events()) as chunks:
            while chunk := await within(timeout, anext(chunks, None)):
                yield chunk


def _timeout_of(request: httpx2.Request) -> float | None:
    """How long the SDK would wait for a server's next bytes."""
    return read_timeout(request.extensions.get("timeout", {}).get("read"))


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
