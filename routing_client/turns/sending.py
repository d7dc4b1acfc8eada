"""Sending a planned request, and holding its answer back while another may yet replace it."""

from dataclasses import dataclass

from routing_adapters.protocol import Change, ChatRequest, Completion
from routing_client.turns.attempt import send_with_retries
from routing_client.turns.fitting import RequestPlan


@dataclass(frozen=True, slots=True)
class Answer:
    """What a route made of one plan."""

    plan: RequestPlan
    request: ChatRequest
    changes: list[Change]
    completion: Completion
    is_shown: bool
    """Whether the turn's stream has been given it."""

    @property
    def is_blocked(self) -> bool:
        return self.completion.finish_reason == "content_filter"

    def show(self) -> None:
        """Give the turn's stream an answer that was held back."""
        call, message = self.plan.call, self.completion.message
        if self.is_shown or not (_has_reader(self.plan) and (updates := call.turn.updates)):
            return
        if message.reasoning:
            updates.say(call.route.origin, reasoning=message.reasoning)
        if message.text:
            updates.say(call.route.origin, message.text)


async def send(plan: RequestPlan, *, hold_back: bool = False) -> Answer:
    """Send the plan's request, with retries. An answer that is held back is not streamed."""
    call, turn, has_reader = plan.call, plan.call.turn, _has_reader(plan)
    request, changes = plan.build(call.context)
    if hold_back and has_reader:
        updates, turn.updates = turn.updates, None
        try:
            completion = await send_with_retries(call, request)
        finally:
            turn.updates = updates
    else:
        completion = await send_with_retries(call, request)
    return Answer(plan, request, changes, completion, is_shown=has_reader and not hold_back)


def _has_reader(plan: RequestPlan) -> bool:
    turn = plan.call.turn
    return bool(turn.updates) and not (plan.is_side_call or turn.holds_back_answers)
