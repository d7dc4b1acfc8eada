"""How long to keep trying a route."""

import random
from dataclasses import dataclass

from routing_history.errors import ConfigurationError


@dataclass(frozen=True, slots=True, kw_only=True)
class RetryPolicy:
    """Applies to each model call. Times are in seconds."""

    retries: int = 2
    """Further tries on a route after a transient error, before its fallbacks."""
    initial_delay: float = 0.5
    """The first wait, which doubles each time and is jittered."""
    max_delay: float = 2.0
    """The longest wait, whatever `Retry-After` asks for."""
    patience: float = 10.0
    """After this long on a route, a fallback is tried instead of a retry."""
    cooldown: float = 30.0
    """How long a failed route is tried only after its fallbacks."""

    def __post_init__(self) -> None:
        if min(self.retries, self.initial_delay, self.max_delay, self.patience, self.cooldown) < 0:
            raise ConfigurationError(f"No value of {self} may be negative.")

    def delay(self, failures: int, retry_after: float | None) -> float:
        if retry_after is None:
            backoff = min(self.initial_delay * 2.0 ** min(failures - 1, 32), self.max_delay)
            return backoff * random.uniform(0.5, 1)
        return min(retry_after + random.uniform(0, self.initial_delay / 4), self.max_delay)
