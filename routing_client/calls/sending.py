"""Sending a planned request, and holding its answer back while another may yet replace it."""

from dataclasses import dataclass, replace

from routing_adapters.errors import BadRequestError, ContextOverflowError
from routing_adapters.protocol import Change, ChatRequest, Completion
from routing_client.calls.attempt import passed_by_hooks, send_with_retries
from routing_client.calls.fitting import RequestPlan

_TRIES = 4
"""Of one history, with less output allowed after each refusal that asks for that."""


@dataclass(frozen=True, slots=True)
class RouteAnswer:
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
        if not self.is_shown and (reader := self.plan.call.reader):
            reader.say_whole(self.completion, self.plan.call.route.origin)


async def send(plan: RequestPlan, *, hold_back: bool = False) -> RouteAnswer:
    """Send the plan's request, with retries. An answer that is held back is not streamed."""
    call = replace(plan.call, updates=None) if hold_back else plan.call
    for tries_left in reversed(range(_TRIES)):
        request, changes = plan.build(call.context)
        asked, request = request.options.max_tokens, await passed_by_hooks(call, request)
        try:
            completion = await send_with_retries(call, request, plan.with_left_out)
            break
        except (BadRequestError, ContextOverflowError) as error:
            if not (tries_left and call.may_repeat(error)):
                raise
            may_shorten = plan.shrunk(0) is not None
            if not call.allowance.lower(error, asked, plan.tokens, may_shorten=may_shorten):
                raise
    call.allowance.confirm()
    if not call.is_side_call:
        call.scope.log.context_tokens = plan.with_left_out(completion.usage).input_tokens
    return RouteAnswer(plan, request, changes, completion, is_shown=call.reader is not None)
