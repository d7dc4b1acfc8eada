"""List prices and context windows, from the catalogue that genai-prices ships. Never fetched."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from routing_adapters.price import Price
from routing_history.messages import bare_model
from routing_history.usage import Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

# Only their vendors serve these, so at an unknown address they mean a proxy. Open weights
# (gpt-oss, deepseek-r1, mistral-nemo) and tagged names (smollm2:135m) may be on the user's machine.
_HOSTED_ONLY = re.compile(
    r"(gpt-(?!oss)|o\d|claude-|gemini-|grok-|deepseek-(chat|reasoner|flash|v4))[\w.@-]*"
    r"|[a-z]+[sx]tral-([\w-]+-)?(latest|\d{4})"
)
# These name an API that anyone may serve, and so say nothing about who bills for it.
_PROTOCOLS = (None, "openai", "anthropic", "litellm_proxy", "openai_like", "custom_openai")
_GPT_OUTPUT_RESERVE = 128_000
_UNUSUAL_RATES = ("requests_kcount", "output_reasoning_mtok")
_TERMS = {
    **dict.fromkeys(("trafficType", "serviceTier", "service_tier"), "service_tier"),
    "speed": "speed",
}
"""The fields that select a price, each with the catalogue's name for it."""


@dataclass(frozen=True, slots=True)
class Listing:
    """What the catalogue says of one model. An unlisted model has no window and no cost."""

    model: ModelInfo | None = None
    own_price: Price | None = None
    endpoint: str = ""

    @property
    def context_window(self) -> int | None:
        """How many tokens a request may hold."""
        if self.model is None or not (window := self.model.context_window):
            return None
        # From GPT-5 on, the listed window includes a share that only output may use.
        if window >= 400_000 and re.search(r"gpt-[5-9]", self.model.id):
            return window - _GPT_OUTPUT_RESERVE
        return window

    @property
    def price(self) -> Price | None:
        """The route's own price, else today's list price for a short request."""
        if self.own_price or self.model is None:
            return self.own_price
        return _list_price(self.model.get_prices(datetime.now(UTC)), 0)

    def for_model(self, model: str) -> Listing:
        """Another model at the same address, such as one that this model consulted."""
        return find_listing(model, endpoint=self.endpoint, price=self.own_price)

    def estimate(self, usage: Usage, request_fields: Mapping[str, Any]) -> float | None:
        """The cost of counts alone, at the tier that a request's fields ask for."""
        return self.priced(usage.model_copy(update={"cost": None}), request_fields).cost

    def priced(
        self, usage: Usage, terms: Mapping[str, Any] | None = None, **other_units: int
    ) -> Usage:
        """`usage` with its cost: at the route's own price, else the host's figure, else the list.

        `terms` may say how it was served, as `service_tier` does. `other_units` are genai-prices'
        own, such as `web_searches`.
        """
        if self.own_price:
            return usage.model_copy(update={"cost": self.own_price.cost(usage)})
        if self.model is None or usage.cost is not None or not usage.total_tokens:
            return usage
        prices = self.model.get_prices(datetime.now(UTC), _price_context(terms or {}))
        price = _list_price(prices, usage.input_tokens)
        if price is None or usage.cached_tokens + usage.cache_write_tokens > usage.input_tokens:
            return usage
        cost = None
        if any(other_units.values()) or any(map(vars(prices).get, _UNUSUAL_RATES)):
            cost = _general_cost(prices, usage, other_units)
        # The usual case is ours, as genai-prices' calculation is a twentieth of a turn.
        return usage.model_copy(update={"cost": price.cost(usage) if cost is None else cost})


def _price_context(terms: Mapping[str, Any]) -> dict[str, str]:
    """Google writes a tier as FLEX, SERVICE_TIER_FLEX or ON_DEMAND_FLEX."""
    context = {
        name: value.rpartition("_")[2].lower()
        for field, name in _TERMS.items()
        if isinstance(value := terms.get(field), str) and value
    }
    return {"processing": "batch"} if context.get("service_tier") == "batch" else context


def _list_price(prices: ModelPrice, input_tokens: int) -> Price | None:
    """Some models cost more for every token once the input passes a threshold."""

    def rate(name: str) -> float | None:
        listed: Any = vars(prices).get(name)
        passed = [tier for tier in getattr(listed, "tiers", ()) if input_tokens > tier.start]
        chosen = passed[-1].price if passed else getattr(listed, "base", listed)
        return None if chosen is None else float(chosen)

    if (input_rate := rate("input_mtok")) is None:
        return None
    return Price(
        input=input_rate,
        output=rate("output_mtok") or 0.0,
        cached=rate("cache_read_mtok"),
        cache_write=rate("cache_write_mtok"),
    )


def _general_cost(prices: ModelPrice, usage: Usage, other_units: dict[str, int]) -> float | None:
    import genai_prices

    counts = {name: count for name, count in other_units.items() if count}
    for kind in ("audio", "image", "video"):
        # Few hosts say how much of it was cached, so that is taken to be as little as can be.
        if read := counts.get(f"input_{kind}_tokens"):
            least = max(read + usage.cached_tokens - usage.input_tokens, 0)
            counts.setdefault(f"cache_{kind}_read_tokens", least)
    if vars(prices).get("output_reasoning_mtok"):
        counts["output_reasoning_tokens"] = usage.reasoning_tokens
    try:
        units = genai_prices.Usage(
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cache_read_tokens=usage.cached_tokens,
            cache_write_tokens=usage.cache_write_tokens,
            **counts,
        )
        return float(prices.calc_price(units)["total_price"])
    except ValueError:  # The details contradict each other, so only the totals are priced.
        return None


@lru_cache(maxsize=1024)
def find_listing(
    model: str, *, endpoint: str = "", provider: str | None = None, price: Price | None = None
) -> Listing:
    """Look up a bare model name at a base URL, or at a provider such as "gemini" or "bedrock"."""
    from genai_prices.data_snapshot import find_provider_by_id, get_snapshot

    model, sellers = bare_model(model), get_snapshot().providers
    seller = next((s for s in sellers if re.match(s.api_pattern, endpoint)), None)
    if seller is None and provider is not None and provider not in _PROTOCOLS:
        seller = find_provider_by_id(sellers, provider)
    elif seller is None and _HOSTED_ONLY.fullmatch(model):
        seller = next((s for s in sellers if s.model_match and s.model_match.is_match(model)), None)
    if seller is None:
        return Listing(None, price, endpoint)
    return Listing(seller.find_model(model, all_providers=sellers), price, endpoint)
