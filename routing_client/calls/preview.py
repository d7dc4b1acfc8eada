"""What a switch would change, worked out without calling a model."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from routing_adapters.capabilities import SupportsPreview, offers
from routing_adapters.protocol import Change
from routing_adapters.threads import call_function
from routing_client.calls.failover import route_call
from routing_client.calls.fitting import RequestPlan
from routing_client.calls.members import choose_members
from routing_client.calls.route_memory import RouteMemory
from routing_client.calls.scope import (
    CallScope,
    CallSetup,
    Candidate,
    ConversationView,
    Descriptions,
    DescriptionStore,
)
from routing_client.calls.spec import CallSpec
from routing_client.core.response import RoutePreview
from routing_client.core.routes import Route
from routing_history.messages import Message

_NEXT_INPUT = Message.user("…")
_LIKELY_DESCRIPTION = "word " * 300


async def preview(
    setup: CallSetup,
    session: ConversationView,
    route: Route,
    spec: CallSpec,
    is_rolled_back: Callable[[Route], Awaitable[bool]],
    stored: DescriptionStore,
) -> RoutePreview:
    view = replace(
        session,
        messages=[*session.messages, _NEXT_INPUT],
        input_from=len(session.messages),
        new_input=[_NEXT_INPUT],
        goes_on=False,
    )
    descriptions = Descriptions(stored)
    scope = CallScope(
        setup=setup, view=lambda: view, descriptions=descriptions, is_rolled_back=is_rolled_back
    )
    call_on = partial(route_call, scope, spec)
    candidate = Candidate(route)
    group = route.label if route.members else None
    while candidate.route.members:
        members = await choose_members(candidate.route, call_on, ())
        candidate = min(members, key=lambda member: member.wait)
    route, call = candidate.route, call_on(candidate.route)
    plan = await RequestPlan.make(call, RouteMemory.load(call))
    if missing := {unseen.key: _LIKELY_DESCRIPTION for unseen in plan.undescribed}:
        descriptions.known |= missing
        plan = await RequestPlan.make(call, plan.memory)
    request, changes = plan.build(call.context)
    if missing:
        detail = f"route {setup.describer!r} would first describe {len(missing)} of the attachments"
        changes.append(Change("media", detail))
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
        pool=group,
        reason=candidate.reason,
    )
