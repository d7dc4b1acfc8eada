"""List prices and context windows, from the catalogue that genai-prices ships. Never fetched."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from routing_history.usage import Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

# Only their vendors serve these, so at an unknown address they mean a proxy. Open weights
# (gpt-oss, deepseek-r1, mistral-nemo) and tagged names (smollm2:135m) may be on the user's machine.
_HOSTED_ONLY = re.compile(
    r"(gpt-(?!oss)|o\d|claude-|gemini-|grok-|deepseek-(chat|reasoner|flash|v4))[\w.@-]*"
    r"|[a-z]+[sx]tral-([\w-]+-)?(latest|\d{4})"
)
# These name an API that anyone may serve, and so say nothing about who bills for it.
_PROTOCOLS = (None, "openai", "anthropic", "litellm_proxy", "openai_like", "custom_openai")
_GPT_OUTPUT_RESERVE = 128_000


@dataclass(frozen=True, slots=True)
class Listing:
    """What the catalogue says of one model. An unlisted model has no window and no cost."""

    provider: Provider | None = None
    model: ModelInfo | None = None

    @property
    def context_window(self) -> int | None:
        """How many tokens a request may hold."""
        if self.model is None or not (window := self.model.context_window):
            return None
        # From GPT-5 on, the listed window includes a share that only output may use.
        if window >= 400_000 and re.search(r"gpt-[5-9]", self.model.id):
            return window - _GPT_OUTPUT_RESERVE
        return window

    def priced(self, usage: Usage, **other_units: int) -> Usage:
        """`usage` with its cost. `other_units` are genai-prices' own, such as `web_searches`."""
        if self.provider is None or self.model is None or not usage.total_tokens:
            return usage
        import genai_prices

        units = genai_prices.Usage(
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cache_read_tokens=usage.cached_tokens,
            cache_write_tokens=usage.cache_write_tokens,
            **{name: count for name, count in other_units.items() if count},
        )
        try:
            price = self.model.calc_price(units, self.provider)
        except ValueError:  # Counts that contradict each other have no price.
            return usage
        if price.model_price.input_mtok is None:
            return usage
        return usage.model_copy(update={"cost": float(price.total_price)})


@lru_cache(maxsize=1024)
def find_listing(model: str, *, endpoint: str = "", provider: str | None = None) -> Listing:
    """Look up a bare model name at a base URL, or at a provider such as "gemini" or "bedrock"."""
    from genai_prices.data_snapshot import find_provider_by_id, get_snapshot

    sellers = get_snapshot().providers
    seller = next((s for s in sellers if re.match(s.api_pattern, endpoint)), None)
    if seller is None and provider is not None and provider not in _PROTOCOLS:
        seller = find_provider_by_id(sellers, provider)
    elif seller is None and _HOSTED_ONLY.fullmatch(model):
        seller = next((s for s in sellers if s.model_match and s.model_match.is_match(model)), None)
    if seller is None:
        return Listing()
    return Listing(seller, seller.find_model(model, all_providers=sellers))
