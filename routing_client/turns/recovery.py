"""Sending a different request when a route refuses something that came earlier in the history.

A recovery is one function in `RECOVERIES`. It proposes a change to what the session remembers
about the route, and the next request is built from that. The change is kept only if that request
is answered. The log is never changed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from routing_adapters.errors import (
    BadRequestError,
    ContentBlockedError,
    ContextOverflowError,
    ProviderError,
    ReasoningRejectedError,
    RouteSettingError,
)
from routing_adapters.handoff.media import describe, media_in
from routing_adapters.handoff.visibility import Withheld
from routing_adapters.protocol import Change, Completion
from routing_client.turns.attempt import send_with_retries, stamped
from routing_client.turns.calibration import calibrated
from routing_client.turns.fitting import RequestPlan, plan_request
from routing_client.turns.probes import choose_probes, without_media
from routing_client.turns.request import sent_name
from routing_client.turns.route_memory import Checkpoint, RouteMemory
from routing_client.turns.state import RouteCall

MAX_PROBES = 5
MAX_REQUESTS = 16
"""For one answer from one route, apart from the retries after transient errors."""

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
    if not isinstance(error, ContextOverflowError):
        return None
    overflows = sum(isinstance(r.error, ContextOverflowError) for r in refusal.earlier)
    if memory := plan.shrunk(_SHARES[overflows] if overflows < len(_SHARES) else 0):
        return memory
    raise plan.never_fits(f"the provider says: {error}", error.status) from error


def _leave_out_reasoning(refusal: Refusal) -> RouteMemory | None:
    if not isinstance(refusal.error, ReasoningRejectedError):
        return None
    memory = _without_reasoning(refusal.plan.memory, refusal.plan.call)
    return None if memory == refusal.plan.memory else memory


def _probe(refusal: Refusal) -> RouteMemory | None:
    if not _is_unexplained(refusal):
        return None
    first, *probed = filter(_is_unexplained, [*refusal.earlier, refusal])
    count = max(MAX_PROBES - len(first.earlier), 1)
    probes = choose_probes(first.plan, count, blocked=isinstance(first.error, ContentBlockedError))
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
    """The route's answer, as it is to be stored."""
    known = memory = RouteMemory.load(call.journal, call.route)
    refusals: list[Refusal] = []
    first_block: tuple[RequestPlan, Completion, list[Change]] | None = None
    while True:
        is_probe = any(map(_is_unexplained, refusals))
        plan = await plan_request(call, memory, may_summarize=not is_probe)
        request, changes = plan.build(call.context)
        try:
            completion = await send_with_retries(call, request)
        except ProviderError as error:
            if retry := _recover(error, plan, refusals):
                memory = retry
                continue
            raise
        if completion.finish_reason != "content_filter":
            memory = calibrated(plan, completion)
            break
        first_block = first_block or (plan, completion, changes)
        block = ContentBlockedError("The provider blocked the answer.")
        if _history_may_be_blocked(plan, completion) and (retry := _recover(block, plan, refusals)):
            memory = retry
            continue
        plan, completion, changes = first_block
        blocked_turn = Withheld("messages", call.asked[0], len(call.messages))
        memory = plan.memory.withholding(call.messages, [blocked_turn])
        break
    if memory is not known:
        memory.store(call.journal, call.route)
    if call.journal:
        call.turn.changes |= dict.fromkeys([*changes, *completion.changes])
    names = {sent_name(name, call.route.profile): name for name in call.spec.tools.declarations}
    return stamped(completion, call.route.origin, names, plan.rendering.unanswered_ids)


def _recover(
    error: ProviderError, plan: RequestPlan, refusals: list[Refusal]
) -> RouteMemory | None:
    """The memory for the next request, or None to give up. The refusal is added to the list."""
    call, refusal = plan.call, Refusal(error, plan, tuple(refusals))
    refusals.append(refusal)
    if len(refusals) >= MAX_REQUESTS or not call.may_repeat(error):
        return None
    memory = next(filter(None, (recover(refusal) for recover in RECOVERIES)), None)
    if memory and call.route.profile.binds_reasoning:  # It would cost another refusal.
        return _without_reasoning(memory, call)
    return memory


def _without_reasoning(memory: RouteMemory, call: RouteCall) -> RouteMemory:
    return memory.but(reasoning_from=Checkpoint.at(call.messages, len(call.messages)))


def _is_unexplained(refusal: Refusal) -> bool:
    error, plan = refusal.error, refusal.plan
    if isinstance(error, ReasoningRejectedError):  # It is explained once.
        return plan.rendering.target.reasoning_from == len(plan.call.messages)
    return isinstance(error, BadRequestError) and not isinstance(error, RouteSettingError)


def _history_may_be_blocked(plan: RequestPlan, blocked: Completion) -> bool:
    """Whether the cause may lie before this turn, in what the model has not yet answered."""
    call, target = plan.call, plan.rendering.target
    start, end = call.asked
    if end < len(call.messages) or (call.turn.updates and blocked.message.text):
        return False  # The model has answered in this turn, or the caller has seen the text.
    before = next((n for n in reversed(range(start)) if call.messages[n].role != "system"), None)
    if before is None:
        return False
    previous = call.messages[before]
    return not (target.issued(previous) and previous.text) or target.hides(before)


def _blame_new_input(refusal: Refusal) -> None:
    """Say in the error that the history is not at fault, and name the likely cause."""
    call, error = refusal.plan.call, refusal.error
    attached = ", ".join(map(describe, media_in(call.new_input)))
    if attached:
        error.args = (
            f"{str(error).rstrip('.')}. Earlier turns are not the cause, so the fault may be in "
            f"the new input, which has {attached} attached.",
        )
