"""What a switch would change, worked out without calling a model."""

from routing_adapters.capabilities import SupportsPreview, offers
from routing_adapters.protocol import Change
from routing_adapters.threads import call_function
from routing_client.core.response import RoutePreview
from routing_client.core.routes import Route
from routing_client.turns.failover import CallContext
from routing_client.turns.fitting import RequestPlan
from routing_client.turns.journal import Journal
from routing_client.turns.route_memory import RouteMemory
from routing_client.turns.spec import CallSpec
from routing_client.turns.state import RouteCall, Setup, TurnState
from routing_history.messages import Message

_NEXT_INPUT = Message.user("…")


async def preview(setup: Setup, session_id: str, route: Route, spec: CallSpec) -> RoutePreview:
    head, messages = await setup.history.load(session_id)
    journal = Journal(setup.history, session_id, head, messages, stores_messages=False)
    journal.add(_NEXT_INPUT)
    turn = TurnState(setup, journal)
    context = CallContext(turn, route.origin)
    call = RouteCall(turn, route, spec, journal.messages, journal, context, context)
    plan = RequestPlan(call, RouteMemory.load(journal, route))
    request, changes = plan.build(context)
    if setup.summarizer and plan.left_out > plan.summarized_turns:
        changes.append(Change("window", f"route {setup.summarizer!r} would summarise those turns"))
    if offers(route.adapter, SupportsPreview):
        changes += await call_function(route.adapter.preview, request)  # It may import its SDK.
    return RoutePreview(
        route=route.label,
        changes=changes,
        estimated_tokens=plan.tokens,
        context_window=route.profile.context_window,
        instructions=request.system,
    )
