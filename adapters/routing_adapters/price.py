"""What a model's tokens cost."""

from typing import Annotated

from pydantic import Field

from routing_history.messages import Value
from routing_history.usage import Usage

Rate = Annotated[float, Field(ge=0, strict=True)]


class Price(Value):
    """US dollars for a million tokens. A cache rate that is left out equals `input`."""

    input: Rate
    output: Rate
    cached: Rate | None = None
    cache_write: Rate | None = None

    def cost(self, usage: Usage) -> float:
        """What these tokens cost, in US dollars."""
        uncached = max(usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens, 0)
        cached = self.input if self.cached is None else self.cached
        written = self.input if self.cache_write is None else self.cache_write
        return (
            uncached * self.input
            + usage.cached_tokens * cached
            + usage.cache_write_tokens * written
            + usage.output_tokens * self.output
        ) / 1_000_000
