"""The pieces of a rendered turn. Each is rendered, measured and encoded once."""

from collections.abc import Callable, Hashable, Sequence
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from routing_adapters.handoff.tokens import estimate_messages
from routing_adapters.profile import Profile
from routing_adapters.protocol import RenderedTurn
from routing_history.messages import Message


class Sizes(NamedTuple):
    """Estimated tokens, with the shares that fitting can take out of a turn."""

    tokens: int = 0
    results: int = 0
    """What shortening the tool results would save."""
    rounds: int = 0
    """What leaving out the rounds of tool calls would save beyond that."""


class Step(RenderedTurn):
    """A turn's input, one round of tool calls with their results, or the answer after them.

    A turn without tool calls is a single step.
    """

    __slots__ = ("_edited", "before", "has_media", "is_round", "start", "turn")
    tokens: int

    def __init__(
        self,
        messages: Sequence[Message],
        tokens: int,
        start: int,
        turn: int,
        before: Sizes,
        has_media: bool = False,
        is_round: bool = False,
    ) -> None:
        super().__init__(messages, tokens)
        self.start = start
        """The position of its first message in the stored history."""
        self.turn = turn
        self.before = before
        """The sum over all earlier steps."""
        self.has_media = has_media
        self.is_round = is_round
        """Whether its turn is still valid without it."""
        self._edited: tuple[Hashable, Step] | None = None

    def edited(
        self, key: Hashable, edit: Callable[[], Sequence[Message]], profile: Profile
    ) -> "Step":
        """A copy with the messages that `edit` gives. It is reused while `key` stays the same."""
        edited = self._edited
        if edited is None or edited[0] != key:
            messages = edit()
            tokens = estimate_messages(messages, profile)
            copy = Step(messages, tokens, self.start, self.turn, self.before, self.has_media)
            edited = self._edited = (key, copy)
        return edited[1]


def as_turn(steps: Sequence[Step]) -> RenderedTurn:
    if len(steps) == 1:
        return steps[0]
    messages = list(chain.from_iterable(map(attrgetter("messages"), steps)))
    return RenderedTurn(messages, sum(map(attrgetter("tokens"), steps)), steps)
