"""A rollout's verdict, which every worker keeps an eye on as it goes."""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from routing_client.core.groups import Rollout
from routing_client.core.intervals import Interval, difference
from routing_client.core.routes import Route
from routing_client.turns.time_limits import RunningWork
from routing_history.errors import HistoryError
from routing_history.forks import after_fork_in_child
from routing_history.provider import Store
from routing_history.totals import Moments, SideTotals, TrialTotals

logger = logging.getLogger(__name__)

RolloutOutcome = Literal["undecided", "promote", "roll_back"]

_SESSIONS_PER_TURN = 50
"""A look at the sums is paid for by one turn for each so many sessions that it reads."""
_LONGEST_PAUSE = 60.0
_MOST_SESSIONS_IN_TURN = 2_000
_LONGEST_WAIT_IN_TURN = 2.0
"""A worker's first look may prove to be a long one. It then goes on without the turn."""


@dataclass(frozen=True, slots=True)
class RolloutSide:
    route: str
    sessions: int
    scored_sessions: int
    mean_score: float | None
    """Over sessions. A scored turn that this side failed to answer counts as 0."""
    answered_share: float | None


@dataclass(frozen=True, slots=True)
class RolloutReport:
    """Where a rollout stands. It may be read at any time."""

    outcome: RolloutOutcome
    control: RolloutSide
    candidate: RolloutSide
    score: str
    margin: float
    difference: Interval
    """Holds the candidate's true mean score less the control's."""


@dataclass(slots=True)
class _Look:
    """When a worker last looked at a trial's sums."""

    at: float = 0.0
    sessions: int = 0
    turns_since: int = 0
    task: asyncio.Task[None] | None = None

    @property
    def is_due(self) -> bool:
        if self.task and not self.task.done() and self.task.get_loop().is_running():
            return False
        is_old = time.monotonic() - self.at > _LONGEST_PAUSE
        return is_old or self.turns_since * _SESSIONS_PER_TURN > self.sessions


class RolloutWatch:
    def __init__(self, store: Store, running: RunningWork) -> None:
        self._store, self._running = store, running
        self._looks: dict[str, _Look] = {}
        self._rolled_back: set[str] = set()
        after_fork_in_child(self._forget_looks)

    async def is_rolled_back(self, route: Route) -> bool:
        """Now and then this also judges the rollout, so that nobody need read a report."""
        assert route.rollout is not None
        key = route.rollout.candidacy(route.label)
        if key not in self._rolled_back and await self._store.is_rolled_back(key):
            self._rolled_back.add(key)
        look = self._looks.setdefault(key, _Look())
        look.turns_since += 1
        if key not in self._rolled_back and look.is_due:
            look.at, look.turns_since = time.monotonic(), 0
            look.task = self._running.start(self._judge_quietly(route))
            if look.sessions <= _MOST_SESSIONS_IN_TURN:
                await asyncio.wait([look.task], timeout=_LONGEST_WAIT_IN_TURN)
        return key in self._rolled_back

    async def judge(self, route: Route) -> RolloutReport:
        """Work out where a rollout stands, and store that if it is "roll_back"."""
        assert route.rollout is not None
        rollout, key = route.rollout, route.rollout.candidacy(route.label)
        totals = await self._store.sum_trial(rollout.trial(route.label), rollout.score)
        self._looks[key] = _Look(time.monotonic(), sum(side.answers.sessions for side in totals))
        outcome = outcome_of(totals, rollout.margin)
        if await self._store.is_rolled_back(key):
            outcome = "roll_back"
        elif outcome == "roll_back":
            await self._store.roll_back(key)
            logger.warning("Rollout %r has rolled back %r", route.label, rollout.candidate)
        if outcome == "roll_back":
            self._rolled_back.add(key)
        return _report(rollout, totals, outcome)

    def _forget_looks(self) -> None:
        """A look that was under way never ends in a forked process."""
        self._looks = {}

    async def _judge_quietly(self, route: Route) -> None:
        with suppress(HistoryError):  # The next look makes up for it.
            await self.judge(route)


def outcome_of(totals: TrialTotals, margin: float) -> RolloutOutcome:
    """Few sessions may be scored, so failures are also judged by themselves, over all sessions."""
    control, candidate = totals
    scores = difference(candidate.scores, control.scores)
    answers = difference(candidate.answers, control.answers)
    if scores.high < 0 or answers.high < -margin:
        return "roll_back"
    return "promote" if min(scores.low, answers.low) > -margin else "undecided"


def _report(rollout: Rollout, totals: TrialTotals, outcome: RolloutOutcome) -> RolloutReport:
    def side(name: str, sums: SideTotals) -> RolloutSide:
        counts = sums.answers.sessions, sums.scores.sessions
        return RolloutSide(name, *counts, _mean(sums.scores), _mean(sums.answers))

    return RolloutReport(
        outcome=outcome,
        control=side(rollout.control, totals.control),
        candidate=side(rollout.candidate, totals.candidate),
        score=rollout.score,
        margin=rollout.margin,
        difference=difference(totals.candidate.scores, totals.control.scores),
    )


def _mean(moments: Moments) -> float | None:
    return moments.total / moments.sessions if moments.sessions else None
