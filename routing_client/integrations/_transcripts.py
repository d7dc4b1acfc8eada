"""Recent replies, for callers who rebuild a message from its `content` and `tool_calls`.

That drops the envelope, and with it signatures, a dialog's state and the mark on a refusal.
"""

import hashlib
import threading
from collections import Counter
from collections.abc import Sequence
from weakref import WeakKeyDictionary

from cachetools import LRUCache

from routing_adapters.wire import Json
from routing_adapters.wire.chat.messages import seal, unseal
from routing_client.client import RoutePersistingRoutingChatClient
from routing_client.core.response import ChatResponse
from routing_client.turns.spec import read_input
from routing_history.limits import MIB
from routing_history.messages import Message

_CHARACTERS_KEPT = 32 * MIB

_Key = tuple[bytes, int]
_envelopes: WeakKeyDictionary[object, LRUCache[_Key, str]] = WeakKeyDictionary()
_lock = threading.Lock()


class RecalledTranscript:
    """A caller's messages, in which each reply that the client remembers is whole again."""

    def __init__(
        self, client: RoutePersistingRoutingChatClient, session_id: str, given: Sequence[Json]
    ) -> None:
        self._session_id = session_id
        self._seen: Counter[bytes] = Counter()
        self._prompt = ""
        self.messages = read_input(given)
        with _lock:
            self._known = _envelopes.setdefault(client, LRUCache(_CHARACTERS_KEPT, getsizeof=len))
        for index, message in enumerate(self.messages):
            if message.role == "assistant":
                self.messages[index] = self._restored(message)
            elif message.role != "system":
                self._prompt = message.text

    def remember(self, reply: ChatResponse) -> None:
        message = reply.messages[-1]
        if len(envelope := seal(message)) <= _CHARACTERS_KEPT:
            with _lock:
                self._known[self._next_key(message)] = envelope

    def _restored(self, message: Message) -> Message:
        key = self._next_key(message)
        if message.origin is not None:  # It came with its envelope.
            return message
        with _lock:
            envelope = self._known.get(key)
        return unseal(message, envelope)

    def _next_key(self, reply: Message) -> _Key:
        """An exchange and the count of its repeats, which hold when older turns are trimmed."""
        calls = [call.id for call in reply.tool_calls]
        exchange = repr((self._session_id, self._prompt, reply.text.strip(), calls))
        digest = hashlib.sha256(exchange.encode()).digest()
        self._seen[digest] += 1
        return digest, self._seen[digest]
