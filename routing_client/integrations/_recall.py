"""Replies kept in the store, for callers who send back only a reply's text and calls.

That drops the envelope, and with it signatures, a dialog's state and the mark on a refusal.

A reply's exact key is made of all that the model was given. In a session it also has a loose key,
made of the last prompt alone, which holds when the transcript is trimmed. A key that two different
replies have had is void, since nothing tells whose reply is meant.
"""

import hashlib
import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import JsonValue

from routing_adapters.wire.chat.messages import seal
from routing_client.core.inputs import CheckedMessages
from routing_client.integrations._envelopes import restored
from routing_history.adapting import is_extended
from routing_history.errors import HistoryError
from routing_history.messages import Message
from routing_history.provider import Store

logger = logging.getLogger(__name__)

LIFETIME = 30 * 24 * 3600.0
"""Seconds for which the store keeps a reply."""

_UNIQUE_ID_LENGTH = 16  # Shorter call ids, such as call_0, come again in other replies.
_LAST_WRITER = ":last"


@dataclass(frozen=True, slots=True)
class Scope:
    """Whose replies these are. They are erased with that session, or with that owner's."""

    session_id: str | None
    owner: tuple[str, str] | None = None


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
        if missing and is_extended(self.history):
            known |= await self.history.get_values(missing)
        for index, each in keys.items():
            if envelope := next((known[key] for key in each if key in known), None):
                self.messages[index] = restored(self.sent[index], str(envelope))
                self._has_restored = True

    async def keep(self, reply: Message, shown: Message) -> None:
        """Keep the reply to this transcript, of which the caller is given `shown`."""
        history, keys = self.history, self._keys(shown, self._end)
        envelope = seal(reply) if _needs_envelope(reply) else None
        # With no session, even a plain reply is written: its caller must not get another's.
        if self.context.scope.session_id and not (envelope and is_extended(history)):
            self._unstored = {keys[0]: envelope}
        elif is_extended(history):
            try:
                await self._store(
                    history, keys[:1] if self.context.is_side_call else keys, envelope
                )
            except HistoryError as error:  # The answer is paid for, and is of use without this.
                logger.warning("A reply's reasoning could not be stored: %s", error)

    def _holds_for(self, later: "Recall") -> bool:
        # With no session, only the store knows whether a reply has been erased or voided since.
        if self.context != later.context or (self._has_restored and not self.context.incarnation):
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
                past = digest(before.past, _said(message))
                self._end = self._answered = _Position(index + 1, past, before.prompt)
            else:
                prompt = before.prompt if message.role == "system" else _asked(message)
                self._end = _Position(index + 1, digest(before.past, seal(message)), prompt)
        return keys

    def _keys(self, reply: Message, place: _Position) -> list[str]:
        """The keys of a reply at this place, the one that says most first."""
        context, exchange = self.context, self._exchange(reply, place)
        loose = f"reply:{exchange}:{self._repeats.get(exchange, 0)}"
        exact = f"reply:{digest(exchange, context.setup, place.past, _said(reply))}"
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

    async def _store(self, history: Store, keys: list[str], envelope: str | None) -> None:
        """Store a reply under each key that has no other, and void the rest.

        A writer signs first and checks last, so of two at the same moment at least one notices.
        """
        if envelope is not None:
            signatures = {key + _LAST_WRITER: digest(envelope) for key in keys}
            await self._put(history, signatures)
            found = await history.get_values(keys)
            ours = [key for key in keys if found.get(key, envelope) == envelope]
            await self._put(history, dict.fromkeys(ours, envelope))
            last = await history.get_values(list(signatures))
            ours = [key for key in ours if last.get(key + _LAST_WRITER) == digest(envelope)]
            keys = [key for key in keys if key not in ours]
        await self._put(history, {key + end: None for key in keys for end in ("", _LAST_WRITER)})

    async def _put(self, history: Store, values: Mapping[str, JsonValue]) -> None:
        if values:
            session_id, owner = self.context.scope.session_id, self.context.scope.owner
            await history.put_values(values, ttl=LIFETIME, session_id=session_id, owner=owner)


def digest(*texts: str) -> str:
    joined = "".join([f"{len(text)}:{text}" for text in texts])
    return hashlib.sha256(joined.encode(errors="replace")).hexdigest()[:32]


def _asked(message: Message) -> str:
    """A prompt's text, or all of it if the text leaves something out."""
    pieces = [piece for result in message.tool_results for piece in result.content] or message.parts
    is_text = not message.name and all(piece.type != "media" for piece in pieces)
    return message.text if is_text else digest(seal(message))


def _said(reply: Message) -> str:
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
