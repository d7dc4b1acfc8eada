"""Choosing the turns that fit a context window."""

from bisect import bisect_left

from routing_adapters.handoff.rendering import Rendering


def turns_to_leave_out(rendering: Rendering, budget: int) -> int:
    """How many of the oldest turns must go for the rest to fit. The new input always stays."""
    excess = rendering.tokens - budget
    if excess <= 0:
        return 0
    # Cuts fall on multiples of a step between a quarter and a half of the budget. So the request
    # keeps its prefix for many turns, and a small change of budget does not move the cut.
    step = 1 << (max(budget // 2, 1).bit_length() - 1)
    cut = -(-excess // step) * step
    return min(bisect_left(rendering.tokens_before, cut), rendering.older_turns)
