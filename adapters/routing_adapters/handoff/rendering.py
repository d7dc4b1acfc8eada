"""A whole history, rendered turn by turn, with the finished turns cached."""

import sys
import threading
from bisect import bisect_right
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from cachetools import LRUCache

from routing_adapters.handoff.backlog import split_backlog
from routing_adapters.handoff.repair import TurnRepair
from routing_adapters.handoff.tokens import estimate_messages, estimate_text
from routing_adapters.handoff.visibility import Numbered, Target, visible_messages
from routing_adapters.protocol import Change, RenderedTurn
from routing_history.forks import fork_safe
from routing_history.limits import MIB, message_size
from routing_history.messages import Message, Passage

CACHE_BYTES = 128 * MIB
_BYTES_PER_MESSAGE = 1500  # Python's objects around the content
_BYTES_PER_RENDERING = 128 * 1024  # Overstated, so that short sessions, cheap to redo, stay few.


@dataclass(slots=True)
class Rendering:
    """The start of a history, as one target is to see it. The lists run parallel to `turns`."""

    target: Target
    source: list[Message] = field(default_factory=list)
    """The stored messages that are covered."""
    opening_system: list[str] = field(default_factory=list)
    later_system: list[tuple[int, str]] = field(default_factory=list)
    """Position and text of each later system message, which outlives its turn in the window."""
    turns: list[RenderedTurn] = field(default_factory=list)
    starts: list[int] = field(default_factory=list)
    """Each turn's position in `source`."""
    tokens_before: list[int] = field(default_factory=list)
    tokens: int = 0
    changes: list[Change] = field(default_factory=list)
    call_ids: set[str] = field(default_factory=set)
    size: int = _BYTES_PER_RENDERING
    older_turns: int = 0
    """How many turns come before the new input, and so may be left out."""

    def copy(self) -> "Rendering":
        return Rendering(
            self.target,
            self.source.copy(),
            self.opening_system.copy(),
            self.later_system.copy(),
            self.turns.copy(),
            self.starts.copy(),
            self.tokens_before.copy(),
            self.tokens,
            self.changes.copy(),
            self.call_ids.copy(),
            self.size,
        )

    def add_opening_system(self, message: Message) -> None:
        self.source.append(message)
        self.size += _BYTES_PER_MESSAGE + message_size(message)
        if message.text.strip():
            self.opening_system.append(message.text)

    def add_turn(
        self, stored: Sequence[Message], *, finished: bool, passages: Sequence[Passage] = ()
    ) -> None:
        if not passages and (text := _plain_text(stored, self.target, finished)):
            messages, size = stored, sys.getsizeof(text)
            tokens = estimate_text(text, messages=len(stored))
        else:
            if len(stored) > 1 and stored[1].role != "assistant":
                *backlog, stored = split_backlog(stored, self.target.profile.context_window)
                for piece in backlog:
                    self.add_turn(piece, finished=True)
            messages = self._rewrite(list(enumerate(stored, len(self.source))), finished, passages)
            size, tokens = sum(map(message_size, stored)), estimate_messages(messages)
        start = len(self.source)
        self.source += stored
        # Twice the content: once in the messages, and once as the adapter encodes them.
        self.size += len(stored) * _BYTES_PER_MESSAGE + 2 * size
        if messages or not finished:
            self.turns.append(RenderedTurn(messages, tokens))
            self.starts.append(start)
            self.tokens_before.append(self.tokens)
            self.tokens += tokens

    def _rewrite(
        self, turn: Sequence[Numbered], finished: bool, passages: Sequence[Passage]
    ) -> list[Message]:
        visible = visible_messages(turn, self.target, passages, self.changes)
        self.later_system += [(i, m.text) for i, m in visible if m.role == "system" and m.text]
        if self.target.profile.verbatim:
            return [message for _, message in visible]
        repair = TurnRepair(self.target.profile, self.call_ids, self.changes)
        return repair.run(visible, finished=finished)


class Renderer:
    """Renders histories, and keeps each one's finished turns for its next request."""

    def __init__(self, cache_bytes: int = CACHE_BYTES) -> None:
        self._cache = LRUCache[Hashable, Rendering](cache_bytes, lambda cached: cached.size)
        self._lock = fork_safe(threading.Lock())

    def render(
        self,
        messages: list[Message],
        target: Target,
        *,
        cache_key: Hashable | None = None,
        passages: Sequence[Passage] = (),
        input_from: int = 0,
    ) -> Rendering:
        """`passages` belong to the last turn. A cached start is checked, so any key is safe.

        Unanswered messages before `input_from` are not new input, and so may be left out.
        """
        rendering = self._cached_start(messages, target, cache_key) or _opening(messages, target)
        start, answered = len(rendering.source), False
        for index, message in enumerate(messages[start:], start):
            if message.role == "user" and answered:
                rendering.add_turn(messages[start:index], finished=True)
                start, answered = index, False
            elif message.role in ("assistant", "tool"):
                answered = True
        if cache_key is not None and rendering.turns and rendering.size <= self._cache.maxsize:
            with self._lock:
                self._cache[cache_key] = rendering.copy()
        rendering.add_turn(messages[start:], finished=False, passages=passages)
        rendering.older_turns = max(bisect_right(rendering.starts, max(start, input_from)) - 1, 0)
        return rendering

    def _cached_start(
        self, messages: list[Message], target: Target, key: Hashable | None
    ) -> Rendering | None:
        with self._lock:
            # Taken out, so that this request alone may extend it.
            cached = self._cache.pop(key, None)
        if cached is None or cached.target != target:
            return None
        covered = len(cached.source)
        still_finished = covered < len(messages) and messages[covered].role == "user"
        # Lists compare by identity first, so this is quick for messages from a store's cache.
        return cached if still_finished and cached.source == messages[:covered] else None


def _opening(messages: Sequence[Message], target: Target) -> Rendering:
    rendering = Rendering(target)
    for message in messages:
        if message.role != "system" or any(part.type != "text" for part in message.parts):
            break
        rendering.add_opening_system(message)
    return rendering


def _plain_text(turn: Sequence[Message], target: Target, finished: bool) -> str | None:
    """The text of a turn that needs no repair: a question, with its answer if it is finished."""
    if len(turn) != 1 + finished or turn[0].role != "user":
        return None
    if finished and turn[1].role != "assistant":
        return None
    text = ""
    for m in turn:
        if m.name or m.refused or m.private or m.passages or m.state is not None:
            return None
        if len(m.parts) != 1 or (part := m.parts[0]).type != "text" or not part.text.strip():
            return None
        if part.opaque is not None and (target.reasoning_from or not target.issued(m)):
            return None
        text += part.text
    return text
