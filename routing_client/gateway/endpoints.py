"""What each path does."""

import secrets
import time
from collections.abc import Mapping
from contextlib import aclosing
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from starlette.requests import Request

from routing_adapters.wire import Json
from routing_adapters.wire.anthropic import inbound as anthropic
from routing_adapters.wire.chat import inbound as chat
from routing_adapters.wire.inward import InboundRequest, optional, required
from routing_adapters.wire.responses import inbound as responses
from routing_client.client import RoutePersistingRoutingChatClient
from routing_client.gateway.access import Caller, headers_of
from routing_client.gateway.agents import ANY_CALLER, agent_of
from routing_client.gateway.exchanges import ConversationExchange, TranscriptExchange
from routing_client.gateway.models import ModelNames
from routing_client.gateway.placement import placement, session_in
from routing_client.gateway.readiness import Readiness
from routing_client.gateway.requests import read_body
from routing_client.gateway.stored_responses import ResponseStore, StoredExchange
from routing_client.http.replies import HttpReply
from routing_client.transcripts.settings import AUTO
from routing_history.errors import InvalidInputError
from routing_history.sessions import Commit, RouteChange


class GatewayCall:
    """One HTTP request, with what has been found out about it."""

    def __init__(self, http: Request, reply: HttpReply) -> None:
        self.http, self.reply = http, reply
        self.headers = headers_of(http)
        self.agent = agent_of(self.headers)
        self.caller = Caller(None)
        self.exchange: TranscriptExchange | None = None

    @property
    def session(self) -> str | None:
        """The session that the path or a header names, as the caller knows it."""
        named: str | None = self.http.path_params.get("session")
        return session_in(self.headers) if named is None else named


class Endpoints:
    def __init__(
        self, client: RoutePersistingRoutingChatClient, aliases: Mapping[str, str]
    ) -> None:
        self._client = client
        self._models = ModelNames(client, aliases)
        self._responses = ResponseStore(client._store)
        self.readiness = Readiness(client)

    async def chat(self, call: GatewayCall) -> None:
        request = chat.read_request(await read_body(call.http))
        await self._dispatch(call, TranscriptExchange, request, call.session)

    async def messages(self, call: GatewayCall) -> None:
        request = anthropic.read_request(await read_body(call.http))
        await self._dispatch(call, TranscriptExchange, request, call.session)

    async def count_tokens(self, call: GatewayCall) -> None:
        request = self._routed(call, anthropic.read_request(await read_body(call.http)))
        exchange = TranscriptExchange(self._client, request, call.caller.scope(None), ANY_CALLER)
        await call.reply.json({"input_tokens": exchange.estimate_tokens()})

    async def responses(self, call: GatewayCall) -> None:
        body, caller, store = await read_body(call.http), call.caller, self._responses
        conversation, previous_id = _conversation(body), optional(body, "previous_response_id", str)
        optional(body, "store", bool)
        if conversation and previous_id:
            raise InvalidInputError("Give `conversation` or `previous_response_id`, but not both.")
        body["input"] = await store.with_items(caller, responses.input_items(body))
        request = responses.read_request(body, f"resp_{secrets.token_hex(16)}")
        if not (request.items or previous_id):
            raise InvalidInputError("`input` is missing or empty. Give text or a list of items.")
        if conversation:
            scope, request = caller.scope(conversation), self._routed(call, request)
            await self._answer(call, ConversationExchange(self._client, request, scope, call.agent))
            return
        previous = await store.find(caller, previous_id) if previous_id else None
        session = call.session or (previous.session if previous else None)
        links = {"store": store, "caller": caller, "session": session, "previous": previous}
        await self._dispatch(call, StoredExchange, request, session, links)

    async def stored_response(self, call: GatewayCall) -> None:
        stored = await self._responses.find(call.caller, call.http.path_params["response"])
        await call.reply.json(stored.body)

    async def new_conversation(self, call: GatewayCall) -> None:
        """Any id will do as a `conversation`. This is for the clients that ask for one first."""
        body = await read_body(call.http)
        if body.get("items"):
            raise InvalidInputError("Send `items` as the `input` of the first response instead.")
        identity = {"id": f"conv_{secrets.token_hex(16)}", "object": "conversation"}
        metadata = optional(body, "metadata", dict) or {}
        await call.reply.json(identity | {"created_at": int(time.time()), "metadata": metadata})

    async def models(self, call: GatewayCall) -> None:
        if (name := call.http.path_params.get("model")) is not None:
            self._models.resolve(name, call.agent)
            await call.reply.json(_model(name))
            return
        names = [AUTO, *self._client.routes]
        page = {"has_more": False, "first_id": names[0], "last_id": names[-1]}
        await call.reply.json({"object": "list", "data": list(map(_model, names)), **page})

    async def route(self, call: GatewayCall) -> None:
        client = self._client
        session_id = call.caller.stored_id(call.http.path_params["session"])
        if call.http.method == "PUT":
            route = required(await read_body(call.http), "route", str)
            client._routes.get(route)
            # In one commit, so that no erasure can leave the session without its owner.
            owner = dict([call.caller.owner]) if call.caller.owner else {}
            change = RouteChange(route, "application")
            await client._store.commit(Commit(session_id=session_id, route=change, metadata=owner))
        elif call.http.method == "DELETE":
            await client.reset_active_route(session_id)
        await call.reply.json({"route": await client.get_active_route(session_id)})

    async def score(self, call: GatewayCall) -> None:
        session_id = call.caller.stored_id(call.http.path_params["session"])
        body = await read_body(call.http)
        # A misspelt `turn_id` would otherwise score the latest turn.
        if "value" not in body or body.keys() - {"value", "name", "turn_id"}:
            raise InvalidInputError(
                "Give `value`, a number from 0 to 1 or null to remove the score. The only other "
                "fields are `name` and `turn_id`."
            )
        name, turn_id = optional(body, "name", str), optional(body, "turn_id", str)
        name = "quality" if name is None else name
        await self._client.score(session_id, body["value"], name=name, turn_id=turn_id)
        await call.reply.json({"name": name, "value": body["value"]})

    async def health(self, call: GatewayCall) -> None:
        await self.readiness.wait()
        await call.reply.json({"status": "ok"})

    def _routed(self, call: GatewayCall, request: InboundRequest) -> InboundRequest:
        model = self._models.resolve(request.model, call.agent)
        return request if model == request.model else replace(request, model=model)

    async def _dispatch(
        self,
        call: GatewayCall,
        kind: type[TranscriptExchange],
        request: InboundRequest,
        session: str | None,
        links: dict[str, Any] | None = None,
    ) -> None:
        request, scope = self._routed(call, request), call.caller.scope(session)
        placed = placement(request, call.headers, call.agent, call.caller, session)
        exchange = kind(self._client, request, scope, call.agent, **placed, **links or {})
        await self._answer(call, exchange)

    async def _answer(self, call: GatewayCall, exchange: TranscriptExchange) -> None:
        call.exchange, reply = exchange, call.reply
        if not exchange.request.stream:
            async with reply.while_connected():
                body = await exchange.whole()
            await reply.json(body, headers=_headers(exchange))
            return

        async def send(events: bytes) -> None:
            # The headers wait as long as they can, so that a failure still gets its own status.
            if reply.status is None:
                await reply.start_stream(_headers(exchange))
            await reply.write(events)

        async with (
            reply.while_connected(lambda: send(exchange.request.writer.keep_alive())),
            aclosing(exchange.events()) as stream,
        ):
            async for events in stream:
                await send(events)
        await reply.end_stream()


def _conversation(body: Json) -> str | None:
    if isinstance(named := body.get("conversation"), dict):
        return required(named, "id", str)
    return optional(body, "conversation", str)


def _headers(exchange: TranscriptExchange) -> dict[str, str]:
    left_out = exchange.left_out()
    return {"x-routing-left-out": ", ".join(map(quote, left_out))} if left_out else {}


def _model(name: str) -> Json:
    """The fields of both OpenAI's list and Anthropic's."""
    openai = {"object": "model", "created": 0, "owned_by": "routing-client"}
    claude = {"type": "model", "display_name": name, "created_at": "1970-01-01T00:00:00Z"}
    return {"id": name, **openai, **claude}
