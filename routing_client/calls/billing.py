"""What a request is booked at, where the provider has not said all of it."""

import asyncio

from routing_adapters.errors import ProviderError, ProviderTimeoutError, StreamCutError
from routing_adapters.handoff.tokens import estimate_messages, estimate_request, estimate_text
from routing_adapters.protocol import ChatRequest, Completion
from routing_client.core.routes import Route
from routing_history.usage import Usage


def usage_of_answer(route: Route, request: ChatRequest, completion: Completion) -> Usage:
    """The usage of an answer that came without token counts, or without a cost."""
    usage = completion.usage
    if not usage.total_tokens and route.origin.endpoint:
        output = estimate_messages([completion.message])
        usage = Usage(input_tokens=estimate_request(request), output_tokens=output, estimated=True)
    return _priced(route, usage)


def usage_of_failure(
    route: Route, request: ChatRequest, error: BaseException, received: str, counted: Usage | None
) -> Usage | None:
    """The usage of a call that ended early, or None if the provider had not begun on it.

    Args:
        received: What had been streamed of the answer.
        counted: The last counts that had come with it.
    """
    reported = error.usage if isinstance(error, ProviderError) else None
    output = estimate_text(received) if received else 0
    if reported and not (output > reported.output_tokens and isinstance(error, StreamCutError)):
        return _priced(route, reported)
    timed_out = isinstance(error, ProviderTimeoutError) and error.was_sent
    was_working = timed_out or isinstance(error, asyncio.CancelledError | StreamCutError)
    if not (received or (was_working and route.origin.endpoint)):
        return None
    known = reported or counted
    if not (known and known.input_tokens):
        known = Usage(input_tokens=estimate_request(request))
    estimate = {"output_tokens": max(output, known.output_tokens), "cost": None, "estimated": True}
    usage = _priced(route, known.model_copy(update=estimate))
    if known.cost is None or usage.cost is None:
        return usage
    # The known cost may hold what the counts do not show, such as audio.
    for_the_rest = usage.cost - (route.cost(known) or 0)
    return usage.model_copy(update={"cost": known.cost + for_the_rest})


def _priced(route: Route, usage: Usage) -> Usage:
    if usage.cost is None and usage.total_tokens and (cost := route.cost(usage)) is not None:
        return usage.model_copy(update={"cost": cost})
    return usage
