"""Responses kept in the store, so that a later request can name one as `previous_response_id`.

Each holds only the messages that it added, and names the earlier ones that hold the rest.
"""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from cachetools import LRUCache
from pydantic import BaseModel

from routing_adapters.wire import Json
from routing_adapters.wire.inward import InboundRequest
from routing_adapters.wire.responses.writer import ResponsesWriter, response_of
from routing_client.client import RoutePersistingRoutingChatClient
from routing_client.core.inputs import CheckedMessages
from routing_client.core.response import ChatResponse
from routing_client.gateway.access import Caller
from routing_client.gateway.agents import Agent
from routing_client.gateway.exchanges import TranscriptExchange
from routing_client.http.errors import RequestRefused
from routing_client.transcripts.envelopes import shown_message
from routing_client.transcripts.recall import LIFETIME, digest, said
from routing_client.transcripts.scope import Scope
from routing_history.adapting import is_extended, require_extended
from routing_history.erasures import after_erasure
from routing_history.forks import fork_safe
from routing_history.limits import MIB, message_size
from routing_history.messages import Message
from routing_history.provider import Store

_CACHE_BYTES = 32 * MIB
_BYTES_PER_MESSAGE = 1500  # Python's objects around the content
_BYTES_PER_CHAIN = 64 * 1024  # Overstated, so that short chains, cheap to read, stay few.
_MAX_CHAIN = 200
_MAX_CHAIN_SECONDS = 6 * 3600
"""A chain expires as a whole, so its last response loses up to this much of its `LIFETIME`."""
_NOT_STORED: Json = {"instructions": None, "tools": []}


class StoredResponse(BaseModel):
    body: Json
    session: str | None
    """As the caller names it."""
    earlier: list[str] = []
    """The responses that hold the start of the conversation, oldest first."""
    since: float
    """When the oldest of those was stored."""
    messages: list[Message]

    def can_precede(self, later: "StoredResponse") -> bool:
        """A chain is begun afresh when it is old or long, or its session is another."""
        is_recent = self.since + _MAX_CHAIN_SECONDS > later.since
        return is_recent and self.session == later.session and len(self.earlier) < _MAX_CHAIN


class ResponseStore:
    """Each key finds only its own responses. None is kept for over `LIFETIME` seconds."""

    def __init__(self, history: Store) -> None:
        self._history = history
        self._conversations = LRUCache[str, tuple[list[Message], int]](
            _CACHE_BYTES, lambda cached: cached[1]
        )
        self._lock = fork_safe(threading.Lock())
        after_erasure(history, self._clear_cache)

    async def find(self, caller: Caller, response_id: str) -> StoredResponse:
        [stored] = await self._read(caller, [response_id])
        if stored.body["created_at"] + LIFETIME < time.time():
            raise _not_found(response_id)
        return stored

    async def conversation(self, caller: Caller, last: StoredResponse) -> list[Message]:
        """All the messages up to the end of a response."""
        with self._lock:
            cached = self._conversations.get(last.body["id"])
        if cached:
            # Retention erases the oldest part first, and any worker may have run it.
            await self._fetch(caller, last.earlier[:1])
            return cached[0]
        chain = [*await self._read(caller, last.earlier), last]
        return [message for stored in chain for message in stored.messages]

    async def with_items(self, caller: Caller, items: list[Json]) -> list[Json]:
        """The items, with each `item_reference` replaced by the item that it names."""
        named = [str(item.get("id")) for item in items if _is_reference(item)]
        if not named:
            return items
        holders = await self._read(caller, list(dict.fromkeys(map(response_of, named))))
        found = {item["id"]: item for stored in holders for item in stored.body["output"]}
        if missing := [name for name in named if name not in found]:
            raise _not_found(missing[0])
        return [found[str(item["id"])] if _is_reference(item) else item for item in items]

    async def ending_in(self, caller: Caller, session: str | None, transcript: str) -> str | None:
        """The id of the response that a transcript with this digest ends in, if it is stored."""
        key = _transcript_key(caller, session, transcript)
        found = await self._history.get_values([key]) if transcript else {}
        return str(found[key]) if key in found else None

    async def add(
        self,
        caller: Caller,
        scope: Scope,
        session: str | None,
        body: Json,
        messages: list[Message],
        previous_id: str | None,
        transcript: str | None,
    ) -> None:
        """Store a response with `messages` as its whole conversation.

        Args:
            transcript: The digest by which a caller who sends all of that again finds it.
        """
        stored = StoredResponse(
            body=body | _NOT_STORED, session=session, since=time.time(), messages=messages
        )
        with suppress(RequestRefused):  # It has been erased since.
            previous = await self.find(caller, previous_id) if previous_id else None
            if previous and previous.can_precede(stored):
                start = await self.conversation(caller, previous)
                if _starts_with(messages, start):
                    stored.earlier = [*previous.earlier, previous.body["id"]]
                    stored.since, stored.messages = previous.since, messages[len(start) :]
        values = {_key(caller, body["id"]): stored.model_dump_json()}
        if transcript:
            values[_transcript_key(caller, session, transcript)] = body["id"]
        await scope.put(self._history, values, ttl=stored.since + LIFETIME - time.time())
        with self._lock:
            replaced = self._conversations.pop(stored.earlier[-1], None) if stored.earlier else None
            size, added = (
                (replaced[1], stored.messages) if replaced else (_BYTES_PER_CHAIN, messages)
            )
            size += sum([_BYTES_PER_MESSAGE + message_size(message) for message in added])
            if size <= _CACHE_BYTES:
                self._conversations[body["id"]] = messages, size

    async def holds(self, caller: Caller, response: StoredResponse) -> bool:
        """Whether a response that was found earlier is still there, with all that led up to it."""
        try:
            await self._fetch(caller, [*response.earlier, response.body["id"]][:1])
        except RequestRefused:
            return False
        return True

    def _clear_cache(self) -> None:
        with self._lock:
            self._conversations.clear()

    async def _read(self, caller: Caller, response_ids: Sequence[str]) -> list[StoredResponse]:
        found = await self._fetch(caller, response_ids)
        return list(map(StoredResponse.model_validate_json, found))

    async def _fetch(self, caller: Caller, response_ids: Sequence[str]) -> list[str]:
        require_extended(history := self._history, "A stored response")
        keys = {_key(caller, response_id): response_id for response_id in response_ids}
        found = await history.get_values(list(keys)) if keys else {}
        if missing := [response_id for key, response_id in keys.items() if key not in found]:
            raise _not_found(missing[0])
        return [str(found[key]) for key in keys]


class StoredExchange(TranscriptExchange):
    """A Responses request, which may go on from a stored response and may be stored itself."""

    def __init__(
        self,
        client: RoutePersistingRoutingChatClient,
        request: InboundRequest,
        scope: Scope,
        agent: Agent,
        *,
        store: ResponseStore,
        caller: Caller,
        session: str | None,
        previous: StoredResponse | None,
        **arguments: Any,
    ) -> None:
        super().__init__(client, request, scope, agent, **arguments)
        self._store, self._caller, self._session, self._previous = store, caller, session, previous

    async def _read_input(self) -> Sequence[Message]:
        new = await super()._read_input()
        if self._previous is None:
            return new
        earlier = await self._store.conversation(self._caller, self._previous)
        return CheckedMessages([*earlier, *new])

    @property
    def _previous_id(self) -> str | None:
        return self._previous.body["id"] if self._previous else None

    def _setup(self) -> list[object]:
        return [*super()._setup(), self._previous_id]

    def _must_store(self, reply: ChatResponse) -> bool:
        return True

    async def _keep(self, reply: ChatResponse) -> None:
        if self._previous and not await self._store.holds(self._caller, self._previous):
            return  # Storing this conversation would undo its erasure.
        await super()._keep(reply)
        writer = self.request.writer
        if not (isinstance(writer, ResponsesWriter) and writer.response["store"]):
            return
        if not (is_extended(self._client._store) and self._recall):
            return
        # The input as the hooks left it, since what they take out must not be stored.
        messages = [*reply.input, *reply.messages]
        if self.request.instructions and messages[0].role == "system":
            del messages[0]  # Instructions hold for one response.
        caller, session = self._caller, self._session
        previous_id, transcript = self._previous_id, None
        # A caller who sends its whole transcript each time must not have it stored each time.
        if previous_id is None:
            so_far, transcript = self._recall.digests(shown_message(reply))
            previous_id = await self._store.ending_in(caller, session, so_far)
        await self._store.add(
            caller, self._scope, session, writer.response, messages, previous_id, transcript
        )


def _starts_with(messages: list[Message], start: list[Message]) -> bool:
    """A reply that comes back may have lost its origin, and the ids that only its model reads."""

    def is_same(sent: Message, stored: Message) -> bool:
        return (
            sent is stored
            or sent == stored
            or (sent.role == stored.role == "assistant" and said(sent) == said(stored))
        )

    return len(messages) >= len(start) and all(map(is_same, messages, start))


def _is_reference(item: Json) -> bool:
    return item.get("type") == "item_reference" or (
        item.get("type") is None and "role" not in item and "id" in item
    )


def _key(caller: Caller, response_id: str) -> str:
    return f"response:{caller.key or ''}:{response_id!a}"


def _transcript_key(caller: Caller, session: str | None, transcript: str) -> str:
    return f"transcript:{digest(repr((caller.key, session)), transcript)}"


def _not_found(name: str) -> RequestRefused:
    return RequestRefused(
        404,
        "previous_response_not_found",
        f"{name[:100]!r} was not found. A response is kept for {LIFETIME / 86_400:.0f} days, "
        "unless it was erased or made with `store: false`. Send the whole conversation as `input`.",
    )
