"""Token counts and cost, in the same terms for every provider."""

from collections.abc import Iterable
from datetime import UTC, date, datetime
from functools import partial
from typing import NamedTuple

from pydantic import AwareDatetime, Field

from routing_history.messages import Value

NOBODY = ""
"""In place of a metadata key, for the counter that all calls without some key share."""


class Usage(Value):
    """`input_tokens` includes the cached ones, and `output_tokens` includes reasoning."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    cost: float | None = None
    """US dollars at list price; None if the price of any of these tokens is unknown."""
    estimated: bool = False
    """Some of these counts are our own estimate, because the provider reported none."""

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        costs = [part.cost for part in (self, other) if part.total_tokens or part.cost is not None]
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            cache_write_tokens=self.cache_write_tokens + other.cache_write_tokens,
            reasoning_tokens=self.reasoning_tokens + other.reasoning_tokens,
            cost=None if not costs or None in costs else sum(filter(None, costs), 0.0),
            estimated=self.estimated or other.estimated,
        )


class UsageRecord(Value):
    """One model call. `route` is None for a model that is not a route, such as a router's."""

    route: str | None = None
    model: str
    task: str = "chat"
    usage: Usage
    created_at: AwareDatetime = Field(default_factory=partial(datetime.now, UTC))
    turn_id: str | None = None
    shared_spenders: tuple[tuple[str, str], ...] = Field(default=(), exclude=True)
    """Who is charged for it beside its session and that session's owners. This is not stored."""

    @property
    def day(self) -> date:
        """The day of the call, in UTC."""
        return self.created_at.astimezone(UTC).date()


class UsageTotal(Value):
    """The sum of the calls to one model on one route."""

    route: str | None
    model: str
    calls: int
    usage: Usage
    day: date | None = None
    """The day in UTC, if the totals were asked for by day."""


class Spending(NamedTuple):
    """What counts against a budget. A call with no known price adds no dollars."""

    usd: float = 0.0
    tokens: int = 0

    def plus(self, usage: Usage) -> "Spending":
        return Spending(self.usd + (usage.cost or 0.0), self.tokens + usage.total_tokens)


def in_order(totals: Iterable[UsageTotal]) -> list[UsageTotal]:
    """Totals by day, then route, then model."""
    return sorted(totals, key=lambda total: (total.day or date.min, total.route or "", total.model))
