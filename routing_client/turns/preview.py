"""What a switch would change, worked out without calling a model."""

from routing_adapters.protocol import Change
from routing_adapters.threads import call_function
from routing_client.core.response import RoutePreview
from routing_client.core.routes import Route
from routing_client.turns.calling import Context
from routing_client.turns.journal import Journal
from routing_client.turns.requests import RequestPlan
from routing_client.turns.route_memory import RouteMemory
from routing_client.turns.setup import Setup
from routing_client.turns.spec import CallSpec
from routing_client.turns.state import TurnState
from routing_history.messages import Message

_NEXT_INPUT = Message.user("…")


async def preview(setup: Setup, session_id: str, route: Route, spec: CallSpec) -> RoutePreview:
    head, messages = await setup.history.load(session_id)
    journal = Journal(setup.history, session_id, head, messages, stores_messages=False)
    journal.add(_NEXT_INPUT)
    plan = RequestPlan(
        setup.renderer,
        route,
        spec,
        journal.messages,
        RouteMemory.load(journal, route),
        session_id=session_id,
        input_from=journal.input_from,
        summarizes=setup.summarizer is not None,
    )
    request, changes = plan.build(Context(TurnState(setup, journal), route.origin))
    if setup.summarizer and plan.left_out > plan.summarized_turns:
        changes.append(Change("window", f"route {setup.summarizer!r} would summarise those turns"))
    if preview_request := getattr(route.adapter, "preview", None):
        changes += await call_function(preview_request, request)  # It may import its SDK.
    return RoutePreview(
        route=route.label,
        changes=changes,
        estimated_tokens=plan.tokens,
        context_window=route.profile.context_window,
    )
