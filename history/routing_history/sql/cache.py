"""Decoded messages of the sessions in use. The database says on each load whether they hold."""

import sys
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from cachetools import LRUCache

from routing_history.forks import fork_safe
from routing_history.messages import Message
from routing_history.sql.rows import encode_message

_OBJECT_BYTES = 500
"""What a pydantic model takes beside its text."""
_MIN_SESSION_BYTES = 64 * 1024
"""Even a short session counts for this much, so that many of them do not fill the budget."""


class LogState(NamedTuple):
    """How far a session's log has got. Equal states mean equal messages.

    The session's version would not do: a late tool result leaves it as it is, and a database
    that was restored from a backup reaches the same numbers again with other messages.
    """

    incarnation: str = ""
    log_length: int = 0
    message_count: int = 0
    appended_at: datetime | None = None


@dataclass(frozen=True, slots=True)
class Transcript:
    """A session's live messages at one state."""

    state: LogState = LogState()  # noqa: RUF009
    messages: tuple[Message, ...] = ()
    size: int = 0

    def advanced(
        self, state: LogState, tail: Sequence[Message], bodies: Sequence[str]
    ) -> "Transcript":
        """The transcript at a later state, given the live messages that were appended since."""
        # Retractions take messages off the end, so whatever is left of ours is a prefix.
        kept = state.message_count - len(tail)
        retracted = self.messages[kept:]
        freed = _size(retracted, [encode_message(message) for message in retracted])
        size = self.size - freed + _size(tail, bodies)
        return Transcript(state, self.messages[:kept] + tuple(tail), size)


class TranscriptCache:
    """The most recently used transcripts that fit in a number of bytes."""

    def __init__(self, max_bytes: int) -> None:
        self._entries: LRUCache[str, Transcript] = LRUCache(max_bytes, getsizeof=_charge)
        self._lock = fork_safe(threading.Lock())

    def get(self, session_id: str) -> Transcript:
        """What was last seen of a session, which may be out of date, or an empty transcript."""
        with self._lock:
            return self._entries.get(session_id) or Transcript()

    def put(self, session_id: str, transcript: Transcript) -> None:
        with self._lock:
            self._entries.pop(session_id, None)
            if transcript.messages and _charge(transcript) <= self._entries.maxsize:
                self._entries[session_id] = transcript

    def forget(self, session_id: str) -> None:
        self.put(session_id, Transcript())


def _charge(transcript: Transcript) -> int:
    return max(transcript.size, _MIN_SESSION_BYTES)


def _size(messages: Sequence[Message], bodies: Sequence[str]) -> int:
    # Three stand for the message, whose fields are many, and its origin.
    objects = sum(3 + len(message.parts) + len(message.passages) for message in messages)
    return objects * _OBJECT_BYTES + sum(map(sys.getsizeof, bodies))
