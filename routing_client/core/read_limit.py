"""What is known about a server that may read only a part of a request, and not say so."""

import time
from dataclasses import dataclass

_TRUSTED_SECONDS = 600
_TRUSTED_CALLS = 25


@dataclass(slots=True)
class ReadLimit:
    """One route's. All sessions of a client share it."""

    window: int | None = None
    """The most tokens that the server reads, if it was found to have such a limit."""
    cleared_size: float = 0
    """A low count for a request of up to this many tokens has proved to be no sign of a cut."""
    first_count: int | None = None
    counts_vary: bool = False
    """Stand-ins and some proxies report the same count for every request."""
    fitted_calls: int = 0
    """The calls that have lost history to the window since it was measured."""
    measured_at: float = 0.0

    @property
    def is_stale(self) -> bool:
        """Whether to measure again, as the server may have been given a larger window."""
        is_old = time.monotonic() - self.measured_at > _TRUSTED_SECONDS
        return is_old or self.fitted_calls > _TRUSTED_CALLS

    def note_window(self, window: int | None) -> None:
        self.window, self.fitted_calls, self.measured_at = window, 0, time.monotonic()

    def note_count(self, tokens: int) -> None:
        self.first_count = self.first_count or tokens
        self.counts_vary = self.counts_vary or tokens != self.first_count
        if self.window and tokens > self.window:
            self.note_window(None)
