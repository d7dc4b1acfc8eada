"""Sending a different request when a route refuses something that came earlier in the history.

A recovery is one function in `RECOVERIES`. It proposes a change to what the session remembers
about the route, and the next request is built from that. The change is kept only if that request
is answered. Where the provider has named no cause, the first request must then be refused once
more. The log is never changed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from routing_adapters.errors import (
    BadRequestError,
    ContentBlockedError,
    ContextOverflowError,
    ProviderError,
    ReasoningRejectedError,
    RouteSettingError,
)
from routing_adapters.handoff.media import describe, media_in
from routing_adapters.protocol import Change, Completion
from routing_client.calls.attempt import stamped
from routing_client.calls.fitting import RequestPlan, plan_request
from routing_client.calls.probes import LONG_TOKENS, choose_probes, without_media
from routing_client.calls.rechecks import recheck
from routing_client.calls.route_memory import RouteMemory, forget_edited
from routing_client.calls.scope import RouteCall
from routing_client.calls.sending import RouteAnswer, send
from routing_client.calls.token_counts import calibrated, refresh_window, tokens_read, was_cut
from routing_client.core.errors import BudgetExceededError

MAX_PROBES = 5
MAX_REQUESTS = 16
"""To get past the refusals of one call, apart from the retries after transient errors."""

_SHARES = (0.7, 0.7, 0.5, 0.5, 0.5, 0.25, 0.25)
"""What is left of the history after each overflow in a row. After these, nothing is."""
_PAYLOAD_TOO_LARGE = 413


@dataclass(frozen=True, slots=True)
class Refusal:
    """A request that was refused."""

    error: ProviderError
    plan: RequestPlan
    earlier: Sequence["Refusal"]
    """The refusals of the same call before this one."""


def _leave_out_large_media(refusal: Refusal) -> RouteMemory | None:
    is_about_bytes = refusal.error.status == _PAYLOAD_TOO_LARGE
    if is_about_bytes and isinstance(refusal.error, ContextOverflowError):
        return without_media(refusal.plan)
    return None


def _shorten_history(refusal: Refusal) -> RouteMemory | None:
    error, plan = refusal.error, refusal.plan
    if not (isinstance(error, ContextOverflowError) and plan.call.spec.truncate):
        return None
    overflows = sum(isinstance(r.error, ContextOverflowError) for r in refusal.earlier)
    if memory := plan.shrunk(_SHARES[overflows] if overflows < len(_SHARES) else 0):
        return memory
    raise plan.never_fits(f"the provider says: {error}", error.status) from error


def _leave_out_reasoning(refusal: Refusal) -> RouteMemory | None:
    if not isinstance(refusal.error, ReasoningRejectedError):
        return None
    memory = refusal.plan.memory.without_reasoning(refusal.plan.digests)
    return None if memory == refusal.plan.memory else memory


def _probe(refusal: Refusal) -> RouteMemory | None:
    if not _is_unexplained(refusal):
        return None
    first, *probed = filter(_is_unexplained, [*refusal.earlier, refusal])
    count = max(MAX_PROBES - len(first.earlier), 1)
    probes = choose_probes(first.plan, count, blocked=isinstance(first.error, ContentBlockedError))
    if 0 < len(probes) < count:  # It may have been a stray refusal, which this settles cheaply.
        probes.insert(0, first.plan.memory)
    if len(probed) < len(probes):
        return probes[len(probed)]
    _blame_new_input(refusal)
    return None


RECOVERIES: tuple[Callable[[Refusal], RouteMemory | None], ...] = (
    _leave_out_large_media,
    _shorten_history,
    _leave_out_reasoning,
    _probe,
)
"""The first one that gives a memory decides what is tried next."""


async def answer_with_recovery(call: RouteCall) -> Completion:
    """The route's answer, as it is to be stored, with all that was changed for it."""
    known = RouteMemory.load(call)
    plan = await plan_request(call, known)
    forget_edited(call, plan.digests)
    if await refresh_window(plan):
        plan = await plan_request(call, plan.memory)
    answer, memory = await _answer_with_most_history(plan)
    if is_cut := await was_cut(answer):
        answer, memory, is_cut = await _answer_within_window(answer, memory)
    completion, plan = answer.completion, answer.plan
    changes = [*answer.changes, *completion.changes]
    if is_cut:
        read = tokens_read(completion.usage)
        detail = f"the server counted only {read:,} of about {plan.tokens:,} tokens"
        changes.append(Change("window", f"{detail}, so its window may have cut the request"))
    elif not answer.is_blocked:
        memory = calibrated(memory, plan, completion)
    if memory != known:
        memory.store(call)
    answer.show()
    completion = replace(completion, changes=changes) if changes else completion
    return stamped(completion, call.route.origin, call.tool_names, plan.rendering.unanswered_ids)


async def _answer_with_most_history(plan: RequestPlan) -> tuple[RouteAnswer, RouteMemory]:
    """The answer, and what to remember. What the route has refused is offered again when due."""
    call, memory = plan.call, plan.memory
    if memory.is_due_for_recheck(len(call.messages)):
        if answer := await recheck(plan):
            return answer, answer.plan.memory.but(blocked_from=None)
        plan.memory = memory.with_next_recheck(len(call.messages), memory.rechecks + 1)
    return await _answer_despite_refusals(plan)


async def _answer_within_window(
    cut: RouteAnswer, memory: RouteMemory
) -> tuple[RouteAnswer, RouteMemory, bool]:
    """Ask again after the server has cut a request. Also says whether this answer's was cut."""
    call = cut.plan.call
    if not (window := call.route.read_limit.window):
        return cut, memory, True
    evidence = f"its server reads only {window:,}"
    if cut.is_shown or not call.may_repeat(cut.plan.never_fits(evidence)):
        return cut, memory, True
    plan = await plan_request(call, memory)
    answer = cut
    if plan.tokens < cut.plan.tokens:
        answer, memory = await _answer_despite_refusals(plan)
    if await was_cut(answer):
        raise plan.never_fits(evidence)
    return answer, memory, False


async def _answer_despite_refusals(plan: RequestPlan) -> tuple[RouteAnswer, RouteMemory]:
    call, refusals = plan.call, list[Refusal]()
    doubted: RequestPlan | None = None  # The first that was refused for no known cause.
    first_block: RouteAnswer | None = None
    while True:
        is_probe = doubted is not None and plan.memory != doubted.memory
        # A filter may block again in the middle of a stream, when it is too late to probe.
        hold_back = is_probe or plan.memory.blocked_from is not None
        try:
            answer = await send(plan, hold_back=hold_back)
        except ProviderError as error:
            if not (retry := _recover(error, plan, refusals)):
                raise
        else:
            if not answer.is_blocked:
                break
            first_block = first_block or answer
            block = ContentBlockedError("The provider blocked the answer.")
            retry = _recover(block, plan, refusals) if _history_may_be_blocked(answer) else None
            if not retry:
                return _blocked(answer if answer.is_shown else first_block)
        doubted = next((r.plan for r in refusals if _is_unexplained(r)), None)
        plan = await plan_request(call, retry, may_summarize=doubted is None)
    if doubted and is_probe:
        return await _confirm(answer, doubted)
    memory = plan.memory.but(blocked_from=None)
    if too_long := [r.plan.tokens for r in refusals if isinstance(r.error, ContextOverflowError)]:
        memory = memory.but(refused_tokens=too_long[0]).with_next_recheck(len(call.messages))
    return answer, memory


async def _confirm(probe: RouteAnswer, doubted: RequestPlan) -> tuple[RouteAnswer, RouteMemory]:
    """Send the refused request once more, since a probe is also answered when an outage ends."""
    call = doubted.call
    unproven = probe, doubted.memory
    if not call.may_repeat(ProviderError("refused")):
        return unproven
    try:
        answer = await send(doubted, hold_back=True)
    except (BadRequestError, ContextOverflowError):
        pass
    except (ProviderError, BudgetExceededError):
        return unproven
    else:
        if not answer.is_blocked:
            return answer, doubted.memory.but(blocked_from=None)
    memory = probe.plan.memory.but(blocked_from=None)
    if memory.fits_from != doubted.memory.fits_from and doubted.tokens >= LONG_TOKENS:
        memory = memory.but(refused_tokens=doubted.tokens)
    return probe, memory.with_next_recheck(len(call.messages))


def _blocked(answer: RouteAnswer) -> tuple[RouteAnswer, RouteMemory]:
    """The turn stays in the history. It is the first suspect if the next one is refused too."""
    memory, (start, _) = answer.plan.memory, answer.plan.call.asked
    earlier = start if memory.blocked_from is None else memory.blocked_from
    return answer, memory.but(blocked_from=min(earlier, start))


def _recover(
    error: ProviderError, plan: RequestPlan, refusals: list[Refusal]
) -> RouteMemory | None:
    """The memory for the next request, or None to give up. The refusal is added to the list."""
    call, refusal = plan.call, Refusal(error, plan, tuple(refusals))
    refusals.append(refusal)
    if len(refusals) + 1 >= MAX_REQUESTS or not call.may_repeat(error):
        return None
    memory = next(filter(None, (recover(refusal) for recover in RECOVERIES)), None)
    if memory and memory != plan.memory and call.route.profile.binds_reasoning:
        return memory.without_reasoning(plan.digests)  # It would cost another refusal.
    return memory


def _is_unexplained(refusal: Refusal) -> bool:
    error, plan = refusal.error, refusal.plan
    if isinstance(error, ReasoningRejectedError):  # It is explained once.
        return plan.rendering.target.reasoning_from == len(plan.call.messages)
    return isinstance(error, BadRequestError) and not isinstance(error, RouteSettingError)


def _history_may_be_blocked(blocked: RouteAnswer) -> bool:
    """Whether the cause may lie before this turn, in what the model has not yet answered."""
    plan = blocked.plan
    call, target = plan.call, plan.rendering.target
    start, end = call.asked
    if end < len(call.messages) or (blocked.is_shown and blocked.completion.message.text):
        return False  # The model has answered in this turn, or the caller has seen the text.
    if plan.memory.blocked_from is not None and plan.memory.blocked_from < start:
        return True
    before = next((n for n in reversed(range(start)) if call.messages[n].role != "system"), None)
    if before is None:
        return False
    previous = call.messages[before]
    return not (target.issued(previous) and previous.text) or target.hides(before)


def _blame_new_input(refusal: Refusal) -> None:
    """Say in the error that the history is not at fault, and name the likely cause."""
    call, error = refusal.plan.call, refusal.error
    attached = ", ".join(map(describe, media_in(call.view.new_input)))
    if attached:
        error.args = (
            f"{str(error).rstrip('.')}. Earlier turns are not the cause, so the fault may be in "
            f"the new input, which has {attached} attached.",
        )
