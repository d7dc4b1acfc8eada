"""Option rules that hold for every API, and the layering of profiles."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, TypeVar, get_args

from pydantic import TypeAdapter, ValidationError

from routing_adapters.options import ChatOptions, ReasoningEffort
from routing_adapters.profile import Profile
from routing_adapters.protocol import Change
from routing_history.errors import ConfigurationError

P = TypeVar("P", bound=Profile)

EFFORTS: tuple[ReasoningEffort, ...] = get_args(ReasoningEffort)
_ROOM_TO_REASON = 2_048


@dataclass(frozen=True, slots=True, kw_only=True)
class ModelProfile(Profile):
    """A `Profile` that also says which options the model takes."""

    reasoning_efforts: tuple[ReasoningEffort, ...] = EFFORTS
    """Empty for a model that does not reason. Without "none", it cannot stop."""
    reasons_by_default: bool = False
    min_output_tokens: int = 1
    max_output_tokens: int | None = None


def efforts_between(least: ReasoningEffort, most: ReasoningEffort) -> tuple[ReasoningEffort, ...]:
    return EFFORTS[EFFORTS.index(least) : EFFORTS.index(most) + 1]


def option_change(detail: str) -> Change:
    return Change("option", detail)


def fit_effort(
    asked: ReasoningEffort | None, offered: Sequence[ReasoningEffort], changes: list[Change]
) -> ReasoningEffort | None:
    """The nearest effort on offer. A request to reason is never answered with "none"."""
    if asked is None or asked in offered:
        return asked
    levels = [effort for effort in offered if effort != "none"]
    if not levels:
        if asked != "none":
            changes.append(option_change("left out reasoning_effort: this model does not take it"))
        return None
    nearest = min(levels, key=lambda effort: abs(EFFORTS.index(effort) - EFFORTS.index(asked)))
    changes.append(option_change(f"sent reasoning_effort {asked!r} as {nearest!r}, the nearest"))
    return nearest


def fit_max_tokens(
    options: ChatOptions,
    effort: ReasoningEffort | None,
    profile: ModelProfile,
    changes: list[Change],
) -> int | None:
    """The caller's limit, within the model's. `effort` is the one that will be sent."""
    if (asked := options.max_tokens) is None:
        return None
    least = profile.min_output_tokens
    if options.reasoning_effort == "none" and effort not in (None, "none", "minimal"):
        least = _ROOM_TO_REASON  # The limit was meant for the answer, and reasoning would eat it.
    limit = min(max(asked, least), profile.max_output_tokens or max(asked, least))
    if limit != asked:
        changes.append(option_change(f"sent max_tokens {asked} as {limit}, as this model needs"))
    return limit


def override_profile(profile: P, overrides: Mapping[str, Any] | None) -> P:
    """`profile` with a user's settings on top, which may come from TOML."""
    if overrides is None:
        return profile
    if not isinstance(overrides, Mapping):
        raise ConfigurationError('`profile` is a mapping, such as {"supports_tools": False}.')
    types: dict[str, Any] = {field.name: field.type for field in dataclasses.fields(profile)}
    checked = {}
    for name, value in overrides.items():
        if name not in types:
            close = get_close_matches(str(name), types, n=1)
            hint = f"Did you mean `{close[0]}`?" if close else f"It has: {', '.join(types)}."
            raise ConfigurationError(f"This adapter's profile has no field `{name}`. {hint}")
        try:
            checked[name] = TypeAdapter(types[name]).validate_python(value)
            if name.endswith("_pattern"):
                re.compile(value)
        except (ValidationError, re.error) as error:
            problem = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
            raise ConfigurationError(f"The profile's `{name}` is not valid: {problem}.") from None
    return dataclasses.replace(profile, **checked)
