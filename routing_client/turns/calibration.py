"""Correcting the token estimate with the counts that a provider reports."""

import math

from routing_adapters.protocol import Completion
from routing_client.turns.fitting import RequestPlan
from routing_client.turns.route_memory import RouteMemory

_SMALLEST_SAMPLE = 200
_HIDDEN_PROMPT = 500
"""Tokens that a provider may add of its own, which say nothing about longer requests."""
_LEAST_CREDIBLE, _LEAST_SCALE, _MOST_SCALE = 0.5, 0.75, 4.0


def calibrated(memory: RouteMemory, plan: RequestPlan, completion: Completion) -> RouteMemory:
    """The memory, with a new `token_scale` if the old one has proved wrong."""
    reported = completion.usage.input_tokens
    if reported < _SMALLEST_SAMPLE or (estimated := plan.uncorrected_tokens) < _SMALLEST_SAMPLE:
        return memory
    if any(part.type == "server_tool" for part in completion.message.parts):
        return memory  # What the provider's own tools read is counted as input.
    window = plan.call.route.profile.context_window or math.inf
    least = (reported - min(window / 64, _HIDDEN_PROMPT)) / estimated
    most = reported / estimated
    if least > memory.token_scale:
        scale = min(least, _MOST_SCALE)
    # A server that truncates silently reports too little, so a full window proves nothing.
    elif _LEAST_CREDIBLE < most < memory.token_scale * 0.85 and estimated < window / 2:
        scale = max(most, _LEAST_SCALE)
    else:
        return memory
    # Rounded up with a margin, as each change is a write and may move the cut.
    scale = math.ceil(scale * 1.03 * 20) / 20
    return memory if scale == memory.token_scale else memory.but(token_scale=scale)
