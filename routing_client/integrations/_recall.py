"""Replies kept in the store, for callers who send back only a reply's text and calls.

That drops the envelope, and with it signatures, a dialog's state and the mark on a refusal.
"""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

from routing_adapters.wire.chat.messages import seal
from routing_client.integrations._envelopes import restored
from routing_client.turns.spec import CheckedMessages
from routing_history.errors import HistoryError
from routing_history.messages import Message
from routing_history.provider import ChatHistoryProvider, is_extended

logger = logging.getLogger(__name__)

LIFETIME = 30 * 24 * 3600.0
"""Seconds for which the store keeps a reply."""

_UNIQUE_ID_LENGTH = 16  # Shorter call ids, such as call_0, come again in other replies.


@dataclass(frozen=True, slots=True)
class Scope:
    """Whose replies these are. They are erased with that session, or with that owner's."""

    session_id: str | None
    owner: tuple[str, str] | None = None


@dataclass(slots=True)
class Recall:
    """A transcript in which each reply that was kept is whole again."""

    history: ChatHistoryProvider
    scope: Scope
    sent: Sequence[Message] = ()
    messages: CheckedMessages = field(default_factory=CheckedMessages)
    _prompt: str = ""
    _answered: tuple[int, str] = (0, "")
    """Where the last reply ends, and `_prompt` there. What follows it is often replaced."""
    _repeats: dict[str, int] = field(default_factory=dict)
    _envelopes: dict[str, str | None] = field(default_factory=dict)
    """What is known of the store, so that it is asked only once about each reply."""

    async def of(self, sent: Sequence[Message]) -> "Recall":
        """The recall for the conversation's next call. This one stays as it is."""
        following = Recall(self.history, self.scope, sent)
        # Lists compare by identity first, so this is quick for messages that were not read again.
        end, prompt = self._answered
        if start := end if sent[:end] == self.sent[:end] else 0:
            following.messages += self.messages[:end]
            following._prompt, following._repeats = prompt, self._repeats.copy()
            following._answered = self._answered
        if start or not end:
            following._envelopes = self._envelopes
        following.messages += sent[start:]
        keys = following._keys_from(start)
        known = {key: self._envelopes[key] for key in keys.values() if key in self._envelopes}
        if (missing := [key for key in keys.values() if key not in known]) and is_extended(
            self.history
        ):
            found = await self.history.get_values(missing)
            known |= {key: str(found[key]) if key in found else None for key in missing}
        following._envelopes |= known
        for index, key in keys.items():
            if envelope := known.get(key):
                following.messages[index] = restored(sent[index], envelope)
        return following

    async def keep(self, reply: Message, shown: Message) -> None:
        """Keep the reply to this transcript, of which the caller is given `shown`."""
        exchange = self._exchange(shown)
        key = f"reply:{exchange}:{self._repeats.get(exchange, 0)}"
        self._envelopes[key] = envelope = seal(reply)
        if _needs_envelope(reply) and is_extended(self.history):
            session_id, owner = self.scope.session_id, self.scope.owner
            try:
                await self.history.put_values(
                    {key: envelope}, ttl=LIFETIME, session_id=session_id, owner=owner
                )
            except HistoryError as error:  # The answer is paid for, and is of use without this.
                logger.warning("A reply's reasoning could not be stored: %s", error)

    def _keys_from(self, start: int) -> dict[int, str]:
        """A key is an exchange and the count of its repeats, which hold when turns are trimmed."""
        keys = {}
        for index, message in enumerate(self.sent[start:], start):
            if message.role == "assistant":
                exchange = self._exchange(message)
                repeats = self._repeats.get(exchange, 0)
                self._repeats[exchange], self._answered = repeats + 1, (index + 1, self._prompt)
                if message.origin is None:  # Else it came with its envelope.
                    keys[index] = f"reply:{exchange}:{repeats}"
            elif self.scope.session_id is None:  # Only its whole past tells it from other chats.
                self._prompt = _digest(self._prompt, message.text)
            elif message.role != "system":
                self._prompt = message.text
        return keys

    def _exchange(self, reply: Message) -> str:
        scope, ids = self.scope, [call.id for call in reply.tool_calls]
        if scope.session_id and ids and len(ids[0]) >= _UNIQUE_ID_LENGTH:
            return _digest(scope.session_id, *ids)  # Agents shorten old results, the prompts here.
        whose = repr((scope.session_id, scope.owner))
        return _digest(whose, self._prompt, reply.text.strip(), *ids)


def _needs_envelope(reply: Message) -> bool:
    """A provider's plain text needs no write, as the caller's copy is as good as the original."""
    if reply.origin is None or not reply.origin.endpoint or reply.state is not None:
        return True
    if reply.refused or reply.finished or reply.passages:
        return True
    return any(part.type != "text" or part.opaque for part in reply.parts)


def _digest(*texts: str) -> str:
    joined = "".join([f"{len(text)}:{text}" for text in texts])
    return hashlib.sha256(joined.encode(errors="replace")).hexdigest()[:32]
