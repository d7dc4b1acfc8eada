"""One model call: a route with its retries, then each of its fallbacks."""

import asyncio
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from routing_adapters.errors import (
    BadRequestError,
    ContextOverflowError,
    OverloadedError,
    ProviderConnectionError,
    ProviderError,
    ProviderTimeoutError,
    RateLimitError,
    ReasoningRejectedError,
    StreamCutError,
    UnsupportedInputError,
)
from routing_adapters.handoff.media import check_readable
from routing_adapters.options import ChatOptions
from routing_adapters.protocol import ChatAdapter, ChatRequest, Completion
from routing_adapters.registry import resolve_adapter
from routing_client.core import telemetry
from routing_client.core.response import Attempt, ModelCall
from routing_client.core.routes import Route, warm_up
from routing_client.turns.attempt import send, stamped
from routing_client.turns.requests import RequestPlan
from routing_client.turns.route_memory import Mark, RouteMemory
from routing_client.turns.spec import CallSpec, read_input, read_messages
from routing_client.turns.state import TurnState
from routing_client.turns.summary import summarize
from routing_history.errors import ConfigurationError
from routing_history.messages import Message, Origin

PASSING_FAULTS = (
    RateLimitError,
    OverloadedError,
    ProviderConnectionError,
    ProviderTimeoutError,
    StreamCutError,
)

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Context:
    """The `TurnContext` for one adapter, router or responder."""

    turn: TurnState
    speaker: Origin
    callers: tuple[Route, ...] = ()
    """The routes that are waiting for this one, none of which may be asked."""

    async def ask(
        self,
        model: ChatAdapter | str,
        prompt: str | Sequence[Message],
        *,
        task: str,
        options: ChatOptions | None = None,
    ) -> Completion:
        routes = self.turn.setup.routes
        route = routes.get(model) if isinstance(model, str) else Route(None, resolve_adapter(model))
        if route in self.callers:
            raise ConfigurationError(f"Route {route.label!r} asks itself. Give it another model.")
        messages, started = read_input(prompt), time.perf_counter()
        call = Call(self.turn, CallSpec(options=options, task=task), messages, self.callers)
        route, completion = await call.run(route)
        self.turn.model_calls.append(
            ModelCall(
                task=task,
                model=route.origin.model,
                prompt="\n\n".join(message.text for message in messages),
                completion=completion.message.text,
                duration=time.perf_counter() - started,
                usage=completion.usage,
            )
        )
        return completion

    async def record(self, *messages: Message) -> None:
        turn = self.turn
        checked = read_messages(messages)
        turn.effects += 1
        if not turn.journal.stores_messages:
            return
        for message in checked:
            turn.add(message.model_copy(update={"private": True, "origin": self.speaker}))
        if all(message.role == "tool" for message in checked):
            await turn.journal.save_results()
        else:
            await turn.save()


class Call:
    """Gets one answer: to the conversation, or else to the `prompt` of a side call."""

    def __init__(
        self,
        turn: TurnState,
        spec: CallSpec,
        prompt: list[Message] | None = None,
        callers: tuple[Route, ...] = (),
    ) -> None:
        self._turn, self._spec, self._callers = turn, spec, callers
        self._is_side_call = prompt is not None
        self._messages = prompt or turn.journal.messages
        self._journal = None if self._is_side_call else turn.journal
        self._effects = turn.effects
        self._untried: list[Route] = []
        self._patient_until = 0.0

    async def run(self, chosen: Route, first: Route | None = None) -> tuple[Route, Completion]:
        """The route that answered, with its answer."""
        turn = self._turn
        errors: list[ProviderError | UnsupportedInputError] = []
        routes = turn.setup.routes.with_fallbacks(chosen, first)
        self._untried = [route for route in routes if route not in self._callers]
        while self._untried:
            route = self._untried.pop(0)
            if route.has_failed:  # One call finds out whether it is back, while the rest stay away.
                route.mark_failed(turn.setup.retry.cooldown)
            try:
                completion = await self._fit_and_send(route, self._spec_for(route, chosen))
            except UnsupportedInputError as error:
                turn.attempts.append(Attempt(route.label, route.origin.model, 0.0, error))
                if route is chosen and not errors:
                    raise
                errors.append(error)
            except ProviderError as error:
                if isinstance(error, BadRequestError | ContextOverflowError):
                    route.mark_working()
                else:
                    route.mark_failed(turn.setup.retry.cooldown)
                errors.append(error)
                if turn.effects != self._effects:
                    break
                if isinstance(error, BadRequestError):  # No failover, but no skipping either.
                    self._untried = [chosen] if chosen in self._untried else []
                logger.warning("Route %r failed with %s", route.label, type(error).__name__)
            else:
                route.mark_working()
                return route, completion
        raise self._final_error(errors)

    def _final_error(self, errors: list[ProviderError | UnsupportedInputError]) -> Exception:
        failures = [error for error in errors if isinstance(error, ProviderError)]
        if not failures:
            return errors[-1]
        final = failures[-1]
        final.attempts = tuple(self._turn.attempts)
        for attempt in final.attempts if len(final.attempts) > 1 else ():
            final.add_note(f"Attempt: {attempt}")
        self._turn.given_up.append(final)
        return final

    def _spec_for(self, route: Route, chosen: Route) -> CallSpec:
        options = self._spec.options
        if route is chosen or not (options and options.extra_body):
            return self._spec
        return replace(self._spec, options=options.model_copy(update={"extra_body": None}))

    async def _fit_and_send(self, route: Route, spec: CallSpec) -> Completion:
        """Send the request, and send less if the provider refuses its length or its reasoning."""
        turn, journal = self._turn, self._journal
        check_readable(
            self._messages if journal is None else turn.new_input, route.profile, route.label
        )
        context = Context(turn, route.origin, (*self._callers, route))
        memory, dropped_reasoning = RouteMemory.load(journal, route), False
        while True:
            plan = await self._plan(route, spec, memory)
            request, changes = plan.build(context)
            try:
                completion = await self._send_with_retries(route, request)
                break
            except ContextOverflowError as error:
                if not self._may_repeat(error):
                    raise
                if (cut := plan.next_cut()) is None:
                    refusal = plan.never_fits(f"the provider says: {error}", error.status)
                    refusal.route = route.label
                    raise refusal from error
                memory.fits_from = cut
            except ReasoningRejectedError as error:
                if dropped_reasoning or not self._may_repeat(error):
                    raise
                dropped_reasoning = True
                memory.reasoning_from = Mark.at(self._messages, len(self._messages))
            memory.store(journal, route)
        if journal:
            turn.changes |= dict.fromkeys([*changes, *completion.changes])
        turn.count(route.origin, spec.task, completion.usage)
        names = {plan.tool_name(name): name for name in spec.tools.declarations}
        return stamped(completion, route.origin, names, self._messages)

    async def _plan(self, route: Route, spec: CallSpec, memory: RouteMemory) -> RequestPlan:
        turn, journal = self._turn, self._journal
        session_id = journal.session_id if journal else None
        summarizer = turn.setup.summarizer if session_id else None
        plan = RequestPlan(
            turn.setup.renderer,
            route,
            spec,
            self._messages,
            memory,
            session_id=session_id,
            input_from=journal.input_from if journal else 0,
            passages=turn.passages if journal else (),
            summarizes=summarizer is not None,
        )
        try:
            plan.check_fits()
        except ContextOverflowError as error:
            error.route = route.label
            turn.attempts.append(Attempt(route.label, route.origin.model, 0.0, error))
            raise
        if summarizer and plan.left_out > (done := plan.summarized_turns):
            try:
                summary = await summarize(
                    Context(turn, route.origin),
                    turn.setup.routes.get(summarizer),
                    memory.summary if done else "",
                    plan.rendering.turns[done : plan.left_out],
                    plan.summary_tokens,
                )
            except ProviderError as error:
                logger.warning("Going on without a summary after %s", type(error).__name__)
                return plan
            if summary:
                memory.summary = summary
                memory.summary_to = Mark.at(self._messages, plan.first_kept)
                memory.store(journal, route)
        return plan

    async def _send_with_retries(self, route: Route, request: ChatRequest) -> Completion:
        policy, failures = self._turn.setup.retry, 0
        self._patient_until = time.perf_counter() + policy.patience
        while True:
            try:
                return await self._attempt(route, request)
            except PASSING_FAULTS as error:
                failures += 1
                too_slow = self._untried and time.perf_counter() >= self._patient_until
                if failures > policy.retries or too_slow or not self._may_repeat(error):
                    raise
                await asyncio.sleep(policy.delay(failures, error.retry_after))

    def _may_repeat(self, error: BaseException) -> bool:
        return self._turn.effects == self._effects and error not in self._turn.given_up

    async def _attempt(self, route: Route, request: ChatRequest) -> Completion:
        turn, model, started = self._turn, route.origin.model, time.perf_counter()
        try:
            with telemetry.attempt_span(route.origin, self._spec.task) as span:
                if self._untried:  # Patience matters only where there is a fallback.
                    await warm_up(route.adapter)
                    self._patient_until += time.perf_counter() - started
                outlet = None if self._is_side_call else turn.outlet
                completion = await send(turn, route, request, outlet)
                telemetry.describe_attempt(span, request, completion)
        except ProviderError as error:
            error.route = route.label
            if isinstance(error, ProviderTimeoutError):  # Too slow a fault for others to wait on.
                route.mark_failed(turn.setup.retry.cooldown)
            turn.attempts.append(Attempt(route.label, model, time.perf_counter() - started, error))
            logger.info("An attempt on route %r failed with %s", route.label, type(error).__name__)
            raise
        if not self._is_side_call:  # An answered side call is listed in `model_calls`.
            turn.attempts.append(Attempt(route.label, model, time.perf_counter() - started))
        return completion
