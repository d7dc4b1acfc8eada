"""The ASGI application: its paths, and what every request goes through."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass

from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from routing_adapters.wire.anthropic.answers import write_failure
from routing_client.client import RoutePersistingRoutingChatClient
from routing_client.gateway.access import Access
from routing_client.gateway.endpoints import Endpoints, GatewayCall
from routing_client.gateway.errors import error_reply
from routing_client.http.errors import RequestRefused
from routing_client.http.replies import HttpReply
from routing_history.adapting import require_extended
from routing_history.errors import HistoryError
from routing_history.provider import Store

logger = logging.getLogger("routing_client.gateway")

Handler = Callable[[GatewayCall], Awaitable[None]]

_SWEEP_SECONDS = 3600


def create_app(
    client: RoutePersistingRoutingChatClient,
    *,
    keys: Mapping[str, str] | None = None,
    aliases: Mapping[str, str] | None = None,
) -> Starlette:
    """An ASGI application that answers with the client's routes, and closes it on shutdown.

    Args:
        client: Its routers, responders, pools, budgets, hooks and fallbacks all apply.
        keys: Secrets by name. Each has its own sessions, whose metadata is `{"key": name}`.
            With None, only programs on this machine are served.
        aliases: A route or "auto" for each model's name or pattern that clients send, such as
            `{"claude-haiku-*": "fast"}`. The first match wins.

    Raises:
        ConfigurationError: A key's name or secret is invalid, two keys share a secret, the store
            cannot keep a session's metadata, a route is named "auto", or an alias leads nowhere.
    """
    access, endpoints = Access(keys), Endpoints(client, aliases or {})
    if keys:
        require_extended(client._store, "A gateway with keys")
    api: dict[str, dict[str, Handler]] = {
        "/v1/chat/completions": {"POST": endpoints.chat},
        "/v1/responses": {"POST": endpoints.responses},
        "/v1/messages": {"POST": endpoints.messages},
        "/v1/messages/count_tokens": {"POST": endpoints.count_tokens},
        "/v1/responses/{response}": {"GET": endpoints.stored_response},
        "/v1/conversations": {"POST": endpoints.new_conversation},
        "/v1/models": {"GET": endpoints.models},
        "/v1/models/{model:path}": {"GET": endpoints.models},
    }
    paths: dict[str, Mapping[str, Handler]] = {
        **api,
        **{"/s/{session:path}" + path: handlers for path, handlers in api.items()},
        "/sessions/{session:path}/route": dict.fromkeys(("GET", "PUT", "DELETE"), endpoints.route),
        "/sessions/{session:path}/score": {"POST": endpoints.score},
        "/health": dict.fromkeys(("GET", "HEAD"), endpoints.health),
        "/{unknown:path}": {},
    }

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        async with client:
            await endpoints.readiness.wait()
            sweeper = asyncio.create_task(_remove_expired(client._store))
            try:
                yield
            finally:
                sweeper.cancel()
                await asyncio.wait([sweeper])

    routes = [Route(path, _Path(path, handlers, access)) for path, handlers in paths.items()]
    return Starlette(routes=routes, lifespan=lifespan)


async def _remove_expired(history: Store) -> None:
    """Writes remove expired text as they go, but an idle gateway makes none."""
    while True:
        try:
            await history.put_values({}, ttl=0)
        except HistoryError as error:
            logger.warning("Expired responses could not be removed: %s", error)
        await asyncio.sleep(_SWEEP_SECONDS)


@dataclass(frozen=True)
class _Path:
    """Admits a request, runs its handler, and answers any error in the caller's dialect."""

    template: str
    handlers: Mapping[str, Handler]
    access: Access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, call = (
            time.monotonic(),
            GatewayCall(Request(scope, receive), HttpReply(receive, send)),
        )
        outcome = ""
        try:
            call.caller = self.access.admit(call.http, needs_key=self.template != "/health")
            await self._handler(scope["method"])(call)
        except ClientDisconnect:
            outcome = " disconnected"
        except Exception as error:
            outcome = f" {type(error).__name__}"
            await self._fail(call, error)
        except asyncio.CancelledError:  # The server's time to shut down has run out.
            stopping = RequestRefused(503, "server_is_stopping", "The gateway is stopping. Retry.")
            await self._fail(call, stopping)
            raise
        # The path's template, since a caller may put anything in the path itself.
        logger.info(
            "%s %s %s%s key=%s route=%s %.0f ms",
            scope["method"],
            self.template,
            call.reply.status or "-",
            outcome,
            call.caller.key or "-",
            (call.exchange and call.exchange.route) or "-",
            (time.monotonic() - started) * 1000,
        )

    def _handler(self, method: str) -> Handler:
        if method in self.handlers:
            return self.handlers[method]
        if self.handlers:
            raise RequestRefused(405, "method_not_allowed", f"Use {' or '.join(self.handlers)}.")
        raise RequestRefused(
            404,
            "unknown_url",
            "There is no such path. The gateway serves /v1/chat/completions, /v1/responses and "
            "/v1/messages. OpenAI's clients need a base URL that ends in /v1, and Anthropic's one "
            "that does not.",
        )

    async def _fail(self, call: GatewayCall, error: Exception) -> None:
        told = error_reply(error, call.agent)
        if call.reply.status is not None:
            if call.exchange is not None and call.exchange.request.stream:
                writer = call.exchange.request.writer
                await call.reply.end_stream(writer.encode(writer.fail(told.failure)))
        elif "/v1/messages" in self.template or "anthropic-version" in call.headers:
            status, body = write_failure(told.failure)
            await call.reply.json(body, status, told.headers)
        else:
            body = {"error": told.failure.openai_body()}
            await call.reply.json(body, told.failure.status, told.headers)
