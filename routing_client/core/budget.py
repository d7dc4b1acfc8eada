"""A limit on what a session or its owner may spend."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Literal

from routing_history.errors import ConfigurationError
from routing_history.usage import NOBODY, Spending

Spender = str | tuple[str, str]
"""A session's id, or a metadata key with its value."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Budget:
    """A limit that is checked before each request to a model. Give `usd`, `tokens` or both.

    Raises:
        ConfigurationError: It has no limit, or a setting is malformed.
    """

    usd: float | None = None
    """US dollars. Every route then needs a known price."""
    tokens: int | None = None
    """Input and output tokens together."""
    per: str | None = None
    """A metadata key. Calls with the same value share the budget, and so do all without one.

    With None, each session has its own, and the calls that have no session share one.
    """
    period: Literal["day", "month"] | None = None
    """When it renews, in UTC. With None, it never does."""
    step_down: str | None = None
    """The route that answers once it is spent. With None, calls raise `BudgetExceededError`."""

    def __post_init__(self) -> None:
        if self.usd is None and self.tokens is None:
            raise ConfigurationError("A budget needs a limit. Give `usd` or `tokens`.")
        for name, limit in (("usd", self.usd), ("tokens", self.tokens)):
            is_number = isinstance(limit, int | float) and not isinstance(limit, bool)
            if limit is not None and not (is_number and 0 <= limit < math.inf):
                raise ConfigurationError(
                    f"A budget's `{name}` must be a number from 0 up, not {limit!r}."
                )
        if not (self.per is None or (isinstance(self.per, str) and self.per)):
            raise ConfigurationError("A budget's `per` must be a metadata key, such as 'user'.")
        if self.period not in (None, "day", "month"):
            raise ConfigurationError(
                f"A budget's `period` is {self.period!r}. Use 'day' or 'month', or leave it out."
            )

    def __str__(self) -> str:
        usd = [] if self.usd is None else [f"${self.usd:g}"]
        tokens = [] if self.tokens is None else [f"{self.tokens:,} tokens"]
        return " or ".join(usd + tokens) + (f" a {self.period}" if self.period else "")

    def spender(self, session_id: str | None, metadata: Mapping[str, str]) -> Spender:
        """Whose counter a call is checked against."""
        if self.per is None:
            return (NOBODY, "") if session_id is None else session_id
        return (self.per, metadata[self.per]) if self.per in metadata else (NOBODY, self.per)

    def is_spent(self, spent: Spending) -> bool:
        limits = (spent.usd, self.usd), (spent.tokens, self.tokens)
        return any(limit is not None and amount >= limit for amount, limit in limits)

    def starts(self, today: date) -> date | None:
        """The first day of the period that holds `today`."""
        if self.period is None:
            return None
        return today if self.period == "day" else today.replace(day=1)

    def renews(self, today: date) -> datetime | None:
        """The start of the next period."""
        if (start := self.starts(today)) is None:
            return None
        later = start + timedelta(days=1 if self.period == "day" else 31)
        return datetime.combine(self.starts(later) or later, time(), UTC)
