"""Whether a route can take a call, worked out without calling it."""

from dataclasses import dataclass, replace

from routing_adapters.capabilities import SupportsPreview, offers
from routing_adapters.errors import UnsupportedInputError
from routing_adapters.handoff.media import unreadable_media
from routing_adapters.protocol import RenderedTurn
from routing_adapters.threads import call_function
from routing_client.turns.fitting import RequestPlan
from routing_client.turns.route_memory import RouteMemory
from routing_client.turns.state import RouteCall
from routing_history.messages import Message


@dataclass(frozen=True, slots=True)
class Assessment:
    """How well one route suits one call."""

    tokens: int
    """The estimated input tokens, with the whole history."""
    context_window: int | None
    holds_history: bool
    """Whether the whole history fits, with room for the answer."""
    lacks: list[str]
    """Why the route cannot take the call at all, in phrases such as "it cannot call tools"."""


async def assess(call: RouteCall) -> Assessment:
    """Assess `call.route`. The rendered history is cached, so sending it later repeats no work."""
    profile, spec = call.route.profile, call.spec
    plan = await RequestPlan.make(call, RouteMemory.load(call.journal, call.route))
    lacks = [f"it cannot read {problem}" for problem in unreadable_media(call.new_input, profile)]
    if plan.unsupported and not lacks:
        lacks.append(
            str(plan.unsupported).partition(". ")[0].replace("This message", "the message")
        )
    if spec.tools.declarations and not profile.supports_tools:
        lacks.append("it cannot call tools")
    elif (spec.tools.declarations or spec.output_schema) and (why := await _refusal(call, plan)):
        lacks.append(why)
    if not plan.can_fit:
        lacks.append(f"its context window of {profile.context_window:,} tokens is too small")
    return Assessment(plan.whole_tokens, profile.context_window, plan.is_whole, lacks)


async def _refusal(call: RouteCall, plan: RequestPlan) -> str | None:
    """What the adapter itself says against the tools or the output format."""
    if not offers(adapter := call.route.adapter, SupportsPreview):
        return None
    request = replace(plan.build(call.context)[0], turns=[RenderedTurn([Message.user("…")])])
    try:
        await call_function(adapter.preview, request)  # It may import its SDK.
    except UnsupportedInputError as error:
        return str(error).partition(". ")[0].replace("This model", "it")
    return None
