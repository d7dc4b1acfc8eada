"""Token counts and cost, in the same terms for every provider."""

from datetime import UTC, datetime
from functools import partial

from pydantic import AwareDatetime, Field

from routing_history.messages import Value


class Usage(Value):
    """`input_tokens` includes the cached ones, and `output_tokens` includes reasoning."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    cost: float | None = None
    """US dollars at list price; None if the price of any of these tokens is unknown."""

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
        )


class UsageRecord(Value):
    """One model call. `route` is None for a model that is not a route, such as a router's."""

    route: str | None = None
    model: str
    task: str = "chat"
    usage: Usage
    created_at: AwareDatetime = Field(default_factory=partial(datetime.now, UTC))


class UsageTotal(Value):
    """The sum of the calls to one model on one route."""

    route: str | None
    model: str
    calls: int
    usage: Usage
