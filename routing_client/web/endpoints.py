"""What each path does, for a user who has been admitted."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from routing_adapters.wire import Json
from routing_adapters.wire.inward import optional, required
from routing_client.client import RoutePersistingRoutingChatClient
from routing_client.core.errors import UnknownRouteError
from routing_client.core.tools import ToolLike
from routing_client.http.bodies import read_json
from routing_client.http.errors import RequestRefused
from routing_client.sessions.transfer import record_of
from routing_client.sessions.turns import read_session
from routing_client.turns.detached import DetachedStream
from routing_client.turns.feeds import POLL_SECONDS
from routing_client.turns.opening import screened
from routing_client.web.chat import SCORE_NAME, Chat
from routing_client.web.reasons import reason_for
from routing_client.web.streaming import ReplyStream
from routing_client.web.submissions import read_submission
from routing_history.errors import (
    HistoryError,
    InvalidInputError,
    SessionConflictError,
    SessionExistsError,
    SessionNotFoundError,
)
from routing_history.limits import check_session_id
from routing_history.messages import Message
from routing_history.sessions import Commit, RouteChange, SessionHead, SessionInfo

logger = logging.getLogger("routing_client.web")

Owner = Mapping[str, str]

_not_found = partial(RequestRefused, 404, "not_found", "There is no such chat.")
_PAGE_SIZE = 30
_TITLE_LENGTH = 80
_USAGE_DAYS = 30
_WAIT_FOR_REFUSAL = 2.0
"""Seconds before the response begins. A turn that is refused by then gets its own status."""


class ChatEndpoints:
    def __init__(self, client: RoutePersistingRoutingChatClient, tools: Sequence[ToolLike]) -> None:
        self._client, self._store, self._tools = client, client._store, tools
        self._openings: set[asyncio.Task[Chat]] = set()  # The loop holds tasks only weakly.

    async def submit(self, request: Request, owner: Owner) -> Response:
        body = await read_json(request)
        chat_id, route = required(body, "id", str), self._route_in(body)
        chat = await self._read(chat_id, owner)
        submission = await read_submission(body, chat, partial(self._screen, chat_id))
        if chat.running and chat.running.id == submission.turn_id:
            return self._join(chat_id, owner, chat, submission.turn_id, submission.continues)
        submission.arguments.update({"route": route, "tools": self._tools, "metadata": owner})
        submission.arguments.update({"turn_id": submission.turn_id, "detach": True})
        updates = self._client.get_streaming_response(
            submission.input, session_id=chat_id, **submission.arguments
        )
        assert isinstance(updates, DetachedStream)
        opened = asyncio.create_task(self._open(chat_id, owner, updates))
        self._openings.add(opened)
        opened.add_done_callback(self._forget)
        await asyncio.wait([opened], timeout=_WAIT_FOR_REFUSAL)
        if opened.done():
            opened.result()
        return ReplyStream(
            turn_id=submission.turn_id,
            opened=asyncio.shield(opened),
            updates=updates,
            read_chat=partial(self._read, chat_id, owner),
            continues=submission.continues,
        )

    async def resume(self, request: Request, owner: Owner) -> Response:
        chat_id = request.path_params["chat"]
        chat = await self._read(chat_id, owner)
        if chat.running is None:
            return Response(status_code=204)
        return self._join(chat_id, owner, chat, chat.running.id)

    async def stop(self, request: Request, owner: Owner) -> Response:
        head = await self._existing(request, owner)
        return JSONResponse({"stopped": await self._client.stop(head.id)})

    async def show(self, request: Request, owner: Owner) -> Response:
        head = await self._existing(request, owner)
        chat = await self._read(head.id, owner)
        return JSONResponse(
            {
                **_summary(head),
                "route": head.route or self._default_route,
                "running": chat.running is not None,
                "messages": chat.ui_messages(),
            }
        )

    async def rename(self, request: Request, owner: Owner) -> Response:
        head = await self._existing(request, owner)
        title = required(await read_json(request), "title", str)
        return JSONResponse(_summary(await self._change(head, title=" ".join(title.split()))))

    async def delete(self, request: Request, owner: Owner) -> Response:
        head = await self._existing(request, owner)
        stopping = asyncio.create_task(self._stop_each_turn(head.id))
        try:
            await self._client.delete_session(head.id, keep_usage=True)
        finally:
            stopping.cancel()
        return Response(status_code=204)

    async def set_route(self, request: Request, owner: Owner) -> Response:
        """This creates the chat if need be, so that a model can be chosen before the first turn."""
        body, chat_id = await read_json(request), request.path_params["chat"]
        if "route" not in body:
            raise InvalidInputError("Give `route`: a route's name, or null for the default.")
        route = self._route_in(body)
        head = await self._head(chat_id, owner) or await self._create(chat_id, owner)
        await self._change(head, route=RouteChange(route, "application"))
        return JSONResponse({"route": route or self._default_route})

    async def score(self, request: Request, owner: Owner) -> Response:
        body = await read_json(request)
        head, turn_id = await self._existing(request, owner), required(body, "turnId", str)
        if "value" not in body:
            raise InvalidInputError("Give `value`: 1 for a good reply, 0 for a bad one, or null.")
        try:
            await self._client.score(head.id, body["value"], name=SCORE_NAME, turn_id=turn_id)
        except SessionNotFoundError:
            raise _not_found() from None
        return JSONResponse({"score": body["value"]})

    async def list_chats(self, request: Request, owner: Owner) -> Response:
        after = request.query_params.get("after") or None
        if after:
            await self._head(after, owner)
        found = await self._client.list_sessions(
            where=owner,
            search=request.query_params.get("q"),
            order="recent",
            limit=_PAGE_SIZE,
            after=after,
        )
        following = found[-1].id if len(found) == _PAGE_SIZE else None
        return JSONResponse({"chats": list(map(_summary, found)), "next": following})

    async def settings(self, request: Request, owner: Owner) -> Response:
        routes = [self._client._routes.get(name) for name in self._client.routes]
        return JSONResponse(
            {
                "user": owner["user"],
                "routes": [{"name": r.name, "model": r.origin.model} for r in routes],
                "defaultRoute": self._default_route,
            }
        )

    async def usage(self, request: Request, owner: Owner) -> Response:
        since = datetime.now(UTC).date() - timedelta(days=_USAGE_DAYS - 1)
        totals = await self._client.get_usage(where=owner, since=since, by_day=True)
        rows = [
            {
                "day": str(total.day),
                "route": total.route or total.model,
                "calls": total.calls,
                "inputTokens": total.usage.input_tokens,
                "outputTokens": total.usage.output_tokens,
                "cost": total.usage.cost,
            }
            for total in totals
        ]
        return JSONResponse({"days": _USAGE_DAYS, "usage": rows})

    @property
    def _default_route(self) -> str | None:
        """None if a router chooses."""
        return None if self._client._router else self._client.default_route

    def _join(
        self, chat_id: str, owner: Owner, chat: Chat, turn_id: str, continues: str | None = None
    ) -> ReplyStream:
        opened = asyncio.Future[Chat]()
        opened.set_result(chat)
        return ReplyStream(
            turn_id=turn_id,
            opened=opened,
            updates=self._client.follow(chat_id, turn_id),
            read_chat=partial(self._read, chat_id, owner),
            continues=continues,
        )

    async def _open(self, chat_id: str, owner: Owner, updates: DetachedStream[Any]) -> Chat:
        """Wait for the turn's record. A new chat is named by its question, as the hooks left it."""
        try:
            await updates.opened()
        except (InvalidInputError, SessionConflictError) as error:
            await self._head(chat_id, owner)  # Another user may have taken this id meanwhile.
            raise _refusal_for(error) from None
        head, chat = await self._head(chat_id, owner), await self._read(chat_id, owner)
        asked = next((turn.input for turn in chat.turns if turn.input), None)
        if head and not head.title and asked:
            files = (part.filename for part in asked[0].parts if part.type == "media")
            title = " ".join(asked[0].text.replace("\0", "").split()) or next(files, None) or ""
            with suppress(HistoryError, RequestRefused):
                await self._change(head, title=title[:_TITLE_LENGTH])
        return chat

    async def _stop_each_turn(self, chat_id: str) -> None:
        """A deletion waits for the running turn, and for any that are queued ahead of it."""
        while True:
            with suppress(HistoryError):  # The deletion reports a store that has failed.
                await self._client.stop(chat_id)
            await asyncio.sleep(POLL_SECONDS)

    async def _screen(self, chat_id: str, question: Message) -> Message:
        session = await self._store.load(chat_id)
        try:
            passed = await screened(self._client._setup, chat_id, session, [question])
        except InvalidInputError as error:
            raise _refusal_for(error) from None
        return next((message for message in passed if message.role == "user"), question)

    def _route_in(self, body: Json) -> str | None:
        route = optional(body, "route", str)
        if not (route is None or route in self._client.routes):
            raise RequestRefused(400, "unknown_route", reason_for(UnknownRouteError.__name__))
        return route

    def _forget(self, opened: asyncio.Task[Chat]) -> None:
        self._openings.discard(opened)
        if not opened.cancelled():
            opened.exception()  # The browser may have left, and the turn has logged its failure.

    async def _create(self, chat_id: str, owner: Owner) -> SessionHead:
        try:
            return await self._store.write_record(
                record_of(chat_id, ()).model_copy(update={"metadata": dict(owner)})
            )
        except SessionExistsError:
            return await self._head(chat_id, owner) or await self._create(chat_id, owner)

    async def _change(self, head: SessionHead, **changes: Any) -> SessionHead:
        """Change this very chat. One that was deleted meanwhile must not come back."""
        commit = Commit(session_id=head.id, expected=head.version, keep_if_late=True, **changes)
        try:
            return await self._store.commit(commit)
        except SessionConflictError:
            raise _not_found() from None

    async def _existing(self, request: Request, owner: Owner) -> SessionHead:
        if (head := await self._head(request.path_params["chat"], owner)) is None:
            raise _not_found()
        return head

    async def _head(self, chat_id: str, owner: Owner) -> SessionHead | None:
        check_session_id(chat_id)
        head = await self._store.load_head(chat_id)
        if head and not owner.items() <= head.metadata.items():
            raise _not_found()
        return head

    async def _read(self, chat_id: str, owner: Owner) -> Chat:
        """The chat, which is empty if it has not begun."""
        if await self._head(chat_id, owner) is None:
            return Chat(None)
        session = await read_session(self._store, chat_id)
        if session and not owner.items() <= session.metadata.items():
            raise _not_found()
        return Chat(session)


def _refusal_for(error: Exception) -> RequestRefused:
    """The library and the hooks refuse in a developer's words. Mostly, another tab came first."""
    logger.warning("A turn was refused with %s", type(error).__name__)
    sentence = "This could not be sent. Reload the chat, which may have changed, and try again."
    return RequestRefused(409, "refused", sentence)


def _summary(session: SessionHead | SessionInfo) -> dict[str, Any]:
    return {"id": session.id, "title": session.title, "updatedAt": session.updated_at.isoformat()}
