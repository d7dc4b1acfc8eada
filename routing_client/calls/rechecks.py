"""Offering a route again what it has refused, because the reason may have passed.

The pauses double, so a refusal that lasts costs few requests. If the route does not take
everything back, it is offered a part, so that in the end only the cause is left out.
"""

from collections.abc import Iterator, Sequence

from routing_adapters.errors import BadRequestError, ContextOverflowError, ProviderError
from routing_adapters.handoff.visibility import Withheld
from routing_client.calls.fitting import RequestPlan
from routing_client.calls.route_memory import RouteMemory
from routing_client.calls.sending import RouteAnswer, send
from routing_history.messages import Message

MAX_OFFERS = 3
"""In one recheck."""


async def recheck(plan: RequestPlan) -> RouteAnswer | None:
    """The answer to a request with more of the history than the plan's, if the route gives one."""
    call = plan.call
    for memory in _offers(plan):
        if call.route.profile.binds_reasoning:  # It would be refused for that alone.
            memory = memory.without_reasoning(plan.digests)
        offer = await RequestPlan.make(call, memory.but(rechecks=0))
        if offer.unsupported or not offer.can_fit or offer.tokens == plan.tokens:
            continue
        try:
            answer = await send(offer, hold_back=True)
        except ProviderError as error:
            if not call.may_repeat(error):
                raise
            if isinstance(error, BadRequestError | ContextOverflowError):
                continue
            break
        if not (answer.is_blocked and call.may_repeat(ProviderError("blocked"))):
            return answer
    return None


def _offers(plan: RequestPlan) -> list[RouteMemory]:
    """Everything, and then some of the parts, which take turns from one recheck to the next."""
    memory, messages = plan.memory, plan.call.messages
    spans, uncut = memory.withheld_in(messages), memory.uncut()
    whole = uncut.withholding_only(plan.digests, ())
    parts = [uncut] if spans and uncut != memory else []
    if (cut := memory.fits_from.position) and plan.tokens >= memory.refused_tokens:
        # The cause is something in the turns that were cut, and not their size.
        halves = _halves(Withheld("messages", 0, cut), messages)
        parts += [uncut.withholding(plan.digests, [half]) for half in halves]
    for span in spans:
        others = [other for other in spans if other != span]
        for rest in ([], *([half] for half in _halves(span, messages))):
            parts.append(memory.withholding_only(plan.digests, others + rest))
    parts = [part for part in parts if part != whole]
    first = memory.rechecks * (MAX_OFFERS - 1) % len(parts) if parts else 0
    return [whole, *parts[first:], *parts[:first]][:MAX_OFFERS]


def _halves(span: Withheld, messages: Sequence[Message]) -> Iterator[Withheld]:
    """The span's older and newer turns, if it has several."""
    turn_starts = [
        position
        for position in range(span.start + 1, span.end)
        if messages[position].role == "user" and messages[position - 1].role != "user"
    ]
    if turn_starts:
        middle = turn_starts[len(turn_starts) // 2]
        yield span._replace(end=middle)
        yield span._replace(start=middle)
