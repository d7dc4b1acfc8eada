"""What `compare` has found."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import ceil
from typing import Literal

from routing_client.core.intervals import Interval, wilson
from routing_client.evaluation.report import Percentiles
from routing_history.usage import Usage

CaseOutcome = Literal["win", "tie", "loss", "failure", "unjudged"]


@dataclass(frozen=True, slots=True, kw_only=True)
class ComparedAnswer:
    """One model call's."""

    route: str
    text: str
    """With any tool calls written out."""
    usage: Usage
    seconds: float | None


@dataclass(frozen=True, slots=True, kw_only=True)
class ComparedTurn:
    """A stored answer beside the candidate's."""

    session_id: str
    turn_id: str
    question: str
    stored: ComparedAnswer
    candidate: ComparedAnswer | None
    outcome: CaseOutcome
    """For the candidate. It is "unjudged" if the judge gave no verdict that could be read."""
    judge_disagreed: bool = False
    """The judge's verdict changed with the order of the answers, which makes a tie."""
    error: Exception | None = None
    """What stopped the candidate or the judge."""
    usage: Usage
    """All that was billed for it, with the judge's calls."""


@dataclass(frozen=True, slots=True)
class ComparedSide:
    """Over the turns that both sides have answered."""

    usage: Usage
    duration: Percentiles | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Comparison:
    """A candidate against stored answers. Wins, ties, losses and failures are the candidate's."""

    route: str
    judge: str
    sampled: int
    """How many turns were to be compared."""
    estimate: Usage
    """What all of them were expected to take, with the judge's calls."""
    cases: Sequence[ComparedTurn] = field(default=(), repr=False)
    note: str = ""
    """Why there was nothing to compare, or why the run ended early."""

    @property
    def wins(self) -> int:
        return len(self._with("win"))

    @property
    def ties(self) -> int:
        return len(self._with("tie"))

    @property
    def losses(self) -> int:
        return len(self._with("loss"))

    @property
    def failures(self) -> int:
        """The turns on which the candidate gave no answer."""
        return len(self._with("failure"))

    @property
    def unjudged(self) -> int:
        """The turns on which the judge failed, or gave a verdict that could not be read."""
        return len(self._with("unjudged"))

    @property
    def disagreements(self) -> int:
        """The ties that come from the judge disagreeing with itself."""
        return sum(case.judge_disagreed for case in self.cases)

    @property
    def win_rate(self) -> float | None:
        """Of the judged turns, with a tie as half a win. At 0.5 neither side is preferred."""
        judged = self.wins + self.ties + self.losses
        return (self.wins + self.ties / 2) / judged if judged else None

    @property
    def interval(self) -> Interval:
        """95%, for `win_rate`. It allows for the turns of one session not being independent."""
        counts = Counter(case.session_id for case in self._with("win", "tie", "loss")).values()
        independent = sum(counts) ** 2 / sum(count**2 for count in counts) if counts else 0
        return wilson(self.win_rate or 0.0, independent)

    @property
    def worst(self) -> list[ComparedTurn]:
        """The losses, then the failures."""
        return self._with("loss") + self._with("failure")

    @property
    def stored(self) -> ComparedSide:
        return _side([case.stored for case in self.cases if case.candidate])

    @property
    def candidate(self) -> ComparedSide:
        return _side([case.candidate for case in self.cases if case.candidate])

    @property
    def usage(self) -> Usage:
        """What these cases were billed, with the judge's calls."""
        return sum((case.usage for case in self.cases), Usage())

    def _with(self, *outcomes: CaseOutcome) -> list[ComparedTurn]:
        return [case for case in self.cases if case.outcome in outcomes]


def _side(answers: Sequence[ComparedAnswer]) -> ComparedSide:
    usage = sum((answer.usage for answer in answers), Usage())
    times = sorted(answer.seconds for answer in answers if answer.seconds is not None)
    if not times:
        return ComparedSide(usage, None)
    median, p95 = (times[ceil(share * len(times)) - 1] for share in (0.5, 0.95))
    return ComparedSide(usage, Percentiles(float(f"{median:.3g}"), float(f"{p95:.3g}")))
