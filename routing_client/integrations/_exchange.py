"""A request in a provider's format, answered by the client in the same format."""

from collections.abc import AsyncGenerator
from typing import Any

from routing_adapters.wire import Json
from routing_adapters.wire.inward import Answer, InboundRequest
from routing_client.client import RoutePersistingRoutingChatClient
from routing_client.core.response import ChatResponse
from routing_client.integrations._envelopes import shown_message
from routing_client.integrations._shared import (
    AUTO,
    read_options,
    read_route,
    route_metadata,
    stands_in_for_json,
)
from routing_client.integrations._transcripts import RecalledTranscript


class Exchange:
    """A checked request, and its answer either whole or as a stream."""

    def __init__(
        self, client: RoutePersistingRoutingChatClient, session_id: str, request: InboundRequest
    ) -> None:
        self.request, self._client = request, client
        self._transcript = RecalledTranscript(client, session_id, request.items)
        self._arguments: dict[str, Any] = {
            "session_id": session_id,
            "route": read_route(client, str(request.model)),
            "tools": request.tools,
            "options": read_options(request.settings),
            "output_type": request.output_schema,
        }

    async def whole(self) -> Json:
        reply = await self._client.dispatch(self._transcript.messages, **self._arguments)
        return self.request.writer.whole(self._answer(reply))

    async def events(self) -> AsyncGenerator[bytes, None]:
        writer = self.request.writer
        stream = self._client.dispatch_streaming(self._transcript.messages, **self._arguments)
        async with stream:
            async for update in stream:
                refusal = self._is_refusal(update.route, update.text)
                model = update.route or AUTO
                events = writer.delta(model, update.text, update.reasoning, is_refusal=refusal)
                if update.response:
                    events += writer.finish(self._answer(update.response))
                if events:
                    yield writer.encode(events, last=update.response is not None)

    def _answer(self, reply: ChatResponse) -> Answer:
        self._transcript.remember(reply)
        return Answer(
            message=shown_message(reply),
            finish_reason=reply.finish_reason,
            usage=reply.usage,
            model=reply.route or AUTO,
            is_refusal=self._is_refusal(reply.route, reply.text),
            extra_fields={"routing": route_metadata(reply)},
        )

    def _is_refusal(self, route: str | None, text: str) -> bool:
        return self.request.output_schema is not None and stands_in_for_json(route, text)
