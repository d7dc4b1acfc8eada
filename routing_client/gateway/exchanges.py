"""The gateway's exchanges, which differ in who holds the conversation."""

from collections.abc import Awaitable, Sequence
from typing import Any

from routing_adapters.handoff.media import media_in
from routing_adapters.handoff.tokens import estimate_messages, estimate_text
from routing_adapters.wire import Json
from routing_adapters.wire.answers import Answer
from routing_adapters.wire.inward import InboundRequest
from routing_client.client import RoutePersistingRoutingChatClient
from routing_client.core.response import ChatResponse
from routing_client.core.streaming import ResponseStream
from routing_client.gateway.agents import Agent
from routing_client.gateway.placement import is_search_only
from routing_client.gateway.requests import restricted
from routing_client.gateway.server_tools import families_of, family, searching_member
from routing_client.transcripts.exchange import Exchange
from routing_client.transcripts.scope import Scope
from routing_client.turns.deciding import running_route
from routing_history.messages import Message
from routing_history.sessions import Commit
from routing_history.usage import Usage

_MOST_REPORTED = 50


class TranscriptExchange(Exchange):
    """The caller holds the conversation, and sends all of it."""

    def __init__(
        self,
        client: RoutePersistingRoutingChatClient,
        request: InboundRequest,
        scope: Scope,
        agent: Agent,
        **arguments: Any,
    ) -> None:
        request, self._unknown_settings = restricted(request, agent)
        self._agent, self._owner = agent, dict([scope.owner]) if scope.owner else {}
        self._unwritten: list[str] = []
        super().__init__(client, request, scope, metadata=self._owner or None, **arguments)
        self._must_search = bool(agent.name) and is_search_only(request)
        """An agent reads no header, and gives any answer to its model as what a search found."""

    def left_out(self) -> list[str]:
        """The request's settings that were not sent, and its tools that the route lacks."""
        request, known = self.request, self._client.routes
        name = self.route or self._arguments["route"]
        # While nobody has answered, only what no route has is sure to be left out.
        routes = list(map(self._client._routes.get, [name] if name in known else known))
        offered = families_of(routes) if request.server_tools else ()
        lacking = [kind for kind in request.server_tools if family(kind) not in offered]
        if request.tools and not any(route.profile.supports_tools for route in routes):
            lacking.append("tools")
        names = dict.fromkeys(
            (*lacking, *request.ignored, *self._unknown_settings, *self._unwritten)
        )
        return [name[:64] for name in names][:_MOST_REPORTED]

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

    def _stream(self, messages: Sequence[Message]) -> ResponseStream:
        transcript = self._instructed(messages)
        return self._client.dispatch_streaming(transcript, detailed=True, **self._arguments)

    async def _read_input(self) -> Sequence[Message]:
        if self._must_search:
            routes, follows = self._client._routes, self._arguments.get("follows")
            head = await self._client._store.load_head(follows) if follows else None
            name = self._arguments["route"] or running_route(routes, head) or routes.default
            self._arguments["route"] = searching_member(routes.get(name)).name
        return await super()._read_input()

    def _note_route(self, route: str | None) -> None:
        if self._must_search and route:  # A fallback may have answered.
            searching_member(self._client._routes.get(route))
        super()._note_route(route)

    def _answer(self, reply: ChatResponse) -> Answer:
        if not self.request.writer.writes_images and any(media_in(reply.messages[-1:])):
            self._unwritten = ["image"]
        return super()._answer(reply)

    def _usage(self, reply: ChatResponse) -> Usage:
        """Callers compact by this count, so it includes what was left out to fit the window."""
        usage, size = reply.usage, reply.context_tokens
        # What a router or a cascade's first try has read would make an agent compact too soon.
        least = 1 if self._agent.name else usage.input_tokens
        if size < least or size == usage.input_tokens:
            return usage
        cached = min(usage.cached_tokens, size)
        written = min(usage.cache_write_tokens, size - cached)
        counts = {"input_tokens": size, "cached_tokens": cached, "cache_write_tokens": written}
        return usage.model_copy(update=counts)

    def _metadata(self, reply: ChatResponse) -> Json:
        return super()._metadata(reply) | {"left_out": self.left_out()}


class ConversationExchange(TranscriptExchange):
    """The session's log holds the conversation, and the caller sends only what is new."""

    def _call(self, messages: Sequence[Message]) -> Awaitable[ChatResponse]:
        return self._client.get_response(messages, **self._turn_arguments)

    def _stream(self, messages: Sequence[Message]) -> ResponseStream:
        return self._client.get_streaming_response(messages, **self._turn_arguments)

    def _usage(self, reply: ChatResponse) -> Usage:
        """The caller has no transcript to compact."""
        return reply.usage

    @property
    def _turn_arguments(self) -> dict[str, Any]:
        return self._arguments | {"instructions": self.request.instructions}

    async def _read_input(self) -> Sequence[Message]:
        return [message for item in self.request.items for message in self.request.read_item(item)]
