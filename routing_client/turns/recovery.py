"""Sending a different request when a route refuses something that came earlier in the history.

A recovery is one function in `RECOVERIES`. It changes what the session remembers about the route,
and the next request is built from that. The log is never changed.
"""

from collections.abc import Callable
from dataclasses import dataclass

from routing_adapters.errors import ContextOverflowError, ProviderError, ReasoningRejectedError
from routing_adapters.protocol import Completion
from routing_client.turns.attempt import send_with_retries, stamped
from routing_client.turns.fitting import RequestPlan, plan_request
from routing_client.turns.route_memory import Checkpoint, RouteMemory
from routing_client.turns.state import RouteCall


@dataclass(frozen=True, slots=True)
class Refusal:
    """A request that was refused."""

    error: ProviderError
    call: RouteCall
    plan: RequestPlan
    memory: RouteMemory


def _leave_out_more_turns(refusal: Refusal) -> bool:
    error, plan = refusal.error, refusal.plan
    if not isinstance(error, ContextOverflowError):
        return False
    if (cut := plan.next_cut()) is None:
        raise plan.never_fits(f"the provider says: {error}", error.status) from error
    refusal.memory.fits_from = cut
    return True


def _leave_out_reasoning(refusal: Refusal) -> bool:
    if not isinstance(refusal.error, ReasoningRejectedError):
        return False
    messages = refusal.call.messages
    end = Checkpoint.at(messages, len(messages))
    if refusal.memory.reasoning_from == end:
        return False
    refusal.memory.reasoning_from = end
    return True


RECOVERIES: tuple[Callable[[Refusal], bool], ...] = (
    _leave_out_more_turns,
    _leave_out_reasoning,
)
"""Each says whether it has changed the memory. It must run out of changes, which ends the loop."""


async def answer_with_recovery(call: RouteCall) -> Completion:
    """The route's answer, as it is to be stored."""
    memory = RouteMemory.load(call.journal, call.route)
    while True:
        plan = await plan_request(call, memory)
        request, changes = plan.build(call.context)
        try:
            completion = await send_with_retries(call, request)
            break
        except ProviderError as error:
            refusal = Refusal(error, call, plan, memory)
            if not (call.may_repeat(error) and any(recover(refusal) for recover in RECOVERIES)):
                raise
            memory.store(call.journal, call.route)
    if call.journal:
        call.turn.changes |= dict.fromkeys([*changes, *completion.changes])
    names = {plan.tool_name(name): name for name in call.spec.tools.declarations}
    return stamped(completion, call.route.origin, names, call.messages)
