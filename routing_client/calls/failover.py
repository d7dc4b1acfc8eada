"""One model call: the chosen route or a pool's members, then each of its fallbacks."""

import asyncio
import logging
import time
from collections import ChainMap
from collections.abc import Coroutine, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from routing_adapters.errors import (
    BadRequestError,
    ContextOverflowError,
    EmptyAnswerError,
    ProviderError,
    RateLimitError,
    UnsupportedInputError,
)
from routing_adapters.options import ChatOptions
from routing_adapters.protocol import ChatAdapter, Completion
from routing_adapters.registry import resolve_adapter
from routing_client.calls.allowance import Allowance
from routing_client.calls.attempt import StepDown
from routing_client.calls.cascade import is_rejected, judging, may_be_rejected
from routing_client.calls.describing import seeing_first
from routing_client.calls.members import choose_members, keep_member, note_side
from routing_client.calls.recovery import answer_with_recovery
from routing_client.calls.scope import CallLog, CallResult, CallScope, Candidate, Detour, RouteCall
from routing_client.calls.spec import CallSpec
from routing_client.calls.tool_names import ToolNames
from routing_client.core.errors import BudgetExceededError
from routing_client.core.hooks import running_hook
from routing_client.core.inputs import read_input, read_messages
from routing_client.core.response import Attempt, ModelCall
from routing_client.core.retry import RetryPolicy
from routing_client.core.routes import Route
from routing_history.errors import ConfigurationError
from routing_history.messages import Message, Origin

logger = logging.getLogger(__name__)

_Failure = ProviderError | UnsupportedInputError


async def call_model(
    scope: CallScope,
    spec: CallSpec,
    chosen: Route,
    *,
    previous: Candidate | None = None,
    prompt: list[Message] | None = None,
    callers: tuple[Route, ...] = (),
) -> CallResult:
    """Get one answer.

    Args:
        previous: Who gave the turn's last answer. It comes first for the rest of the turn.
        prompt: For a side call, the messages to answer in place of the conversation.
        callers: The routes that are waiting for this side call.
    """
    first = route_call(scope, spec, chosen, prompt, callers)
    untried = await _routes_to_try(first, previous)
    tried, rejected, errors, rollout = list(callers), list[Route](), list[_Failure](), None
    while untried:
        untried.remove(candidate := min(untried, key=lambda candidate: candidate.wait))
        route = candidate.route
        asked = spec if chosen in (route, candidate.group) else _for_fallback(spec)
        try:
            if route.members:
                rollout = rollout or (route if route.rollout else None)
                members = await choose_members(route, partial(put_to, first, asked), tried)
                untried[:0] = [_within(candidate, member) for member in members]
                continue
            if route in tried and not candidate.is_repeat:
                continue
            tried.append(route)
            await _wait_for_member(candidate, scope.setup.retry)
            call = first if route is chosen else put_to(first, asked, route)
            call.has_fallback, call.is_pool_member = bool(untried), candidate.pool is not None
            call.is_judged = judging(candidate) is not None
            if is_held_back := may_be_rejected(candidate, call):
                call.updates = None
            completion = await _answer(call)
        except StepDown as step:
            if step.route in tried and errors:
                break
            # One whose answer a cascade has turned down still works, so it may be asked again.
            tried = [other for other in tried if other not in rejected]
            untried, rollout, rejected = [Candidate(step.route)], None, []
        except BudgetExceededError:
            # The budget may still leave a free route open.
            untried = [
                c
                for c in untried
                if any(leaf.is_free and leaf not in tried for leaf in c.route.leaves)
            ]
            if not untried or route.is_free:
                raise
        except UnsupportedInputError as error:
            scope.log.attempts.append(Attempt(route.label, route.origin.model, 0.0, error))
            if route is chosen and not errors:
                raise
            errors.append(error)
        except ProviderError as error:
            errors.append(error)
            if scope.log.effects != first.effects:  # A second answer would be spliced onto it.
                break
            if isinstance(error, BadRequestError):
                # A bad request is not failed over. But the chosen route still gets its try if it
                # was put last to cool down, and a rollout's or a cascade's next member covers.
                is_outside = candidate.group is not chosen
                untried = [
                    c
                    for c in untried
                    if (c.route is chosen and is_outside) or _covers(c, candidate)
                ]
            elif (
                error.should_retry is not False
                and candidate.wait
                and tried.count(route) <= scope.setup.retry.retries
            ):
                untried.append(replace(candidate, is_repeat=True))
            logger.warning("Route %r failed with %s", route.label, type(error).__name__)
        else:
            is_last = all(leaf in tried for c in untried for leaf in c.route.leaves)
            if not is_last and await is_rejected(candidate, call, completion):
                rejected.append(route)
                untried = [
                    c for c in untried if c.via is not candidate.via or _covers(c, candidate)
                ]
                first.effects = scope.log.effects  # At most its reasoning has been shown.
                continue
            if is_held_back and first.reader:
                first.reader.say_whole(completion, route.origin)
            if rollout:
                note_side(call, rollout, route)
            is_same = previous is not None and previous.route is route
            answered = previous if previous and is_same else _explained(call, candidate)
            return CallResult(completion, answered, call.notes.maps[0])
    if rollout:
        note_side(first, rollout, None)
    raise _final_error(scope.log, chosen, errors)


def route_call(
    scope: CallScope,
    spec: CallSpec,
    route: Route,
    prompt: list[Message] | None = None,
    callers: tuple[Route, ...] = (),
) -> RouteCall:
    view = scope.view()
    if prompt:
        view = replace(
            view, messages=prompt, new_input=prompt, input_from=0, passages=(), goes_on=False
        )
    return RouteCall(
        scope=scope,
        route=route,
        spec=spec,
        view=view,
        notes=ChainMap({}, dict(view.notes)),
        context=CallContext(scope, route.origin, (*callers, route)),
        summary_context=CallContext(scope, route.origin),
        is_side_call=prompt is not None,
        updates=None if prompt else scope.updates,
        callers=callers,
        effects=scope.log.effects,
        allowance=Allowance.on(route),
        tool_names=ToolNames(spec.tools.declarations, route.profile),
    )


def put_to(call: RouteCall, spec: CallSpec, route: Route) -> RouteCall:
    """The same call for another route."""
    context = CallContext(call.scope, route.origin, (*call.callers, route))
    return replace(
        call,
        spec=spec,
        route=route,
        context=context,
        allowance=Allowance.on(route),
        tool_names=ToolNames(spec.tools.declarations, route.profile),
    )


def _covers(other: Candidate, candidate: Candidate) -> bool:
    return other.via is not None and other.via is candidate.via and other.level > candidate.level


def _within(outer: Candidate, member: Candidate) -> Candidate:
    """A member of a pool that a rollout or a cascade has chosen."""
    if not outer.via:
        return member
    reason = outer.reason if member.route is outer.route else f"{outer.reason}; {member.reason}"
    return replace(member, via=outer.via, level=outer.level, reason=reason)


async def _routes_to_try(call: RouteCall, previous: Candidate | None) -> list[Candidate]:
    scope, chosen = call.scope, call.route
    if scope.check_budgets and (cheaper := await scope.check_budgets(chosen, call.callers)):
        return [Candidate(cheaper)]  # Its fallbacks might cost more.
    first = (previous.group or previous.route) if previous else None
    routes = scope.setup.routes.with_fallbacks(chosen, first)
    if routes[0] is not chosen and not (previous or call.is_side_call):
        reason = f"{chosen.label!r} is cooling down after a failure, so its fallbacks came first"
        scope.log.detour = Detour("cooldown", reason)
    return list(map(Candidate, await seeing_first(call, routes)))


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
    route, cooldown = call.route, call.scope.setup.retry.cooldown
    if route.has_failed:  # This call finds out whether it is back, while others stay away.
        route.mark_failed(cooldown)
    try:
        completion = await answer_with_recovery(call)
    except (BadRequestError, ContextOverflowError, EmptyAnswerError):  # Any user can cause these.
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


def _explained(call: RouteCall, answered: Candidate) -> Candidate:
    """A pool's member keeps the session, and its reason names the members that failed."""
    if not (pool := answered.pool):
        return answered
    keep_member(call, pool)
    others = {member.label for member in pool.members} - {answered.route.label}
    failed = {a.route: a.error for a in call.scope.log.attempts if a.error and a.route in others}
    reasons = [f"{name!r} failed with {type(error).__name__}" for name, error in failed.items()]
    return replace(answered, reason="; ".join([answered.reason, *reasons]))


def _for_fallback(spec: CallSpec) -> CallSpec:
    """A call's `extra_body` is written for the chosen route, and another might refuse it."""
    if not (spec.options and spec.options.extra_body):
        return spec
    return replace(spec, options=spec.options.model_copy(update={"extra_body": None}))


def _final_error(log: CallLog, chosen: Route, errors: list[_Failure]) -> Exception:
    failures = [error for error in errors if isinstance(error, ProviderError)]
    if not errors:
        return ConfigurationError(f"Route {chosen.label!r} asks itself. Give it another model.")
    if not failures:
        return errors[-1]
    final = failures[-1]
    if chosen.members and isinstance(final, RateLimitError):
        waits = [wait for member in chosen.members if (wait := member.rate_limited_for)]
        final.retry_after = min(waits, default=final.retry_after)
    final.attempts = tuple(log.attempts)
    for attempt in final.attempts if len(final.attempts) > 1 else ():
        final.add_note(f"Attempt: {attempt}")
    log.given_up.append(final)
    return final


@dataclass(frozen=True, slots=True)
class CallContext:
    """The `TurnContext` of one adapter, router or responder. Its side calls fail over too."""

    scope: CallScope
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
        routes = self.scope.setup.routes
        route = routes.get(model) if isinstance(model, str) else Route(None, resolve_adapter(model))
        if route in self.callers:
            raise ConfigurationError(f"Route {route.label!r} asks itself. Give it another model.")
        spec, messages = CallSpec(options=options, task=task), read_input(prompt)
        started = time.perf_counter()
        result = await call_model(self.scope, spec, route, prompt=messages, callers=self.callers)
        route, completion = result.answered.route, result.completion
        is_unchecked = running_hook.get() is not None  # It may hold what the hook takes out.
        self.scope.log.side_calls.append(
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
        checked = read_messages(messages)
        self.scope.log.effects += 1
        if self.scope.recorder:
            await self.scope.recorder.record(self.speaker, checked)

    async def finish_later(self, work: Coroutine[Any, Any, None]) -> None:
        await (self.scope.recorder.finish_later(work) if self.scope.recorder else work)
