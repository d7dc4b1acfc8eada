"""One request to one adapter, sent again after a transient error."""

import logging
import secrets
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import aclosing, contextmanager
from dataclasses import replace

from opentelemetry.trace import Span
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception

from routing_adapters.errors import (
    OverloadedError,
    ProviderConnectionError,
    ProviderError,
    ProviderTimeoutError,
    RateLimitError,
    StreamCutError,
)
from routing_adapters.protocol import ChatRequest, Completion, Delta
from routing_client.core import telemetry
from routing_client.core.response import Attempt, ChatUpdate
from routing_client.core.routes import Route, warm_up
from routing_client.core.streaming import UpdateQueue
from routing_client.turns.state import RouteCall
from routing_history.errors import ConfigurationError
from routing_history.limits import check_message
from routing_history.messages import Message, Origin

TRANSIENT_ERRORS = (
    RateLimitError,
    OverloadedError,
    ProviderConnectionError,
    ProviderTimeoutError,
    StreamCutError,
)

logger = logging.getLogger(__name__)


async def send_with_retries(call: RouteCall, request: ChatRequest) -> Completion:
    """Send the request until it is answered, or the retry policy says to stop."""
    policy = call.turn.setup.retry
    deadline = time.perf_counter() + policy.patience

    def is_worth_a_retry(error: BaseException) -> bool:
        fallback_is_due = call.has_fallback and time.perf_counter() >= deadline
        return (
            isinstance(error, TRANSIENT_ERRORS) and call.may_repeat(error) and not fallback_is_due
        )

    def wait(state: RetryCallState) -> float:
        error = state.outcome and state.outcome.exception()
        asked = error.retry_after if isinstance(error, ProviderError) else None
        return policy.delay(state.attempt_number, asked)

    async for attempt in AsyncRetrying(
        retry=retry_if_exception(is_worth_a_retry),
        stop=lambda state: state.attempt_number > policy.retries,
        wait=wait,
        reraise=True,
    ):
        with attempt, _recorded(call) as span:
            if call.has_fallback:  # Loading an SDK or a model must not use up the patience.
                loading_since = time.perf_counter()
                await warm_up(call.route.adapter)
                deadline += time.perf_counter() - loading_since
            if call.journal and call.turn.updates:
                completion = await _stream(call, request, call.turn.updates)
            else:
                completion = _checked(await call.route.adapter.complete(request), call.route)
            telemetry.describe_attempt(span, request, completion)
    call.turn.journal.add_usage(call.route.origin, call.spec.task, completion.usage)
    return completion


@contextmanager
def _recorded(call: RouteCall) -> Iterator[Span]:
    """Trace an attempt, and list it in the reply."""
    turn, route, started = call.turn, call.route, time.perf_counter()
    model = route.origin.model
    try:
        with telemetry.attempt_span(route.origin, call.spec.task) as span:
            yield span
    except ProviderError as error:
        error.route = route.label
        if isinstance(error, ProviderTimeoutError):  # Other calls should not wait for it too.
            route.mark_failed(turn.setup.retry.cooldown)
        turn.attempts.append(Attempt(route.label, model, time.perf_counter() - started, error))
        logger.info("An attempt on route %r failed with %s", route.label, type(error).__name__)
        raise
    if call.journal:  # An answered side call is listed in `model_calls`.
        turn.attempts.append(Attempt(route.label, model, time.perf_counter() - started))


async def _stream(call: RouteCall, request: ChatRequest, updates: UpdateQueue) -> Completion:
    """Pass the answer on as it arrives, or whole if the adapter cannot stream."""
    turn, route = call.turn, call.route
    completion, streamed_text, effects = None, False, turn.effects
    if route.streaming:
        async with aclosing(route.streaming.stream(request)) as events:
            async for event in events:
                if not isinstance(event, Delta):
                    completion = _checked(event, route)
                elif event.text or event.reasoning:
                    turn.effects += 1
                    streamed_text = streamed_text or bool(event.text)
                    updates.send(ChatUpdate(event.text, event.reasoning, route.name))
        if completion is None:
            raise StreamCutError("The adapter's stream ended without a `Completion`.")
    else:
        completion = _checked(await route.adapter.complete(request), route)
    message = completion.message
    if turn.effects == effects and message.reasoning:
        updates.send(ChatUpdate(reasoning=message.reasoning, route=route.name))
    if not streamed_text and message.text:
        updates.send(ChatUpdate(message.text, route=route.name))
    return completion


def stamped(
    completion: Completion,
    origin: Origin,
    tool_names: Mapping[str, str],
    history: Sequence[Message],
) -> Completion:
    """The answer as it is stored: with its origin, the caller's tool names and distinct ids."""
    message, finish_reason = completion.message, completion.finish_reason
    parts = list(message.parts)
    if message.tool_calls:
        finish_reason = "tool_calls" if finish_reason == "stop" else finish_reason
        # An older call's result may still arrive, and must not be taken for one of these.
        taken = {"", *_unanswered_ids(history)}
        for index, part in enumerate(parts):
            if part.type == "tool_call":
                call_id = f"call_{secrets.token_hex(8)}" if part.id in taken else part.id
                taken.add(call_id)
                name = tool_names.get(part.name, part.name)
                parts[index] = part.model_copy(update={"id": call_id, "name": name})
    message = message.model_copy(update={"origin": origin, "parts": tuple(parts)})
    return replace(completion, message=message, finish_reason=finish_reason)


def _unanswered_ids(history: Sequence[Message]) -> set[str]:
    ids = set()
    for message in history:
        for part in message.parts:
            if part.type == "tool_call":
                ids.add(part.id)
            elif part.type == "tool_result":
                ids.discard(part.call_id)
    return ids


def _checked(completion: object, route: Route) -> Completion:
    if not (
        isinstance(completion, Completion)
        and isinstance(completion.message, Message)
        and completion.message.role == "assistant"
    ):
        raise ConfigurationError(
            f"The adapter of route {route.label!r} gave a {type(completion).__name__}. "
            "It must give `Completion(Message.assistant(...))`, and in a stream `Delta`s before it."
        )
    check_message(completion.message)
    return completion
