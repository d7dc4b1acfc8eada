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
from routing_client.core.errors import TurnFailedError
from routing_client.core.response import ChatResponse, ChatUpdate
from routing_client.core.streaming import updates_of
from routing_client.http.replies import HttpReply
from routing_client.web.chat import Chat, reply_id, reply_metadata
from routing_client.web.chunks import ChunkWriter
from routing_client.web.reasons import reason_for
from routing_history.errors import RoutingClientError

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
        writer, route = ChunkWriter(), None
        try:
            chat = await self.opened
            # The browser may take this chunk to mean that its question is stored.
            yield [{"type": "start", "messageId": self.continues or reply_id(self.turn_id)}]
            turn = chat.turn(self.turn_id)
            earlier = chat.said_before(turn) if turn else []
            known = [*writer.write(updates_of(earlier)), *writer.end_step()]
            if not self.continues:
                yield known
            async for update in self.updates:
                if update.route != route and not update.response:
                    route = update.route
                    yield [{"type": "message-metadata", "messageMetadata": {"route": route}}]
                yield (
                    await self._ending(writer, update.response)
                    if update.response
                    else writer.write([update])
                )
        except Exception as error:
            if not isinstance(error, RoutingClientError):
                logger.error("A turn failed with %s", type(error).__name__)
            yield [*writer.end_text(), {"type": "error", "errorText": await self._reason(error)}]

    async def _ending(self, writer: ChunkWriter, reply: ChatResponse) -> list[Json]:
        chat = await self.read_chat()
        return [
            *writer.finish(reply.messages, chat.waiting, reply.sources),
            {
                "type": "finish",
                "finishReason": _FINISH_REASONS.get(reply.finish_reason, reply.finish_reason),
                "messageMetadata": reply_metadata(reply.messages, chat.turn(self.turn_id)),
            },
        ]

    async def _reason(self, error: Exception) -> str:
        """Somebody who follows a turn gets the class of its error only from its record."""
        if isinstance(error, TurnFailedError):
            with suppress(RoutingClientError):
                turn = (await self.read_chat()).turn(self.turn_id)
                return reason_for(turn.error if turn else None)
        return reason_for(type(error).__name__)
