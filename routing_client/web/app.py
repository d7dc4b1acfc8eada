"""The ASGI application: its paths, and who may use them."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from typing import Any
from uuid import UUID

from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from routing_adapters.threads import call_function
from routing_client.client import RoutePersistingRoutingChatClient
from routing_client.core.tools import Toolbox, ToolLike
from routing_client.http.errors import MESSAGE_LENGTH, RequestRefused
from routing_client.http.origins import is_cross_origin, why_not_local
from routing_client.web import page
from routing_client.web.endpoints import ChatEndpoints, Owner
from routing_client.web.reasons import reason_for
from routing_history.adapting import require_extended
from routing_history.errors import ConfigurationError, HistoryError, InvalidInputError

logger = logging.getLogger("routing_client.web")

UserFunction = Callable[[Request], str | Awaitable[str | None] | None]
Endpoint = Callable[[Request, Owner], Awaitable[Response]]

LOCAL_USER = "local"
_HEADERS = {
    "content-security-policy": page.POLICY,
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-cache",
}


def create_app(
    client: RoutePersistingRoutingChatClient,
    *,
    user: UserFunction | None = None,
    tools: Iterable[ToolLike] = (),
) -> Starlette:
    """An ASGI application with a chat page and its endpoints. It closes the client on shutdown.

    Args:
        client: Its routes are the models to choose from, and its store keeps the chats.
        user: Blocking or async. It gives the id of the user who made a request, or None for 401.
            It may also raise Starlette's `HTTPException`, to ask for a password or to redirect.
            Without it there is one user, and only programs on this machine are served.
        tools: Functions and `Tool`s that the model may call.

    Raises:
        ConfigurationError: `user` is no function, a tool has none, or the store cannot keep
            a session's metadata.
    """
    require_extended(client._store, "The web chat")
    if not (user is None or callable(user)):
        raise ConfigurationError("`user` must be a function from a request to a user's id.")
    toolbox = Toolbox(tools)
    if declared := toolbox.declarations.keys() - toolbox.functions.keys():
        raise ConfigurationError(
            f"Tool {min(declared)!r} has no function, and a browser cannot be trusted with a "
            "tool's result. Give a function or a `Tool`."
        )
    chats = ChatEndpoints(client, list(toolbox.functions.values()))
    paths: list[tuple[str, str, Endpoint]] = [
        ("GET", "/", page.show_page),
        ("POST", "/api/chat", chats.submit),
        # An id may hold a slash, so the longer paths come first.
        ("GET", "/api/chat/{chat:path}/stream", chats.resume),
        ("POST", "/api/chat/{chat:path}/stop", chats.stop),
        ("PUT", "/api/chat/{chat:path}/route", chats.set_route),
        ("PUT", "/api/chat/{chat:path}/score", chats.score),
        ("GET", "/api/chat/{chat:path}", chats.show),
        ("PATCH", "/api/chat/{chat:path}", chats.rename),
        ("DELETE", "/api/chat/{chat:path}", chats.delete),
        ("GET", "/api/chats", chats.list_chats),
        ("GET", "/api/settings", chats.settings),
        ("GET", "/api/usage", chats.usage),
        ("POST", "/api/markdown", page.render_markdown),
    ]

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        async with client:
            yield

    routes = [Route(path, _guarded(run, user), methods=[method]) for method, path, run in paths]
    return Starlette(
        routes=[*routes, Mount("/static", StaticFiles(directory=page.FILES))],
        middleware=[Middleware(_with_headers)],
        lifespan=lifespan,
    )


def _guarded(endpoint: Endpoint, user: UserFunction | None) -> Callable[[Request], Any]:
    """`useChat` shows the body of an error as it is, so that is one plain sentence."""

    async def handle(request: Request) -> Response:
        try:
            return await endpoint(request, {"user": await _admit(request, user)})
        except RequestRefused as error:
            return PlainTextResponse(error.failure.message, error.failure.status)
        except InvalidInputError as error:
            return PlainTextResponse(str(error)[:MESSAGE_LENGTH].encode(errors="replace"), 400)
        except (HTTPException, ClientDisconnect):
            raise
        except Exception as error:
            # Its message could quote a conversation.
            logger.error("%s failed with %s", endpoint.__name__, type(error).__name__)
            status = 503 if isinstance(error, HistoryError) else 500
            return PlainTextResponse(reason_for(type(error).__name__), status)

    return handle


async def _admit(request: Request, user: UserFunction | None) -> str:
    if user is None:
        if problem := why_not_local(request):
            raise RequestRefused(403, "not_local", f"{problem} To serve it, give the chat `user`.")
        return LOCAL_USER
    # A proxy may have changed `Host`, but no page can forge the browser's own header.
    if is_cross_origin(request) and request.headers.get("sec-fetch-site") != "same-origin":
        raise RequestRefused(403, "foreign_origin", "This request comes from another site.")
    try:
        found = await call_function(user, request)
    except InvalidInputError as error:  # Its message is not for the browser.
        raise ConfigurationError("`user` has failed.") from error
    if found is None or found == "":
        raise RequestRefused(401, "unauthorized", "Sign in to use this chat.")
    if isinstance(found, bool) or not isinstance(found, str | int | UUID):
        raise ConfigurationError(f"`user` gave a {type(found).__name__}. It must give an id.")
    return str(found)


def _with_headers(app: ASGIApp) -> ASGIApp:
    async def call(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await app(scope, receive, send_with_headers)

    return call
