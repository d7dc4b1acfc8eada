"""A caller sends its whole transcript with every call. Only what is new in it is read again.

A message is reused for an item with the same fingerprint, which is a copy of all that the reader
looks at. An item's position and identity count for nothing, so an edit is always seen.
"""

import marshal
import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, repeat
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from cachetools import LRUCache

from routing_client.client import RoutePersistingRoutingChatClient
from routing_client.core.inputs import CheckedMessages
from routing_history.erasures import after_erasure
from routing_history.forks import fork_safe
from routing_history.limits import MIB, check_message, message_size
from routing_history.messages import Message

T = TypeVar("T")

CACHE_BYTES = 64 * MIB
_BYTES_PER_MESSAGE = 1500  # Python's objects around the content
_BYTES_PER_TRANSCRIPT = 128 * 1024  # Overstated, so that short ones, cheap to redo, stay few.


@dataclass(slots=True)
class CachedTranscript:
    """What was read of one conversation in its last call."""

    known: dict[Hashable, Sequence[Message]] = field(default_factory=dict)
    size: int = _BYTES_PER_TRANSCRIPT
    recall: Any = None
    """Where `recall.py` keeps its place."""

    def read(
        self,
        items: Sequence[T],
        fingerprints: Sequence[Hashable],
        read_item: Callable[[T], Sequence[Message]],
    ) -> CheckedMessages:
        """The items' messages. An item whose fingerprint is None is read every time."""
        known, added = self.known, 0
        found: list[Any] = list(map(known.get, fingerprints))
        fresh = {}
        for index in [index for index, messages in enumerate(found) if messages is None]:
            found[index] = messages = read_item(items[index])
            for message in messages:
                check_message(message)
            if (fingerprint := fingerprints[index]) is not None:
                fresh[fingerprint], added = messages, added + _size_of(messages)
        known |= fresh
        self.size += added
        if len(known) > 2 * len(found):  # Most of it has been edited or trimmed away.
            self.known = {key: known[key] for key in fingerprints if key is not None}
            self.size = _BYTES_PER_TRANSCRIPT + sum(map(_size_of, self.known.values()))
        return CheckedMessages(chain.from_iterable(found))


class _Cache:
    """One client's transcripts. They are cheap to read again, so any erasure drops them all."""

    def __init__(self, history: object) -> None:
        self.transcripts = LRUCache[Hashable, CachedTranscript](
            CACHE_BYTES, lambda cached: cached.size
        )
        after_erasure(history, self._clear)

    def _clear(self) -> None:
        with _lock:
            self.transcripts.clear()


_caches: WeakKeyDictionary[RoutePersistingRoutingChatClient, _Cache] = WeakKeyDictionary()
_lock = fork_safe(threading.Lock())


def take(client: RoutePersistingRoutingChatClient, key: Hashable) -> CachedTranscript:
    """A conversation's transcript, which this call alone may use until it is put back."""
    with _lock:
        cache = _caches.get(client)
        return (cache.transcripts.pop(key, None) if cache else None) or CachedTranscript()


def put_back(
    client: RoutePersistingRoutingChatClient, key: Hashable, transcript: CachedTranscript
) -> None:
    if transcript.size <= CACHE_BYTES:
        with _lock:
            if client not in _caches:
                _caches[client] = _Cache(client._store)
            _caches[client].transcripts[key] = transcript


def read_cached(
    client: RoutePersistingRoutingChatClient,
    session_id: str | None,
    items: Sequence[T],
    contents: Sequence[Any],
    read_item: Callable[[T], Sequence[Message]],
) -> CheckedMessages:
    """A framework's transcript. `contents` has all that `read_item` looks at in each item."""
    fingerprints = fingerprints_of(contents)
    # Conversations that have no session are told apart by how they open.
    key = read_item, session_id or hash(tuple(fingerprints[:2]))
    transcript = take(client, key)
    messages = transcript.read(items, fingerprints, read_item)
    put_back(client, key, transcript)
    return messages


def fingerprints_of(values: Sequence[Any]) -> Sequence[bytes | None]:
    """Exact copies of plain data, and None for a value that holds an object of any other class.

    Unlike `==`, these tell 1 from True and see the order of keys. They are never loaded.
    """
    try:
        return list(map(marshal.dumps, values, repeat(2)))  # Later versions depend on ref counts.
    except ValueError:
        return list(map(_fingerprint, values))


def _fingerprint(value: Any) -> bytes | None:
    try:
        return marshal.dumps(value, 2)
    except ValueError:
        return None


def _size_of(messages: Iterable[Message]) -> int:
    # Twice the content: once in the messages, and once in the fingerprint.
    return _BYTES_PER_MESSAGE + 2 * sum(map(message_size, messages))
