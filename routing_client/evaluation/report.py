"""What the stored turns say about each route."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import accumulate

from routing_client.core.intervals import Interval, wilson
from routing_client.turns.rollouts import RolloutReport
from routing_history.totals import ScoreGroup, Timing, TurnGroup, TurnTotals
from routing_history.usage import Usage, UsageTotal

CAUTION = (
    "Routes that got different traffic are not a fair comparison. For one, use `compare` or a "
    "rollout."
)


@dataclass(frozen=True, slots=True)
class ScoreSummary:
    mean: float
    count: int
    interval: Interval
    """95%. It allows for the scores of one session not being independent."""


@dataclass(frozen=True, slots=True)
class Percentiles:
    """In seconds, to three digits."""

    median: float
    p95: float


@dataclass(frozen=True, slots=True, kw_only=True)
class RouteReport:
    """One route's row."""

    turns: int
    """Those that it answered."""
    failed_turns: int
    """Those that failed with it as the last route tried."""
    causes: Mapping[str, int]
    """Its failed attempts, by the name of the error's class."""
    failovers: int
    """The turns on which it failed and another route answered."""
    escalations: Mapping[str, int]
    """How often a cascade passed a turn on from it, by cause."""
    regenerated: int
    cost_per_turn: float | None
    """The mean in dollars, with each turn's side calls and failed attempts, where it is known."""
    usage: Usage
    """All that was billed on this route."""
    scores: Mapping[str, ScoreSummary]
    first_token: Percentiles | None = None
    """Of the turns that were streamed."""
    duration: Percentiles | None = None
    days: "Mapping[date, RouteReport]" = field(default_factory=dict, repr=False)
    """The same for each day in UTC, without the times."""

    @property
    def failed_attempts(self) -> int:
        return sum(self.causes.values())

    @property
    def cached_share(self) -> float | None:
        """Of its input tokens."""
        usage = self.usage
        return usage.cached_tokens / usage.input_tokens if usage.input_tokens else None


@dataclass(frozen=True, slots=True)
class Report:
    routes: Mapping[str, RouteReport]
    """Each route that has been tried, by name."""
    rollouts: Mapping[str, RolloutReport]
    """Each of the client's. A verdict rests on all its sessions, whatever the report's filters."""
    caution: str = CAUTION


def rows_of(totals: TurnTotals, usage: Sequence[UsageTotal]) -> dict[str, RouteReport]:
    groups: defaultdict[str, list[TurnGroup]] = defaultdict(list)
    for group in totals.groups:
        for route in {group.route, *(setback.route for setback in group.setbacks)}:
            if route is not None:
                groups[route].append(group)
    rows = {}
    for route, own in sorted(groups.items()):
        billed = [total for total in usage if total.route == route]
        scores = [group for group in totals.scores if group.route == route]
        rows[route] = replace(
            _row(route, None, own, billed, scores),
            duration=_percentiles([t for t in totals.durations if t.route == route]),
            first_token=_percentiles([t for t in totals.first_tokens if t.route == route]),
            days={
                day: _row(route, day, own, billed, scores) for day in sorted({g.day for g in own})
            },
        )
    return rows


def _row(
    route: str,
    day: date | None,
    groups: Sequence[TurnGroup],
    billed: Sequence[UsageTotal],
    scores: Sequence[ScoreGroup],
) -> RouteReport:
    groups = [group for group in groups if day in (None, group.day)]
    answered = [group for group in groups if group.route == route and group.is_answered]
    causes, escalations, failovers = Counter[str](), Counter[str](), 0
    for group in groups:
        own = [setback for setback in group.setbacks if setback.route == route]
        for setback in own:
            (escalations if setback.is_escalation else causes)[setback.cause] += group.turns
        has_failed = any(not setback.is_escalation for setback in own)
        failovers += group.turns if has_failed and group.is_answered and group.route != route else 0
    priced = sum(group.priced_turns for group in answered)
    return RouteReport(
        turns=sum(group.turns for group in answered),
        failed_turns=sum(g.turns for g in groups if g.route == route and g.has_failed),
        causes=dict(causes.most_common()),
        failovers=failovers,
        escalations=dict(escalations.most_common()),
        regenerated=sum(group.regenerated for group in answered),
        cost_per_turn=sum(group.cost for group in answered) / priced if priced else None,
        usage=sum((total.usage for total in billed if day in (None, total.day)), Usage()),
        scores={
            group.name: _summary(group)
            for group in sorted(scores, key=lambda g: g.name)
            if group.day == day
        },
    )


def _summary(group: ScoreGroup) -> ScoreSummary:
    mean = group.total / group.scores
    # As if all scores of a session were one, which is the worst case.
    return ScoreSummary(mean, group.scores, wilson(mean, group.scores**2 / group.squared_counts))


def _percentiles(timings: list[Timing]) -> Percentiles | None:
    if not timings:
        return None
    timings.sort()
    ranks = list(accumulate(timing.turns for timing in timings))
    median, p95 = (timings[bisect_left(ranks, share * ranks[-1])].seconds for share in (0.5, 0.95))
    return Percentiles(median, p95)
