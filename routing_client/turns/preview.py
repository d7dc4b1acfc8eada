"""What a switch would change, worked out without calling a model."""

from functools import partial

from routing_adapters.capabilities import SupportsPreview, offers
from routing_adapters.protocol import Change
from routing_adapters.threads import call_function
from routing_client.core.response import RoutePreview
from routing_client.core.routes import Route
from routing_client.turns.failover import route_call
from routing_client.turns.fitting import RequestPlan
from routing_client.turns.journal import Journal
from routing_client.turns.pools import choose_members
from routing_client.turns.route_memory import RouteMemory
from routing_client.turns.spec import CallSpec
from routing_client.turns.state import Candidate, Setup, TurnState
from routing_history.messages import Message
from routing_history.record import HELD_ELSEWHERE

_NEXT_INPUT = Message.user("…")


async def preview(setup: Setup, session_id: str, route: Route, spec: CallSpec) -> RoutePreview:
    head, messages = await setup.history.load(session_id)
    journal = Journal(setup.history, session_id, head, messages, stores="usage")
    journal.add(_NEXT_INPUT)
    call_on = partial(route_call, TurnState(setup, journal, new_input=[_NEXT_INPUT]), spec)
    candidate = Candidate(route)
    if route.members:
        candidate = min(await choose_members(route, call_on, ()), key=lambda member: member.wait)
    route, call = candidate.route, call_on(candidate.route)
    plan = await RequestPlan.make(call, RouteMemory.load(journal, route))
    request, changes = plan.build(call.context)
    record = await setup.history.read_record(session_id) if head and not messages else None
    if record and record.is_held_elsewhere:
        changes.append(Change("content", f"{HELD_ELSEWHERE} What would change in them is unknown."))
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
        pool=candidate.pool.label if candidate.pool else None,
        reason=candidate.reason,
    )
