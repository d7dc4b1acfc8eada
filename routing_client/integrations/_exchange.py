"""A request in a provider's format, answered by the client in the same format."""

from collections.abc import AsyncGenerator, Awaitable, Hashable, Sequence
from typing import Any

from routing_adapters.wire import Json
from routing_adapters.wire.inward import Answer, InboundRequest
from routing_client.client import RoutePersistingRoutingChatClient
from routing_client.core.response import ChatResponse
from routing_client.core.streaming import ResponseStream
from routing_client.integrations._envelopes import shown_message
from routing_client.integrations._recall import Recall, Scope
from routing_client.integrations._shared import (
    AUTO,
    read_options,
    read_route,
    route_metadata,
    stands_in_for_json,
)
from routing_client.integrations._transcripts import fingerprints_of, put_back, take
from routing_client.turns.spec import CheckedMessages, read_messages
from routing_history.messages import Message


class Exchange:
    """A checked request, and its answer either whole or as a stream.

    `arguments` are for `dispatch`, over those that the request gives.
    """

    def __init__(
        self,
        client: RoutePersistingRoutingChatClient,
        request: InboundRequest,
        scope: Scope,
        **arguments: Any,
    ) -> None:
        self.request, self._client, self._scope = request, client, scope
        self.route: str | None = None
        """Who is answering, once that is known."""
        self._recall: Recall | None = None
        self._arguments: dict[str, Any] = {
            "session_id": scope.session_id,
            "route": read_route(client, request.model),
            "tools": request.tools,
            "options": read_options(request.settings),
            "output_type": request.output_schema,
            **arguments,
        }

    @property
    def session_id(self) -> str | None:
        """The session that is billed."""
        session_id: str | None = self._arguments["session_id"]
        return session_id

    async def whole(self) -> Json:
        reply = await self._call(await self._read_input())
        self.route = reply.route
        body = self.request.writer.whole(self._answer(reply))
        await self._keep(reply)
        return body

    async def events(self) -> AsyncGenerator[bytes, None]:
        writer = self.request.writer
        async with self._stream(await self._read_input()) as stream:
            async for update in stream:
                self.route = route = update.route
                refusal = self._is_refusal(route, update.text)
                events = writer.delta(
                    route or AUTO, update.text, update.reasoning, is_refusal=refusal
                )
                if update.response:
                    events += writer.finish(self._answer(update.response))
                    await self._keep(update.response)
                if events:
                    yield writer.encode(events, last=update.response is not None)

    def _call(self, messages: Sequence[Message]) -> Awaitable[ChatResponse]:
        return self._client.dispatch(self._instructed(messages), **self._arguments)

    def _stream(self, messages: Sequence[Message]) -> ResponseStream:
        return self._client.dispatch_streaming(self._instructed(messages), **self._arguments)

    def _instructed(self, messages: Sequence[Message]) -> Sequence[Message]:
        """The instructions are a message in every format, so that hooks see them."""
        if not self.request.instructions:
            return messages
        return CheckedMessages(
            [*read_messages(Message.system(self.request.instructions)), *messages]
        )

    async def _read_input(self) -> Sequence[Message]:
        items, read_item = self.request.items, self.request.read_item
        fingerprints = fingerprints_of(items)
        # Conversations that have no session are told apart by how they open.
        opening = None if self._scope.session_id else hash(tuple(fingerprints[:2]))
        key: Hashable = (read_item, self._scope, opening, self._arguments.get("side_call"))
        transcript = take(self._client, key)
        sent = transcript.read(items, fingerprints, read_item)
        earlier: Recall = transcript.recall or Recall(self._client._history, self._scope)
        transcript.recall = self._recall = await earlier.of(sent)
        put_back(self._client, key, transcript)
        return self._recall.messages

    async def _keep(self, reply: ChatResponse) -> None:
        """Runs before the caller has the end of the answer, since its next call may need this."""
        if self._recall is not None:
            await self._recall.keep(reply.messages[-1], shown_message(reply))

    def _answer(self, reply: ChatResponse) -> Answer:
        return Answer(
            message=shown_message(reply),
            finish_reason=reply.finish_reason,
            usage=reply.usage,
            model=reply.route or AUTO,
            is_refusal=self._is_refusal(reply.route, reply.text) and not reply.tool_calls,
            extra_fields={"routing": self._metadata(reply)},
        )

    def _metadata(self, reply: ChatResponse) -> Json:
        return route_metadata(reply)

    def _is_refusal(self, route: str | None, text: str) -> bool:
        return self.request.output_schema is not None and stands_in_for_json(route, text)
