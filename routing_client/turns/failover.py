"""One model call: the chosen route or a pool's members, then each of its fallbacks."""

import asyncio
import logging
import time
from collections.abc import Coroutine, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from routing_adapters.errors import (
    BadRequestError,
    ContextOverflowError,
    ProviderError,
    RateLimitError,
    UnsupportedInputError,
)
from routing_adapters.options import ChatOptions
from routing_adapters.protocol import ChatAdapter, Completion
from routing_adapters.registry import resolve_adapter
from routing_client.core.response import Attempt, ModelCall
from routing_client.core.retry import RetryPolicy
from routing_client.core.routes import Route
from routing_client.turns.budgets import StepDown, check_prices, step_down_if_spent
from routing_client.turns.hook_runner import running_hook
from routing_client.turns.pools import choose_members, keep_member
from routing_client.turns.recovery import answer_with_recovery
from routing_client.turns.spec import CallSpec, read_input, read_messages
from routing_client.turns.state import Candidate, RouteCall, TurnState
from routing_history.errors import ConfigurationError
from routing_history.messages import Message, Origin

logger = logging.getLogger(__name__)

_Failure = ProviderError | UnsupportedInputError


async def call_model(
    turn: TurnState,
    spec: CallSpec,
    chosen: Route,
    *,
    prompt: list[Message] | None = None,
    callers: tuple[Route, ...] = (),
) -> tuple[Route, Completion]:
    """Get one answer, and say which route gave it.

    Args:
        prompt: For a side call, the messages to answer in place of the conversation.
        callers: The routes that are waiting for this side call.
    """
    call_on = partial(route_call, turn, prompt=prompt, callers=callers)
    untried = await _routes_to_try(turn, chosen, callers, is_side_call=prompt is not None)
    tried, errors, effects = list(callers), list[_Failure](), turn.effects
    while untried:
        untried.remove(candidate := min(untried, key=lambda candidate: candidate.wait))
        route = candidate.route
        asked = spec if chosen in (route, candidate.pool) else _for_fallback(spec)
        try:
            if route.members:
                untried[:0] = await choose_members(route, partial(call_on, asked), tried)
                continue
            if route in tried and not candidate.is_repeat:
                continue
            tried.append(route)
            await _wait_for_member(candidate, turn.setup.retry)
            call = call_on(asked, route)
            call.has_fallback, call.is_pool_member = bool(untried), candidate.pool is not None
            call.callers = callers
            completion = await _answer(call)
        except StepDown as step:
            if step.route in tried and errors:
                break
            untried = [Candidate(step.route)]
        except UnsupportedInputError as error:
            turn.attempts.append(Attempt(route.label, route.origin.model, 0.0, error))
            if route is chosen and not errors:
                raise
            errors.append(error)
        except ProviderError as error:
            errors.append(error)
            if turn.effects != effects:  # A second answer would be spliced onto the first.
                break
            if isinstance(error, BadRequestError):
                # A bad request is not failed over. But if the chosen route was put last because
                # it was cooling down, it still gets its try.
                untried = [c for c in untried if c.route is chosen and candidate.pool is not chosen]
            elif candidate.wait and tried.count(route) <= turn.setup.retry.retries:
                untried.append(replace(candidate, is_repeat=True))
            logger.warning("Route %r failed with %s", route.label, type(error).__name__)
        else:
            _remember(turn, candidate, is_side_call=prompt is not None)
            return route, completion
    raise _final_error(turn, chosen, errors)


def route_call(
    turn: TurnState,
    spec: CallSpec,
    route: Route,
    *,
    prompt: list[Message] | None = None,
    callers: tuple[Route, ...] = (),
) -> RouteCall:
    return RouteCall(
        turn=turn,
        route=route,
        spec=spec,
        messages=prompt or turn.journal.messages,
        journal=None if prompt else turn.journal,
        context=CallContext(turn, route.origin, (*callers, route)),
        summary_context=CallContext(turn, route.origin),
        effects=turn.effects,
    )


async def _routes_to_try(
    turn: TurnState, chosen: Route, callers: Sequence[Route], *, is_side_call: bool
) -> list[Candidate]:
    if budgets := turn.setup.budgets:
        check_prices(budgets, [chosen])  # A router's own model is not among the checked routes.
        if cheaper := await step_down_if_spent(turn, callers):
            return [Candidate(cheaper)]  # Its fallbacks might cost more.
    answered = None if is_side_call else turn.answered
    first = (answered.pool or answered.route) if answered else None
    return list(map(Candidate, turn.setup.routes.with_fallbacks(chosen, first)))


async def _wait_for_member(member: Candidate, policy: RetryPolicy) -> None:
    """A rate-limited member comes up only when nothing else is left to try."""
    if (wait := member.wait) > policy.patience:
        error = RateLimitError(
            f"No member of the pool can answer now. Route {member.route.label!r} is rate-limited "
            f"for {wait:.0f} more seconds. Try again then, or give the pool a fallback.",
            status=429,
            retry_after=wait,
        )
        error.route = member.route.label
        raise error
    if wait:
        await asyncio.sleep(wait)


async def _answer(call: RouteCall) -> Completion:
    route, cooldown = call.route, call.turn.setup.retry.cooldown
    if route.has_failed:  # This call finds out whether it is back, while others stay away.
        route.mark_failed(cooldown)
    try:
        completion = await answer_with_recovery(call)
    except (BadRequestError, ContextOverflowError):
        route.mark_working()
        raise
    except ProviderError:
        if call.is_pool_member and route.rate_limited_for:
            route.mark_working()  # It has said how long to stay away.
        else:
            route.mark_failed(cooldown)
        raise
    route.mark_working()
    return completion


def _remember(turn: TurnState, answered: Candidate, *, is_side_call: bool) -> None:
    if is_side_call or (turn.answered and turn.answered.route is answered.route):
        return
    if answered.pool:
        keep_member(turn, answered.pool, answered.route)
        members = {member.label for member in answered.pool.members} - {answered.route.label}
        failed = {a.route: a.error for a in turn.attempts if a.error and a.route in members}
        reasons = [f"{name!r} failed with {type(e).__name__}" for name, e in failed.items()]
        answered = replace(answered, reason="; ".join([answered.reason, *reasons]))
    turn.answered = answered


def _for_fallback(spec: CallSpec) -> CallSpec:
    """A call's `extra_body` is written for the chosen route, and another might refuse it."""
    if not (spec.options and spec.options.extra_body):
        return spec
    return replace(spec, options=spec.options.model_copy(update={"extra_body": None}))


def _final_error(turn: TurnState, chosen: Route, errors: list[_Failure]) -> Exception:
    failures = [error for error in errors if isinstance(error, ProviderError)]
    if not errors:
        return ConfigurationError(f"Route {chosen.label!r} asks itself. Give it another model.")
    if not failures:
        return errors[-1]
    final = failures[-1]
    if chosen.members and isinstance(final, RateLimitError):
        waits = [wait for member in chosen.members if (wait := member.rate_limited_for)]
        final.retry_after = min(waits, default=final.retry_after)
    final.attempts = tuple(turn.attempts)
    for attempt in final.attempts if len(final.attempts) > 1 else ():
        final.add_note(f"Attempt: {attempt}")
    turn.given_up.append(final)
    return final


@dataclass(frozen=True, slots=True)
class CallContext:
    """The `TurnContext` of one adapter, router or responder. Its side calls fail over too."""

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
        spec, messages = CallSpec(options=options, task=task), read_input(prompt)
        started = time.perf_counter()
        route, completion = await call_model(
            self.turn, spec, route, prompt=messages, callers=self.callers
        )
        is_unchecked = running_hook.get() is not None  # It may hold what the hook takes out.
        self.turn.model_calls.append(
            ModelCall(
                task=task,
                model=route.origin.model,
                prompt="" if is_unchecked else "\n\n".join(message.text for message in messages),
                completion="" if is_unchecked else completion.message.text,
                duration=time.perf_counter() - started,
                usage=completion.usage,
            )
        )
        return completion

    async def record(self, *messages: Message) -> None:
        journal, checked = self.turn.journal, read_messages(messages)
        self.turn.effects += 1
        if not journal.stores_messages:
            return
        if self.turn.hooks:
            checked = await self.turn.hooks.on_tool_results(checked, self.speaker.route)
        for message in checked:
            journal.add(message.model_copy(update={"private": True, "origin": self.speaker}))
        if all(message.role == "tool" for message in checked):
            await journal.save_results()
        else:
            await journal.save()

    async def finish_later(self, work: Coroutine[Any, Any, None]) -> None:
        self.turn.setup.running.start(work)
        await self.turn.journal.give_up_session()
