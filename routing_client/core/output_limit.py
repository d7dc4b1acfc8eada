"""What a server's refusals have said about the output that it allows."""

import time
from dataclasses import dataclass, field

_TRUSTED_SECONDS = 600


@dataclass(frozen=True, slots=True)
class OutputLimit:
    most: int | None = None
    """For any request."""
    window: int | None = None
    """For the input and the output together."""
    learnt_at: float = field(default_factory=time.monotonic)

    @property
    def is_stale(self) -> bool:
        """Whether the server may have been given a higher limit since."""
        return time.monotonic() - self.learnt_at > _TRUSTED_SECONDS
