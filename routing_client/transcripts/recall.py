"""Replies kept in the store, for callers who send back only a part of a reply, or none of it.

Text and calls alone lack the envelope: signatures, a dialog's state and the mark on a refusal.

A reply's exact key is made of all that the model was given. In a session it also has a loose key,
made of the last prompt alone, which holds when the transcript is trimmed. A key that two different
replies have had is void, since nothing tells whose reply is meant.
"""

import hashlib
import json
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise

from pydantic import JsonValue

from routing_adapters.wire.chat.messages import seal
from routing_client.client import RoutePersistingRoutingChatClient
from routing_client.core.inputs import CheckedMessages, unanswered_input
from routing_client.core.response import ChatResponse
from routing_client.sessions.archive import archive_if_many, with_archived
from routing_client.transcripts.envelopes import restored
from routing_client.transcripts.scope import Scope
from routing_history.adapting import is_extended
from routing_history.errors import HistoryError, SessionConflictError
from routing_history.messages import Message
from routing_history.provider import Store
from routing_history.sessions import Commit, SessionHead

logger = logging.getLogger(__name__)

LIFETIME = 30 * 24 * 3600.0
"""Seconds for which the store keeps a reply."""

_UNIQUE_ID_LENGTH = 16  # Shorter call ids, such as call_0, come again in other replies.
_LAST_WRITER = ":last"
_DROPPED = "dropped_reply:"


@dataclass(frozen=True, slots=True)
class Context:
    """What tells one request from another, beside its messages."""

    scope: Scope
    incarnation: str | None
    """The session's, if it existed as the request began."""
    users: tuple[str, ...]
    """The application's own names for its user."""
    setup: str
    """A digest of the instructions, the tools and the like."""
    is_side_call: bool


@dataclass(frozen=True, slots=True)
class _Position:
    """A position in a transcript."""

    index: int = 0
    past: str = ""
    """A digest of the messages before it."""
    prompt: str = ""
    """The last of those that a user or a tool sent."""


@dataclass(slots=True)
class Recall:
    """A transcript in which each reply that was kept is whole again."""

    history: Store
    context: Context
    sent: Sequence[Message]
    messages: CheckedMessages = field(default_factory=CheckedMessages)
    _end: _Position = _Position()
    _answered: _Position = _Position()
    """Where the last reply ends. What follows it is often replaced."""
    _repeats: dict[str, int] = field(default_factory=dict)
    _has_restored: bool = False
    _unstored: dict[str, JsonValue] = field(default_factory=dict)
    """The reply to this transcript by its exact key, if the store was not given it."""

    async def restore(self, earlier: "Recall | None") -> None:
        """Fill `messages`, going on from the conversation's last call where that still holds."""
        known: dict[str, JsonValue] = {}
        if earlier is not None and earlier._holds_for(self):
            self._end = self._answered = earlier._answered
            self._repeats, self._has_restored = earlier._repeats.copy(), earlier._has_restored
            self.messages += earlier.messages[: self._end.index]
        if earlier is not None and earlier.context.incarnation in (None, self.context.incarnation):
            known |= earlier._unstored
        self.messages += self.sent[self._end.index :]
        keys = self._read_to_end()
        missing = [key for each in keys.values() if each[0] not in known for key in each]
        if missing:
            known |= await self.history.get_values(missing)
        for index, each in keys.items():
            if envelope := next((known[key] for key in each if key in known), None):
                self.messages[index] = restored(self.sent[index], str(envelope))
                self._has_restored = True

    def digests(self, shown: Message) -> tuple[str, str]:
        """Of the transcript up to its last reply, and up to the end of this new one."""
        return self._answered.past, digest(self._end.past, said(shown))

    def must_store(self, reply: Message) -> bool:
        """With no session, even a plain reply is written: its caller must not get another's."""
        if self.context.scope.session_id is None:
            return True
        return _needs_envelope(reply) and is_extended(self.history)

    async def keep(self, reply: Message, shown: Message) -> None:
        """Keep the reply to this transcript, of which the caller is given `shown`."""
        keys = self._keys(shown, self._end)
        envelope = seal(reply) if _needs_envelope(reply) else None
        if not self.must_store(reply):
            self._unstored = {keys[0]: envelope}
            return
        try:
            await self._store(keys[:1] if self.context.is_side_call else keys, envelope)
        except HistoryError as error:  # The answer is paid for, and is of use without this.
            logger.warning("A reply's reasoning could not be stored: %s", error)

    def _holds_for(self, later: "Recall") -> bool:
        # With no session, only the store knows whether a reply has been erased or voided since.
        if self._has_restored and not self.context.incarnation:
            return False
        # A session's first call made it, so nothing was stored for it before.
        incarnation = self.context.incarnation or later.context.incarnation
        if replace(self.context, incarnation=incarnation) != later.context:
            return False
        # Lists compare by identity first, so this is quick for messages that were not read again.
        return self.sent[: self._answered.index] == later.sent[: self._answered.index]

    def _read_to_end(self) -> dict[int, list[str]]:
        """The keys of the replies that came without their envelopes, by position."""
        keys = {}
        for index, message in enumerate(self.sent[self._end.index :], self._end.index):
            before = self._end
            if message.role == "assistant":
                if message.origin is None:
                    keys[index] = self._keys(message, before)
                exchange = self._exchange(message, before)
                self._repeats[exchange] = self._repeats.get(exchange, 0) + 1
                past = digest(before.past, said(message))
                self._end = self._answered = _Position(index + 1, past, before.prompt)
            else:
                prompt = before.prompt if message.role == "system" else _asked(message)
                self._end = _Position(index + 1, digest(before.past, seal(message)), prompt)
        return keys

    def _keys(self, reply: Message, place: _Position) -> list[str]:
        """The keys of a reply at this place, the one that says most first."""
        context, exchange = self.context, self._exchange(reply, place)
        loose = f"reply:{exchange}:{self._repeats.get(exchange, 0)}"
        exact = f"reply:{digest(exchange, context.setup, place.past, said(reply))}"
        if context.scope.session_id is None:
            return [exact]
        return [loose] if _has_unique_id(reply) else [exact, loose]

    def _exchange(self, reply: Message, place: _Position) -> str:
        scope, users = self.context.scope, self.context.users
        ids = [call.id for call in reply.tool_calls]
        if scope.session_id and _has_unique_id(reply):
            return digest(scope.session_id, *users, *ids)  # Agents shorten old results.
        whose = repr((scope.session_id, scope.owner, *users))
        return digest(whose, place.prompt, reply.text.strip(), *ids)

    async def _store(self, keys: list[str], envelope: str | None) -> None:
        """Store a reply under each key that has no other, and void the rest.

        A writer signs first and checks last, so of two at the same moment at least one notices.
        """
        if envelope is not None:
            signatures = {key + _LAST_WRITER: digest(envelope) for key in keys}
            await self._put(signatures)
            found = await self.history.get_values(keys)
            ours = [key for key in keys if found.get(key, envelope) == envelope]
            await self._put(dict.fromkeys(ours, envelope))
            last = await self.history.get_values(list(signatures))
            ours = [key for key in ours if last.get(key + _LAST_WRITER) == digest(envelope)]
            keys = [key for key in keys if key not in ours]
        await self._put({key + end: None for key in keys for end in ("", _LAST_WRITER)})

    async def _put(self, values: Mapping[str, JsonValue]) -> None:
        if values:
            await self.context.scope.put(self.history, values, LIFETIME)


class DroppedReplies:
    """A session's replies that a framework has dropped, as one model call finds and adds to them.

    A framework raises on a reply that cannot fill its schema, and keeps the input alone. That input
    would then be part of every later turn's. These replies last as long as their session, since
    they keep refused messages from the models.
    """

    def __init__(self, client: RoutePersistingRoutingChatClient, session_id: str | None) -> None:
        self._history, self._session_id = client._store, session_id
        self._found: SessionHead | None = None

    async def restore(self, messages: list[Message], *, may_drop: bool) -> list[Message]:
        """The messages, with each dropped reply after the input that it answered.

        `may_drop` says that the coming call asks for structured output.
        """
        roles = [message.role for message in messages if message.role != "system"]
        has_gap = ("user", "user") in pairwise(roles)
        if self._session_id is not None and (has_gap or may_drop):
            self._found = await self._history.load_head(self._session_id)
        if not (has_gap and self._found):
            return messages
        notes = await with_archived(self._history, self._found.notes)
        if not any(key.startswith(_DROPPED) for key in notes):
            return messages
        whole: list[Message] = []
        for message in messages:
            asked = unanswered_input(whole) if message.role == "user" else []
            if asked and isinstance(sealed := notes.get(_dropped_key(asked)), str):
                whole.append(Message.model_validate_json(sealed))
            whole.append(message)
        return whole

    async def keep(self, messages: Sequence[Message], reply: ChatResponse) -> None:
        """Keep a refusal or a responder's answer to a call that asked for structured output."""
        message = reply.messages[-1]
        if self._session_id is None or not (reply.route is None or message.refused):
            return
        commit = Commit(
            session_id=self._session_id,
            notes={_dropped_key(unanswered_input(messages)): seal(message)},
            expected=self._found.version if self._found else None,
            keep_if_late=True,
        )
        with suppress(SessionConflictError):  # It was erased during the call.
            await archive_if_many(self._history, await self._history.commit(commit), _DROPPED)


def _dropped_key(asked: list[Message]) -> str:
    """A digest, so that the user's words stay in the framework's store alone."""
    return _DROPPED + hashlib.sha256("".join(map(seal, asked)).encode()).hexdigest()


def digest(*texts: str) -> str:
    joined = "".join([f"{len(text)}:{text}" for text in texts])
    return hashlib.sha256(joined.encode(errors="replace")).hexdigest()[:32]


def _asked(message: Message) -> str:
    """A prompt's text, or all of it if the text leaves something out."""
    pieces = [piece for result in message.tool_results for piece in result.content] or message.parts
    is_text = not message.name and all(piece.type != "media" for piece in pieces)
    return message.text if is_text else digest(seal(message))


def said(reply: Message) -> str:
    """What every caller sends back of a reply, however it writes its JSON."""
    calls = [(call.id, call.name, call.arguments) for call in reply.tool_calls]
    return reply.text.strip() + (json.dumps(calls, sort_keys=True) if calls else "")


def _has_unique_id(reply: Message) -> bool:
    return any(len(call.id) >= _UNIQUE_ID_LENGTH for call in reply.tool_calls[:1])


def _needs_envelope(reply: Message) -> bool:
    """The caller's copy of a provider's plain text is as good as the original."""
    if reply.origin is None or not reply.origin.endpoint or reply.state is not None:
        return True
    if reply.refused or reply.finished or reply.passages:
        return True
    return any(part.type != "text" or part.opaque for part in reply.parts)
