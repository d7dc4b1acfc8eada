"""One request to one adapter, sent again after a transient error."""

import asyncio
import logging
import time
from collections.abc import Callable, Collection
from contextlib import aclosing, nullcontext, suppress
from dataclasses import replace
from itertools import count

from routing_adapters.errors import (
    ContextOverflowError,
    EmptyAnswerError,
    OverloadedError,
    ProviderConnectionError,
    ProviderError,
    ProviderTimeoutError,
    RateLimitError,
    StreamCutError,
    UnsupportedInputError,
)
from routing_adapters.handoff.media import check_readable
from routing_adapters.handoff.tokens import estimate_request
from routing_adapters.protocol import ChatRequest, Completion, Delta
from routing_adapters.transport.failures import malformed_reply, without_quotes
from routing_client.calls.billing import usage_of_answer, usage_of_failure
from routing_client.calls.relay import Relay
from routing_client.calls.scope import RouteCall
from routing_client.calls.tool_names import ToolNames
from routing_client.core import telemetry
from routing_client.core.hooks import running_hook
from routing_client.core.metrics import AttemptMeter
from routing_client.core.response import Attempt
from routing_client.core.routes import Route, warm_up
from routing_client.core.tools import new_call_id
from routing_history.errors import ConfigurationError, InvalidInputError
from routing_history.limits import check_message, check_usage
from routing_history.messages import Message, Origin
from routing_history.usage import Usage, UsageRecord

TRANSIENT_ERRORS = (
    RateLimitError,
    OverloadedError,
    ProviderConnectionError,
    ProviderTimeoutError,
    StreamCutError,
    EmptyAnswerError,
)
_HOOK_SECONDS_AFTER_STOP = 2

logger = logging.getLogger(__name__)


class StepDown(Exception):
    """A budget is spent, and another route must take the call."""

    def __init__(self, route: Route) -> None:
        self.route = route


async def passed_by_hooks(call: RouteCall, request: ChatRequest) -> ChatRequest:
    if not (hooks := call.scope.hooks):
        return request
    passed = await hooks.on_request(request, call.route.name, call.spec.task)
    if passed is not request:
        _check_replacement(call.route, request, passed)
    return passed


async def send_with_retries(
    call: RouteCall, request: ChatRequest, with_left_out: Callable[[Usage], Usage] | None = None
) -> Completion:
    """Send the request until it is answered, or the retry policy says to stop.

    `with_left_out` turns the request's token counts into the whole history's.
    """
    policy, check_budgets = call.scope.setup.retry, call.scope.check_budgets
    deadline = time.perf_counter() + policy.patience

    def is_worth_a_retry(error: BaseException) -> bool:
        fallback_is_due = call.has_fallback and time.perf_counter() >= deadline
        return _is_transient(call, error) and call.may_repeat(error) and not fallback_is_due

    for number in count(1):
        # A failed request or a summary may have spent a budget since the call began.
        cheaper = check_budgets and await check_budgets(call.route, call.callers)
        if cheaper and call.route not in cheaper.leaves:
            raise StepDown(cheaper)
        try:
            async with _RunningAttempt(call, request, Relay(call, with_left_out)) as attempt:
                if call.has_fallback:  # Loading an SDK or a model must not use up the patience.
                    loading_since = time.perf_counter()
                    await warm_up(call.route.adapter)
                    deadline += time.perf_counter() - loading_since
                completion = await attempt.send(is_last=number > policy.retries)
            break
        except ProviderError as error:
            if not is_worth_a_retry(error) or number > policy.retries:
                raise
            pause = policy.delay(number, error.retry_after)
        await asyncio.sleep(pause)
    return completion


def _is_transient(call: RouteCall, error: BaseException) -> bool:
    if isinstance(error, RateLimitError) and call.is_pool_member:
        return False  # Another member can answer at once.
    if isinstance(error, ContextOverflowError):
        return False
    if isinstance(error, ProviderError) and error.should_retry is not None:
        return error.should_retry
    if isinstance(error, ProviderTimeoutError) and error.was_sent and not call.is_streamed:
        return False  # The model may still be writing, and would be as slow and billed again.
    return isinstance(error, TRANSIENT_ERRORS)


class _RunningAttempt:
    """Sends a request once. However that ends, it is billed, listed and shown to the hooks."""

    def __init__(self, call: RouteCall, request: ChatRequest, relay: Relay) -> None:
        self._call, self._request, self._relay = call, request, relay
        self._started = time.perf_counter()
        self._meter: AttemptMeter | None = None  # Until the request is sent.
        self._received: list[str] = []
        self._counted: Usage | None = None
        self._usage: Usage | None = None

    async def __aenter__(self) -> "_RunningAttempt":
        return self

    async def send(self, *, is_last: bool) -> Completion:
        call, route, request = self._call, self._call.route, self._request
        meter = self._meter = AttemptMeter(route.origin, call.spec.task)
        with telemetry.attempt_span(route.origin, call.spec.task, call.is_streamed) as span:
            completion = _checked(await self._answer(meter), route)
            meter.response_model = completion.model
            self._usage = usage_of_answer(route, request, completion)
            if self._usage is not completion.usage:
                completion = replace(completion, usage=self._usage)
            # A hook may yet take something out of a side call's prompt, and out of any answer.
            is_passed = not (call.scope.holds_back_answers or running_hook.get())
            with_input = is_passed or not call.is_side_call
            telemetry.describe_attempt(span, request, completion, with_input, with_output=is_passed)
        if _is_empty(completion) and not _may_be_empty(call, request, is_last=is_last):
            self._relay.take_back()
            raise EmptyAnswerError("The model ended its answer without saying anything.")
        self._relay.show_rest(completion)
        return completion

    async def _answer(self, meter: AttemptMeter) -> object:
        call, request = self._call, self._request
        try:
            return await (
                self._stream(meter) if call.is_streamed else call.route.adapter.complete(request)
            )
        except ProviderError as error:
            if (corrected := without_quotes(error, request)) is error:
                raise
            raise corrected from error.__cause__

    async def _stream(self, meter: AttemptMeter) -> object:
        route, answer = self._call.route, None
        assert route.streaming is not None
        async with aclosing(route.streaming.stream(self._request)) as events:
            async for event in events:
                if not isinstance(event, Delta):
                    meter.note_chunk()
                    answer = event
                    continue
                if event.text or event.reasoning or event.calls:
                    meter.note_chunk()
                    self._received += event.text, event.reasoning
                    self._received += [piece.arguments for piece in event.calls]
                self._counted = event.usage or self._counted
                self._relay.show(event)
        if answer is None:
            raise StreamCutError("The adapter's stream ended without a `Completion`.")
        return answer

    async def __aexit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        call, log, route, usage = self._call, self._call.scope.log, self._call.route, self._usage
        # An error that an adapter only passes on was billed where it arose.
        if error and self._meter and usage is None and error not in log.given_up:
            received = "".join(self._received)
            usage = usage_of_failure(route, self._request, error, received, self._counted)
        if usage:
            model, task = route.origin.model, call.spec.task
            log.usage.append(UsageRecord(route=route.name, model=model, task=task, usage=usage))
        is_cancelled = isinstance(error, asyncio.CancelledError)
        if isinstance(error, UnsupportedInputError) or not (
            is_cancelled or isinstance(error, Exception | None)
        ):
            return  # The failover lists the first, and the interpreter is stopping for the rest.
        if self._meter:
            self._meter.record(usage, error)
        if isinstance(error, ProviderError):
            self._note_failure(error)
        duration = time.perf_counter() - self._started
        cause = error and call.scope.cause_of(error)
        attempt = Attempt(route.label, route.origin.model, duration, cause)
        if error or not call.is_side_call:  # An answered side call is listed in `model_calls`.
            log.attempts.append(attempt)
        if hooks := call.scope.hooks:
            # A hook must neither hold up a stop nor replace it by its own error.
            with suppress(Exception) if is_cancelled else nullcontext():
                async with asyncio.timeout(_HOOK_SECONDS_AFTER_STOP if is_cancelled else None):
                    await hooks.on_attempt(attempt, usage or Usage(), call.spec.task)

    def _note_failure(self, error: ProviderError) -> None:
        route, policy = self._call.route, self._call.scope.setup.retry
        error.route = route.label
        if isinstance(error, ProviderTimeoutError):  # Other calls should not wait for it too.
            route.mark_failed(policy.cooldown)
        elif isinstance(error, RateLimitError):
            asked = error.retry_after
            route.mark_rate_limited(policy.max_delay if asked is None else asked)
        logger.info("An attempt on route %r failed with %s", route.label, type(error).__name__)


def _check_replacement(route: Route, original: ChatRequest, request: ChatRequest) -> None:
    """What a hook has added must suit the route too. An overflow makes the history give way."""
    profile, known = route.profile, set(map(id, original.messages))
    check_readable([m for m in request.messages if id(m) not in known], profile, route.label)
    if request.tools and not profile.supports_tools:
        raise UnsupportedInputError(
            f"Route {route.label!r} cannot call the tools that a hook gave."
        )
    window = profile.context_window
    if window and (tokens := estimate_request(request, profile)) > window:
        raise ContextOverflowError(f"after the hooks, the request has about {tokens:,} tokens")


def stamped(
    completion: Completion, origin: Origin, tool_names: ToolNames, open_ids: Collection[str]
) -> Completion:
    """The answer as it is stored: with its origin, the caller's tool names and distinct ids."""
    message, finish_reason = completion.message, completion.finish_reason
    parts = list(message.parts)
    if message.tool_calls:
        finish_reason = "tool_calls" if finish_reason == "stop" else finish_reason
        # An older call's result may still arrive, and must not be taken for one of these.
        taken = {"", *open_ids}
        for index, part in enumerate(parts):
            if part.type == "tool_call":
                call_id = new_call_id() if part.id in taken else part.id
                taken.add(call_id)
                parts[index] = tool_names.restore(part).model_copy(update={"id": call_id})
    message = message.model_copy(update={"origin": origin, "parts": tuple(parts)})
    return replace(completion, message=message, finish_reason=finish_reason)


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
    try:
        check_usage(completion.usage)
        check_message(completion.message)
    except InvalidInputError as error:
        if not route.origin.endpoint:  # The application's own code wrote it.
            raise
        raise malformed_reply(str(error).partition(". ")[0]) from None
    return completion


def _is_empty(answer: Completion) -> bool:
    said = (part for part in answer.message.parts if part.type != "reasoning")
    has_ended = answer.finish_reason == "stop" and not answer.stop_sequence
    return has_ended and all(p.type == "text" and not p.text.strip() for p in said)


def _may_be_empty(call: RouteCall, request: ChatRequest, *, is_last: bool) -> bool:
    """Code of the user's may mean it, a cascade judges it, and a stop sequence can cause it."""
    if not call.route.origin.endpoint or call.is_judged or (is_last and request.options.stop):
        return True
    if call.spec.task == "measure":  # Only its counts are read.
        return True
    # A model that has given its answer beside its calls may have nothing to add to their results.
    messages = request.messages
    asking = next((m for m in reversed(messages) if m.role == "assistant"), None)
    return is_last and asking is not None and bool(asking.tool_calls and asking.text.strip())
