"""A whole history, rendered step by step, with the finished steps cached."""

import sys
import threading
from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

from cachetools import LRUCache

from routing_adapters.handoff.backlog import split_backlog
from routing_adapters.handoff.descriptions import Unseen, with_descriptions
from routing_adapters.handoff.digests import Digests
from routing_adapters.handoff.media import media_in
from routing_adapters.handoff.repair import TurnRepair
from routing_adapters.handoff.shortening import spare_tokens
from routing_adapters.handoff.steps import Sizes, Step, as_turn
from routing_adapters.handoff.tokens import estimate_messages, estimate_text
from routing_adapters.handoff.visibility import Target, visible_messages
from routing_adapters.protocol import Change, RenderedTurn
from routing_history.forks import fork_safe
from routing_history.garbage import collection_paused
from routing_history.limits import MIB, message_size
from routing_history.messages import Message, Passage, TextPart

CACHE_BYTES = 128 * MIB
ROUNDS_LEFT_OUT = TextPart(text="\n\n[The first tool calls for this are left out.]")
_BYTES_PER_MESSAGE = 1500  # Python's objects around the content
_BYTES_PER_RENDERING = 128 * 1024  # Overstated, so that short sessions, cheap to redo, stay few.
_QUICK_MESSAGES = 5_000


@dataclass(slots=True)
class Rendering:
    """The start of a history, as one target is to see it."""

    target: Target
    source: list[Message] = field(default_factory=list)
    """The stored messages that are covered."""
    opening_system: list[str] = field(default_factory=list)
    later_system: list[tuple[int, str]] = field(default_factory=list)
    """Position and text of each later system message, which outlives its turn in the window."""
    steps: list[Step] = field(default_factory=list)
    turns: list[RenderedTurn] = field(default_factory=list)
    first_steps: list[int] = field(default_factory=list)
    """Where in `steps` each turn begins. It is longer than `turns` while a turn is partly added."""
    sizes: Sizes = field(default_factory=Sizes)
    changes: list[Change] = field(default_factory=list)
    unseen: list[Unseen] = field(default_factory=list)
    """With a describer, the attachments that have a description or lack one."""
    call_ids: set[str] = field(default_factory=set)
    unanswered_ids: set[str] = field(default_factory=set)
    """The stored ids of the calls that have no result."""
    passages: Sequence[Passage] = ()
    """Those of the turn that is partly added."""
    last_turn_from: int = 0
    has_media: bool = False
    size: int = _BYTES_PER_RENDERING
    older_turns: int = 0
    """How many turns come before the new input, and so may be left out."""
    digests: Sequence[str] = ()
    """As many as have been asked for. Those past the end of `source` may be out of date."""

    @property
    def is_inside_turn(self) -> bool:
        return len(self.first_steps) > len(self.turns)

    def copy(self) -> "Rendering":
        return replace(
            self,
            source=self.source.copy(),
            later_system=self.later_system.copy(),
            steps=self.steps.copy(),
            turns=self.turns.copy(),
            first_steps=self.first_steps.copy(),
            changes=self.changes.copy(),
            unseen=self.unseen.copy(),
            call_ids=self.call_ids.copy(),
            unanswered_ids=self.unanswered_ids.copy(),
        )

    def start_of(self, turn: int) -> int:
        """A turn's position in `source`."""
        return self.steps[self.first_steps[turn]].start

    def turns_before(self, position: int) -> int:
        """How many turns end at this position or before it."""
        after = bisect_right(self.steps, position, key=lambda step: step.start)
        return self.steps[after - 1].turn if after else 0

    def spare_tokens(self, step: int) -> int:
        """What shortening the results of one step would save."""
        after = self.steps[step + 1].before if step + 1 < len(self.steps) else self.sizes
        return after.results - self.steps[step].before.results

    def add_opening_system(self, message: Message) -> None:
        self.source.append(message)
        self.size += _BYTES_PER_MESSAGE + message_size(message)
        if message.text.strip():
            self.opening_system.append(message.text)

    def add_finished_turn(self, stored: Sequence[Message]) -> None:
        if not self._add_plain_turn(stored, finished=True):
            self.end_turn(self.add_all_but_last_step(stored), finished=True)

    def add_all_but_last_step(
        self, stored: Sequence[Message], passages: Sequence[Passage] = ()
    ) -> Sequence[Message]:
        """Add the steps that nothing can change any more, and give back the remaining messages."""
        if not self.is_inside_turn:
            if len(stored) > 1 and stored[1].role != "assistant":
                *backlog, stored = split_backlog(stored, self.target.profile.context_window)
                for piece in backlog:
                    self.add_finished_turn(piece)
            self.passages = passages or next((m.passages for m in stored if m.passages), ())
        starts = [0, *_step_starts(stored, len(self.source), self.target)]
        for start, end in pairwise(starts):
            self._add_step(stored[start:end], finished=False, is_last=False)
        return stored[starts[-1] :]

    def end_turn(self, stored: Sequence[Message], *, finished: bool) -> None:
        if self.passages or not self._add_plain_turn(stored, finished=finished):
            self._add_step(stored, finished=finished, is_last=True)
            if self.is_inside_turn:
                self.turns.append(as_turn(self.steps[self.first_steps[-1] :]))
        self.passages = ()

    def _add_plain_turn(self, stored: Sequence[Message], *, finished: bool) -> bool:
        """Most turns are a question and an answer in plain text, which need no repair."""
        start, sizes, turn = len(self.source), self.sizes, len(self.turns)
        if not (text := _plain_text(stored, self.target, finished)) or self.target.hides(start):
            return False
        tokens = estimate_text(text, messages=len(stored))
        step = Step(stored, tokens, start, turn, sizes)
        self.first_steps.append(len(self.steps))
        self.steps.append(step)
        self.turns.append(step)
        self.sizes = Sizes(sizes.tokens + tokens, sizes.results, sizes.rounds)
        self._cover(stored, sys.getsizeof(text))
        return True

    def _add_step(self, stored: Sequence[Message], *, finished: bool, is_last: bool) -> None:
        start, profile, is_first = len(self.source), self.target.profile, not self.is_inside_turn
        messages = self._rewrite(stored, finished)
        self._cover(stored, sum(map(message_size, stored)))
        self._follow_calls(stored)
        if not messages and finished:
            return
        if is_first:
            self.first_steps.append(len(self.steps))
        tokens, results = estimate_messages(messages, profile), spare_tokens(messages, profile)
        is_round = not (is_first or is_last or any(m.role == "system" for m in stored))
        rounds = tokens - results if is_round else 0
        if is_round and not self.steps[-1].is_round:  # A note would take its place.
            rounds = max(rounds - estimate_text(ROUNDS_LEFT_OUT.text), 0)
        has_media, before = any(media_in(messages)), self.sizes
        self.has_media = self.has_media or any(media_in(stored))
        step = Step(messages, tokens, start, len(self.turns), before, has_media, is_round)
        self.steps.append(step)
        self.sizes = Sizes(before.tokens + tokens, before.results + results, before.rounds + rounds)

    def _rewrite(self, stored: Sequence[Message], finished: bool) -> list[Message]:
        numbered = list(enumerate(stored, len(self.source)))
        visible = visible_messages(numbered, self.target, self.passages, self.changes)
        self.later_system += [(i, m.text) for i, m in visible if m.role == "system" and m.text]
        if self.target.profile.verbatim:
            return [message for _, message in visible]
        if self.target.has_describer:
            known = self.target.profile, self.target.descriptions
            visible = [
                (i, with_descriptions(m, i, *known, self.changes, self.unseen)) for i, m in visible
            ]
        repair = TurnRepair(self.target.profile, self.call_ids, self.changes)
        return repair.run(visible, finished=finished, opens_turn=not self.is_inside_turn)

    def _cover(self, stored: Sequence[Message], size: int) -> None:
        self.source += stored
        # Twice the content: once in the messages, and once as the adapter encodes them.
        self.size += len(stored) * _BYTES_PER_MESSAGE + 2 * size

    def _follow_calls(self, stored: Sequence[Message]) -> None:
        for part in (part for message in stored for part in message.parts):
            if part.type == "tool_call":
                self.unanswered_ids.add(part.id)
            elif part.type == "tool_result":
                self.unanswered_ids.discard(part.call_id)


class Renderer:
    """Renders histories, and keeps each one's finished steps for its next request."""

    def __init__(self, cache_bytes: int = CACHE_BYTES) -> None:
        self._cache = LRUCache[Hashable, Rendering](cache_bytes, lambda cached: cached.size)
        self._lock = fork_safe(threading.Lock())

    def is_slow(self, messages: list[Message], cache_key: Hashable | None) -> bool:
        """Whether this history has media, or so many new messages that it would block a loop."""
        with self._lock:
            cached = self._cache.get(cache_key)
        if cached and cached.has_media:
            return True
        new = messages[len(cached.source) :] if cached else messages
        return len(new) > _QUICK_MESSAGES or any(media_in(new))

    def forget(self, is_meant: Callable[[Any], bool]) -> None:
        """Drop the renderings whose cache keys are meant."""
        with self._lock:
            for key in list(filter(is_meant, self._cache)):
                del self._cache[key]

    def digests(self, messages: list[Message], cache_key: Hashable | None) -> Digests:
        """The history's digests, with those that are known from its last rendering."""
        with self._lock:
            cached = self._cache.get(cache_key)
            if not (cached and cached.digests):
                return Digests(messages)
            source = cached.source.copy()
            known = cached.digests[: len(source)]
        start = messages[: len(source)]
        if source != start:
            return Digests(messages)
        cached.source[: len(start)] = start  # So that `render` compares them by identity.
        return Digests(messages, known)

    def render(
        self,
        messages: list[Message],
        target: Target,
        *,
        cache_key: Hashable | None = None,
        passages: Sequence[Passage] = (),
        input_from: int = 0,
        digests: Digests | None = None,
    ) -> Rendering:
        """`passages` belong to the last turn. A cached start is checked, so any key is safe.

        Unanswered messages before `input_from` are not new input, and so may be left out.
        """
        with self._lock:
            cached = self._cache.pop(cache_key, None)  # This request alone may extend it.
        if cached and _suits(cached, target) and _still_holds(cached, messages, passages):
            rendering, cached.target = cached, target
        else:
            rendering = _opening(messages, target)
        rendering.digests = digests.known if digests else ()
        start, answered = len(rendering.source), False
        with collection_paused(len(messages) - start):
            for index, message in enumerate(messages[start:], start):
                if message.role == "user" and answered:
                    rendering.add_finished_turn(messages[start:index])
                    start, answered = index, False
                elif message.role in ("assistant", "tool"):
                    answered = True
        if not rendering.is_inside_turn:
            rendering.last_turn_from = start
            self._keep(cache_key, rendering)
        last_step = rendering.add_all_but_last_step(messages[start:], passages)
        if rendering.is_inside_turn:
            self._keep(cache_key, rendering)
        rendering.end_turn(last_step, finished=False)
        rendering.older_turns = rendering.turns_before(max(rendering.last_turn_from, input_from))
        return rendering

    def _keep(self, key: Hashable | None, rendering: Rendering) -> None:
        if key is not None and rendering.steps and rendering.size <= self._cache.maxsize:
            copy = rendering.copy()
            with self._lock:
                self._cache[key] = copy


def _suits(cached: Rendering, target: Target) -> bool:
    return cached.target == target and all(
        target.descriptions.get(unseen.key) == unseen.description for unseen in cached.unseen
    )


def _still_holds(cached: Rendering, messages: list[Message], passages: Sequence[Passage]) -> bool:
    """Whether these messages begin with the cached ones, and what follows changes none of them."""
    covered = len(cached.source)
    # Lists compare by identity first, so this is quick for messages from a store's cache.
    if covered >= len(messages) or cached.source != messages[:covered]:
        return False
    if not cached.is_inside_turn:
        return messages[covered].role == "user"
    if not _starts_step(messages[covered - 1], messages[covered]):
        return False
    for message in messages[covered:]:
        if message.role == "user":
            return True
        if message.refused or (message.passages and message.passages != cached.passages):
            return False
    return not passages or tuple(passages) == cached.passages


def _step_starts(turn: Sequence[Message], position: int, target: Target) -> Iterator[int]:
    """Where in the turn a later step begins."""
    if any(message.refused for message in turn):  # A refusal covers all the input before it.
        return
    must_go_on = False
    for index, (previous, message) in enumerate(pairwise(turn), 1):
        if previous.role == "assistant":
            # A provider-run tool may give its result in the next answer, and they go together.
            must_go_on = any(part.type == "server_tool" for part in previous.parts)
        if (
            not must_go_on
            and _starts_step(previous, message)
            and not target.hides(position + index)
        ):
            yield index


def _starts_step(previous: Message, message: Message) -> bool:
    if message.role != "assistant" or previous.role == "assistant" or message.private:
        return False
    return bool(message.tool_calls or (previous.role == "tool" and message.text.strip()))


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
