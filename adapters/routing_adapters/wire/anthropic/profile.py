"""What a model accepts on Anthropic's Messages API."""

from dataclasses import dataclass
from typing import Literal

from routing_adapters.profile import IMAGES, PDF
from routing_adapters.wire.options import ModelProfile

PARAMETER_NAMES = r"[a-zA-Z0-9_.-]{1,64}"
"""Anthropic refuses a whole request if one tool has another."""


@dataclass(frozen=True, slots=True, kw_only=True)
class AnthropicProfile(ModelProfile):
    """The defaults suit an unknown model on a compatible server."""

    call_id_pattern: str = r"[a-zA-Z0-9_-]{1,64}"
    parameter_name_pattern: str | None = PARAMETER_NAMES
    media_types: frozenset[str] = IMAGES
    media_url_types: frozenset[str] = IMAGES | PDF
    supports_media_in_results: bool = True
    thinking: Literal["manual", "adaptive"] = "manual"
    """Whether an effort is sent as a token budget, or as a level."""
    thinking_off: Literal["disabled", "between_tools"] = "disabled"
    default_max_tokens: int = 8_192
    """The API demands a limit, so this one is sent when the caller sets none."""
    supports_sampling: bool = False
    """The API version that the SDK sends refuses `temperature` and `top_p` on every model."""
    supports_forced_tools: bool = True
    supports_strict: bool = False
    """Whether schemas can be enforced. If not, structured output is asked for as a tool call."""
    prompt_caching: bool = True
    cache_ttl: Literal["5m", "1h"] = "5m"
