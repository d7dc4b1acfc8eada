"""A support chat with lists, search, stop, regenerate, approvals and usage. See README.md."""

import json
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from routing_client import RoutePersistingRoutingChatClient, RoutingClientError, Tool

HERE = Path(__file__).parent
client = RoutePersistingRoutingChatClient.from_config(HERE / "routing.toml")


def refund(order: int) -> str:
    """Refund an order in full."""
    return f"Order {order} is refunded."


TOOLS = [Tool(refund, needs_approval=True)]


def owner(request: Request) -> dict[str, str]:
    """A real service takes the user from its sign-in, and never from a header."""
    if not (user := request.headers.get("x-user")):
        raise HTTPException(401)
    return {"user": user}


async def own_chat(request: Request) -> str:
    session = await client.get_session(request.path_params["chat"])
    if session is None or session.metadata != owner(request):
        raise HTTPException(404)
    return session.id


async def page(request: Request) -> Response:
    return FileResponse(HERE / "index.html")


async def list_chats(request: Request) -> Response:
    query = request.query_params
    sessions = await client.list_sessions(
        where=owner(request),
        search=query.get("q"),
        order="recent",
        limit=20,
        after=query.get("after"),
    )
    return JSONResponse([{"id": session.id, "title": session.title} for session in sessions])


async def new_chat(request: Request) -> Response:
    title = str((await request.json())["title"])[:60]
    session = await client.update_session(
        secrets.token_hex(8), title=title, metadata=owner(request)
    )
    return JSONResponse({"id": session.id})


async def show_chat(request: Request) -> Response:
    chat = await own_chat(request)
    messages = [
        {
            "role": entry.message.role,
            "text": entry.message.text,
            "stopped": entry.message.interrupted,
            "at": entry.created_at.isoformat(),
        }
        for entry in await client.get_log(chat)
        if entry.message.text
    ]
    pending = [
        {"id": c.id, "name": c.name, **c.arguments} for c in await client.pending_calls(chat)
    ]
    return JSONResponse({"messages": messages, "pending": pending})


async def turn(request: Request) -> Response:
    """A message, a regeneration or a verdict. Hanging up stops it, and keeps what was said."""
    chat, body = await own_chat(request), await request.json()
    updates = client.get_streaming_response(
        body.get("text"),
        session_id=chat,
        regenerate=body.get("regenerate", False),
        approvals=body.get("approvals"),
        tools=TOOLS,
        keep_partial=True,
    )

    async def lines() -> AsyncIterator[str]:
        try:
            async with updates:
                async for update in updates:
                    yield json.dumps({"text": update.text}) + "\n"
        except RoutingClientError as error:
            yield json.dumps({"error": str(error)}) + "\n"

    return StreamingResponse(lines(), media_type="application/x-ndjson")


async def usage(request: Request) -> Response:
    totals = await client.get_usage(where=owner(request), by_day=True)
    return JSONResponse(
        [
            {"day": str(t.day), "route": t.route, "calls": t.calls, "tokens": t.usage.total_tokens}
            for t in totals
        ]
    )


async def refused(request: Request, error: Exception) -> Response:
    return JSONResponse({"error": str(error)}, 400)


@asynccontextmanager
async def lifespan(app: Any) -> AsyncIterator[None]:
    async with client:
        yield


app = Starlette(
    routes=[
        Route("/", page),
        Route("/chats", list_chats),
        Route("/chats", new_chat, methods=["POST"]),
        Route("/chats/{chat}", show_chat),
        Route("/chats/{chat}", turn, methods=["POST"]),
        Route("/usage", usage),
    ],
    exception_handlers={RoutingClientError: refused},
    lifespan=lifespan,
)

if __name__ == "__main__":
    uvicorn.run(app, host="127.0.0.1", port=8000)
