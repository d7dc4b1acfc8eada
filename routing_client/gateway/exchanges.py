"""The gateway's exchanges, which differ in who holds the conversation."""

from collections.abc import Awaitable, Sequence
from typing import Any

from routing_adapters.handoff.tokens import estimate_messages, estimate_text
from routing_adapters.wire import Json
from routing_adapters.wire.inward import InboundRequest
from routing_client.client import RoutePersistingRoutingChatClient
from routing_client.core.response import ChatResponse
from routing_client.core.streaming import ResponseStream
from routing_client.gateway.requests import restricted
from routing_client.transcripts.exchange import Exchange
from routing_client.transcripts.scope import Scope
from routing_history.messages import Message
from routing_history.sessions import Commit

_MOST_REPORTED = 50


class TranscriptExchange(Exchange):
    """The caller holds the conversation, and sends all of it."""

    def __init__(
        self,
        client: RoutePersistingRoutingChatClient,
        request: InboundRequest,
        scope: Scope,
        **arguments: Any,
    ) -> None:
        request, self._unknown_settings = restricted(request)
        self._owner = dict([scope.owner]) if scope.owner else {}
        super().__init__(client, request, scope, metadata=self._owner or None, **arguments)

    def left_out(self) -> list[str]:
        """The request's settings that were not sent, and its server tools that the route lacks."""
        lacking = list(dict.fromkeys(self.request.server_tools))
        if lacking and self.route is not None:
            options = getattr(self._client.routes.get(self.route), "options", None)
            own = (getattr(options, "extra_body", None) or {}).get("tools") or ()
            offered = {_family(str(tool.get("type"))) for tool in own}
            lacking = [kind for kind in lacking if _family(kind) not in offered]
        return [name[:64] for name in (*lacking, *self._unknown_settings)][:_MOST_REPORTED]

    def estimate_tokens(self) -> int:
        request = self.request
        messages = [message for item in request.items for message in request.read_item(item)]
        fixed = [self._client._instructions or "", request.instructions or "", *request.tools]
        return estimate_messages(messages) + estimate_text("".join(map(str, fixed)))

    async def _open_session(self) -> str | None:
        """A new session is made with its owner before the call, so that an erasure can find it."""
        incarnation, session_id = await super()._open_session(), self._scope.session_id
        if incarnation is None and session_id is not None:
            commit = Commit(session_id=session_id, metadata=self._owner)
            return (await self._client._store.commit(commit)).version.incarnation
        return incarnation

    def _metadata(self, reply: ChatResponse) -> Json:
        return super()._metadata(reply) | {"left_out": self.left_out()}


class ConversationExchange(TranscriptExchange):
    """The session's log holds the conversation, and the caller sends only what is new."""

    def _call(self, messages: Sequence[Message]) -> Awaitable[ChatResponse]:
        return self._client.get_response(messages, **self._turn_arguments)

    def _stream(self, messages: Sequence[Message]) -> ResponseStream:
        return self._client.get_streaming_response(messages, **self._turn_arguments)

    @property
    def _turn_arguments(self) -> dict[str, Any]:
        return self._arguments | {"instructions": self.request.instructions}

    async def _read_input(self) -> Sequence[Message]:
        return [message for item in self.request.items for message in self.request.read_item(item)]


def _family(kind: str) -> str:
    """Providers add a date or `_preview` to the same tool's type."""
    return kind.rstrip("0123456789_").removesuffix("_preview")
