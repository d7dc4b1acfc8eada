"""Sums over many turns, which a store works out so that a report need not read each one."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, date
from statistics import fmean
from typing import NamedTuple

from routing_history.turns import TurnRecord

_STOP = "CancelledError"


class Setback(NamedTuple):
    """An attempt that failed, or a cascade's escalation."""

    route: str
    cause: str
    is_escalation: bool = False


class TurnFacts(NamedTuple):
    """What a report needs of one turn."""

    route: str | None
    """Who answered, or else who was tried last."""
    is_answered: bool
    has_failed: bool
    setbacks: tuple[Setback, ...]
    cost: float | None
    """None if the price of some of its tokens is unknown."""
    seconds: float | None
    first_token_seconds: float | None

    @classmethod
    def of(cls, turn: TurnRecord) -> "TurnFacts":
        tried = turn.attempts[-1].route if turn.attempts else None
        is_whole = turn.finish_reason is not None and turn.ended_at is not None
        seconds = (turn.ended_at - turn.started_at).total_seconds() if turn.ended_at else None
        return cls(
            route=turn.route if turn.route or is_whole else tried,
            is_answered=turn.route is not None and turn.error is None,
            has_failed=turn.status == "failed",
            setbacks=(
                *(Setback(a.route, a.error) for a in turn.attempts if a.error and a.error != _STOP),
                *(Setback(each.route, each.cause, True) for each in turn.escalations),
            ),
            cost=turn.usage.cost if turn.usage.total_tokens else turn.usage.cost or 0.0,
            seconds=_rounded(seconds) if is_whole else None,
            first_token_seconds=_rounded(turn.first_token_seconds),
        )


class TurnGroup(NamedTuple):
    """Turns that are alike in all that a report counts."""

    day: date
    route: str | None
    is_answered: bool
    has_failed: bool
    setbacks: tuple[Setback, ...]
    turns: int
    regenerated: int
    priced_turns: int
    cost: float


class Timing(NamedTuple):
    """How many of a route's turns took this long."""

    route: str
    seconds: float
    turns: int


class ScoreGroup(NamedTuple):
    """The scores of one name for a route's turns."""

    route: str
    name: str
    day: date | None
    """None for the sum over all days."""
    scores: int
    total: float
    squared_counts: int
    """The sum, over sessions, of the square of each one's number of scores."""


class TurnTotals(NamedTuple):
    groups: Sequence[TurnGroup]
    durations: Sequence[Timing]
    first_tokens: Sequence[Timing]
    scores: Sequence[ScoreGroup]


class Moments(NamedTuple):
    """Of one number for each session."""

    sessions: int = 0
    total: float = 0.0
    squares: float = 0.0

    @classmethod
    def of(cls, values: Sequence[float]) -> "Moments":
        return cls(len(values), sum(values), sum(value * value for value in values))


class SideTotals(NamedTuple):
    """One side of a rollout. A turn that it failed to answer counts as 0 in both."""

    scores: Moments = Moments()
    """The mean score of each session that has one."""
    answers: Moments = Moments()
    """The share of each session's turns that it answered."""


class TrialTotals(NamedTuple):
    control: SideTotals = SideTotals()
    candidate: SideTotals = SideTotals()


def sum_turns(sessions: Iterable[Iterable[TurnRecord]]) -> TurnTotals:
    """The sums, for a store that has no database to work them out."""
    groups: defaultdict[tuple[date, TurnFacts], list[tuple[bool, float | None]]] = defaultdict(list)
    durations, first_tokens = Counter[tuple[str, float]](), Counter[tuple[str, float]]()
    scores: defaultdict[tuple[str, str, date | None], list[list[float]]] = defaultdict(list)
    for turns in sessions:
        own: defaultdict[tuple[str, str, date | None], list[float]] = defaultdict(list)
        for turn in turns:
            facts, day = TurnFacts.of(turn), turn.started_at.astimezone(UTC).date()
            alike = facts._replace(cost=None, seconds=None, first_token_seconds=None)
            groups[day, alike].append((turn.regenerated, facts.cost))
            if facts.route and facts.is_answered:
                if facts.seconds is not None:
                    durations[facts.route, facts.seconds] += 1
                if facts.first_token_seconds is not None:
                    first_tokens[facts.route, facts.first_token_seconds] += 1
                for name, value in turn.scores.items():
                    own[facts.route, name, day].append(value)
                    own[facts.route, name, None].append(value)
        for key, values in own.items():
            scores[key].append(values)
    return TurnTotals(
        groups=[_group(day, facts, each) for (day, facts), each in groups.items()],
        durations=[Timing(*key, count) for key, count in durations.items()],
        first_tokens=[Timing(*key, count) for key, count in first_tokens.items()],
        scores=[
            ScoreGroup(
                *key, sum(map(len, each)), sum(map(sum, each)), sum(len(v) ** 2 for v in each)
            )
            for key, each in scores.items()
        ],
    )


def sum_trial(sessions: Iterable[Iterable[TurnRecord]], trial: str, score: str) -> TrialTotals:
    """The same for a rollout's two sides."""
    scores, answers = defaultdict[bool, list[float]](list), defaultdict[bool, list[float]](list)
    for turns in sessions:
        sides: defaultdict[bool, list[tuple[bool, float | None]]] = defaultdict(list)
        for turn in turns:
            if (given := turn.assignment) and given.trial == trial:
                sides[given.is_candidate].append((given.failed, turn.scores.get(score)))
        for side, own in sides.items():
            answers[side].append(fmean(not failed for failed, _ in own))
            if scored := [0 if failed else value for failed, value in own if value is not None]:
                scores[side].append(fmean(scored))
    return TrialTotals(
        *(SideTotals(Moments.of(scores[side]), Moments.of(answers[side])) for side in (False, True))
    )


def _group(day: date, facts: TurnFacts, turns: list[tuple[bool, float | None]]) -> TurnGroup:
    costs = [cost for _, cost in turns if cost is not None]
    counts = len(turns), sum(regenerated for regenerated, _ in turns), len(costs), sum(costs)
    return TurnGroup(day, facts.route, facts.is_answered, facts.has_failed, facts.setbacks, *counts)


def _rounded(seconds: float | None) -> float | None:
    """To three digits, so that a million turns have only a few thousand different times."""
    return None if seconds is None else float(f"{seconds:.3g}")
