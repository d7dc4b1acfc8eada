"""A turn's updates as the response to a request. Hanging up does not stop the turn."""

import logging
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterable
from contextlib import aclosing, suppress
from dataclasses import dataclass

from pydantic_core import to_json
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from routing_adapters.wire import Json
from routing_client.core.response import ChatResponse, ChatUpdate
from routing_client.core.streaming import updates_of
from routing_client.http.errors import RequestRefused
from routing_client.http.replies import HttpReply
from routing_client.web.chat import Chat, reply_id, reply_metadata
from routing_client.web.chunks import ChunkWriter
from routing_client.web.reasons import reason_for
from routing_history.errors import HistoryError, RoutingClientError
from routing_history.messages import Message

logger = logging.getLogger("routing_client.web")

_FINISH_REASONS = {
    "tool_calls": "tool-calls",
    "content_filter": "content-filter",
    "interrupted": "other",
}


@dataclass(kw_only=True)
class ReplyStream(Response):
    turn_id: str
    opened: Awaitable[Chat]
    """The chat once the turn has its record."""
    updates: AsyncIterator[ChatUpdate]
    read_chat: Callable[[], Awaitable[Chat]]
    continues: str | None = None
    """The id of the reply whose start the browser has already."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        reply = HttpReply(receive, send)
        with suppress(ClientDisconnect):
            async with (
                aclosing(self.updates),  # type: ignore[type-var]
                reply.while_connected(),
                aclosing(self._batches()) as batches,
            ):
                await reply.start_stream({"x-vercel-ai-ui-message-stream": "v1"})
                async for chunks in batches:
                    await reply.write(b"".join(b"data: %b\n\n" % to_json(each) for each in chunks))
            await reply.end_stream(b"data: [DONE]\n\n")

    async def _batches(self) -> AsyncGenerator[Iterable[Json], None]:
        writer, route = ChunkWriter({}), None
        try:
            chat = await self.opened
            # The browser may take this chunk to mean that its question is stored.
            yield [{"type": "start", "messageId": self.continues or reply_id(self.turn_id)}]
            turn, writer = chat.turn(self.turn_id), ChunkWriter(chat.verdicts)
            earlier = chat.said_before(turn) if turn else []
            known = [
                *writer.write(updates_of(earlier)),
                *writer.attach(earlier, ()),
                *writer.ask_approval([*chat.waiting, *(chat.verdicts if self.continues else ())]),
                *writer.end_step(),
            ]
            if not self.continues:
                yield known
            async for update in self.updates:
                if update.response:
                    yield await self._finish(writer, earlier, update.response)
                    continue
                if update.route and update.route != route:
                    route = update.route
                    yield [_metadata({"route": route})]
                yield writer.write([update])
        except Exception as error:
            if not isinstance(error, RoutingClientError | RequestRefused):
                logger.error("A turn failed with %s", type(error).__name__)
            yield [*writer.end_text(), *await self._failure(error)]

    async def _finish(
        self, writer: ChunkWriter, earlier: list[Message], reply: ChatResponse
    ) -> list[Json]:
        chat, messages = await self.read_chat(), [*earlier, *reply.messages]
        return [
            *writer.attach(messages, reply.sources),
            *writer.ask_approval(chat.waiting),
            *writer.end_step(),
            {
                "type": "finish",
                "finishReason": _FINISH_REASONS.get(reply.finish_reason, reply.finish_reason),
                "messageMetadata": reply_metadata(messages, chat.turn(self.turn_id)),
            },
        ]

    async def _failure(self, error: Exception) -> list[Json]:
        """The record names the cause where it can, so every reader gets the same reason."""
        if isinstance(error, RequestRefused):
            return [{"type": "error", "errorText": error.failure.message}]
        reason, status = reason_for(type(error).__name__), []
        if not isinstance(error, HistoryError):
            with suppress(RoutingClientError, RequestRefused):
                chat = await self.read_chat()
                if (turn := chat.turn(self.turn_id)) and turn.status == "failed":
                    said = [m for b in chat.bubbles if b.turn is turn for m in b.messages]
                    status = [_metadata(reply_metadata(said, turn))]
                    reason = reason_for(turn.error)
        return [*status, {"type": "error", "errorText": reason}]


def _metadata(metadata: Json) -> Json:
    return {"type": "message-metadata", "messageMetadata": metadata}
