"""Option rules that hold for every API."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import get_args

from routing_adapters.options import ChatOptions, ReasoningEffort
from routing_adapters.profile import Profile
from routing_adapters.protocol import Change, ChatRequest
from routing_adapters.wire.schemas import plain_schema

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
    supports_output_schema_with_tools: bool = True
    """If not, the tools run first, and the schema is enforced only on an answer that breaks it."""


def efforts_between(least: ReasoningEffort, most: ReasoningEffort) -> tuple[ReasoningEffort, ...]:
    return EFFORTS[EFFORTS.index(least) : EFFORTS.index(most) + 1]


def option_change(detail: str) -> Change:
    return Change("option", detail)


def schema_in_instructions(request: ChatRequest, changes: list[Change]) -> ChatRequest:
    """The request for a model that cannot be held to its output schema, only asked."""
    if request.output_schema is None:
        return request
    changes.append(option_change("put the output schema in the instructions, unenforced"))
    schema = json.dumps(plain_schema(request.output_schema.schema), ensure_ascii=False)
    ask = f"Answer with JSON that follows this JSON schema, and nothing else:\n{schema}"
    system = f"{request.system}\n\n{ask}" if request.system else ask
    return replace(request, system=system, output_schema=None)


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
        # The caller sized the limit for an answer alone, and reasoning would use all of it.
        least = _ROOM_TO_REASON
    limit = min(max(asked, least), profile.max_output_tokens or max(asked, least))
    if limit != asked:
        changes.append(option_change(f"sent max_tokens {asked} as {limit}, as this model needs"))
    return limit
