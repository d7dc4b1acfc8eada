"""Choosing among the members of a pool, a rollout or a cascade."""

import hashlib
import math
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from routing_adapters.capabilities import SupportsPreview, offers
from routing_adapters.errors import UnsupportedInputError
from routing_adapters.handoff.media import unreadable_media
from routing_adapters.handoff.tokens import estimate_text
from routing_adapters.protocol import RenderedTurn
from routing_adapters.threads import call_function
from routing_client.calls.cascade import members_left
from routing_client.calls.fitting import RequestPlan
from routing_client.calls.route_memory import RouteMemory
from routing_client.calls.scope import Candidate, RouteCall
from routing_client.core.groups import Rollout
from routing_client.core.routes import Route, RouteTable
from routing_history.messages import Message
from routing_history.turns import Assignment
from routing_history.usage import Usage

_NOTE = "pool:"
_STAYS = "the session is on it"
_TYPICAL_ANSWER_TOKENS = 300
# The shortest lifetime and the smallest prompt that OpenAI and Anthropic cache.
_CACHE_LIFETIME = timedelta(minutes=5)
_LEAST_CACHED_TOKENS = 1024

CallOn = Callable[[Route], RouteCall]
"""Gives the call in hand as it would be put to a route."""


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
    sees_input: bool
    """Whether it reads the new input itself, with no text in place of an image or a PDF."""
    sees_history: bool


async def choose_members(group: Route, call_on: CallOn, tried: Sequence[Route]) -> list[Candidate]:
    """What to try in a group's place, in order. Its members may be pools in turn.

    Raises:
        UnsupportedInputError: No member can take the call.
    """
    if group.cascade:
        return members_left(group, call_on(group))
    if group.rollout:
        return await _sides(group, group.rollout, call_on(group))
    return await _pool_members(group, call_on, tried)


async def _sides(route: Route, rollout: Rollout, call: RouteCall) -> list[Candidate]:
    (control, candidate), scope = route.members, call.scope
    # A rollout is put in front of a route in service, which must not lose its failover by that.
    chain = scope.setup.routes.with_fallbacks(control)
    if scope.is_rolled_back and await scope.is_rolled_back(route):
        reason = f"the control, as {candidate.label!r} is rolled back"
        return [
            Candidate(control, reason=reason, via=route) if other is control else Candidate(other)
            for other in chain
            if other is not candidate
        ]
    fallbacks = [Candidate(other) for other in chain if other is not control]
    # With no session, a conversation stays on the side that answered it last.
    last = call.view.session_id or _last_route(call.messages)
    if call.view.session_id is None and any(leaf.name == last for leaf in route.leaves):
        is_candidate = any(leaf.name == last for leaf in candidate.leaves)
    else:
        is_candidate = _uniform(rollout.candidacy(route.label), call) < rollout.share
    earlier = scope.log.assignment
    if not (earlier or call.is_side_call):
        trial = rollout.trial(route.label)
        scope.log.assignment = Assignment(trial=trial, is_candidate=is_candidate)
    if not is_candidate:
        return [Candidate(control, reason="the rollout's control", via=route), *fallbacks]
    covering = Candidate(
        control, reason=f"the control, as {candidate.label!r} failed", via=route, level=1
    )
    if earlier and earlier.failed:
        return [covering, *fallbacks]
    # A cool-down is not followed, or one failure would count against it for many sessions.
    return [Candidate(candidate, reason="the rollout's candidate", via=route), covering, *fallbacks]


def note_side(call: RouteCall, rollout: Route, answered: Route | None) -> None:
    """Note whether the side that the turn was given to has answered this call."""
    given = None if call.is_side_call else call.scope.log.assignment
    if given and answered not in rollout.members[given.is_candidate].leaves:
        call.scope.log.assignment = given.model_copy(update={"failed": True})


async def _pool_members(pool: Route, call_on: CallOn, tried: Sequence[Route]) -> list[Candidate]:
    call = call_on(pool)
    current = _current_member(pool, call)
    if current and current not in tried and not current.rate_limited_for:
        fit = await _assess(call_on(current))
        if fit.holds_history and fit.sees_input and not fit.lacks:
            # The pool comes up again only if this member fails, so the others cost nothing now.
            return [Candidate(current, pool, _STAYS), Candidate(pool)]
    fits = {m: await _assess(call_on(m)) for m in pool.members if m not in tried}
    scores = {m: _score(pool, call_on(m), fit) for m, fit in fits.items() if not fit.lacks}
    if not scores and len(fits) == len(pool.members):
        lacking = " ".join(f"{m.label!r}: {'; '.join(fit.lacks)}." for m, fit in fits.items())
        raise UnsupportedInputError(
            f"No member of pool {pool.label!r} can take this request. {lacking} Change the "
            "request, or add a member that can."
        )

    def rank(member: Route) -> tuple[float, ...]:
        fit = fits[member]
        room = math.inf if fit.holds_history else fit.context_window or 0
        standing = member is not current, member.is_cooling
        return not fit.sees_input, -room, *standing, not fit.sees_history, scores[member]

    drawbacks = {member: _drawback(member, fits.get(member)) for member in pool.members}
    candidates = []
    for member in sorted(scores, key=rank):
        reasons = [_merit(pool, fits[member], scores[member], member is current)]
        reasons += [
            f"not {m.label!r}, as {why}" for m, why in drawbacks.items() if why and m != member
        ]
        candidates.append(Candidate(member, pool, "; ".join(reasons)))
    return candidates


def keep_member(call: RouteCall, pool: Route) -> None:
    """Note the choice, so that every process sends the session to the same member."""
    if call.notes.get(key := _NOTE + pool.label) != call.route.name:
        call.notes[key] = call.route.name


def pool_of(member: str, routes: RouteTable, notes: Mapping[str, object]) -> str:
    """The group through which this session reached a route, else the route itself."""
    pinned = [name for name in routes.adapters if notes.get(_NOTE + name) == member]
    groups = (routes.get(name) for name in (routes.default, *pinned))
    found = [g.label for g in groups if g.group and member in (leaf.name for leaf in g.leaves)]
    return found[0] if found else member


def pin_of(pool: Route) -> str:
    """The note that names a session's member."""
    return _NOTE + pool.label


def _current_member(pool: Route, call: RouteCall) -> Route | None:
    name = call.notes.get(_NOTE + pool.label)
    if name is None and call.view.session_id is None:
        name = _last_route(call.messages)
    weights = pool.pool.weights if pool.pool else {}
    is_retired = name in weights and not weights[name] and any(weights.values())
    return next((m for m in pool.members if m.name == name and not is_retired), None)


def _score(pool: Route, call: RouteCall, fit: Assessment) -> float:
    """The strategy's order. The lowest comes first."""
    member, settings = call.route, pool.pool
    if settings is None or settings.strategy == "ordered":
        return pool.members.index(member)
    if settings.strategy == "cheapest":
        cost = member.cost(_expected_usage(call, fit))
        return math.inf if cost is None else cost
    # Rendezvous hashing: every process agrees, and a failed member's sessions spread evenly.
    weight = settings.weights[member.label]
    return -math.log(_uniform(member.label, call)) / weight if weight else math.inf


def _uniform(name: str, call: RouteCall) -> float:
    """A number between 0 and 1 that is the same for a name and a session in every process."""
    session = call.view.session_id or secrets.token_hex(8)
    digest = hashlib.blake2b(f"{name}\n{session}".encode(), digest_size=6).digest()
    return (int.from_bytes(digest) + 0.5) / 2**48


def _expected_usage(call: RouteCall, fit: Assessment) -> Usage:
    tokens, cached = min(fit.tokens, fit.context_window or fit.tokens), 0
    last_active = call.view.last_active
    is_recent = last_active is None or datetime.now(UTC) - last_active < _CACHE_LIFETIME
    if is_recent and _last_route(call.messages) == call.route.name:
        cached = tokens - sum(estimate_text(message.text) for message in call.view.new_input)
    limit = call.route.options.overlaid(call.spec.options).max_tokens or _TYPICAL_ANSWER_TOKENS
    return Usage(
        input_tokens=tokens,
        cached_tokens=cached if cached >= _LEAST_CACHED_TOKENS else 0,
        output_tokens=min(limit, _TYPICAL_ANSWER_TOKENS),
    )


def _last_route(messages: Sequence[Message]) -> str | None:
    origins = (message.origin for message in reversed(messages) if message.role == "assistant")
    return next((origin.route for origin in origins if origin and origin.route), None)


def _merit(pool: Route, fit: Assessment, score: float, is_current: bool) -> str:
    if not fit.holds_history:
        return "it has the largest window that is available, and the history is fitted to it"
    if is_current:
        return _STAYS
    strategy = pool.pool.strategy if pool.pool else "ordered"
    return {
        "balanced": "balanced by weight",
        "ordered": "the first in order that can answer",
        "cheapest": f"the cheapest that can answer, at about ${score:.6f}",
    }[strategy]


def _drawback(member: Route, fit: Assessment | None) -> str | None:
    if fit and fit.lacks:
        return fit.lacks[0].partition(". ")[0]
    if member.rate_limited_for:
        return "it is rate-limited"
    if fit is None:
        return "it failed"
    if not fit.holds_history:
        return "it cannot hold the whole history"
    if not (fit.sees_input and fit.sees_history):
        return "it cannot read an attachment itself"
    return "it failed recently" if member.is_cooling else None


async def _assess(call: RouteCall) -> Assessment:
    """Assess `call.route`. The rendered history is cached, so sending it later repeats no work."""
    profile, spec = call.route.profile, call.spec
    plan = await RequestPlan.make(call, RouteMemory.load(call))
    lacks = [f"it cannot read {problem}" for problem in unreadable_media(plan.new_input, profile)]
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
    sees_input, sees_history = plan.new_input == call.view.new_input, not plan.unseen
    return Assessment(
        plan.whole_tokens, profile.context_window, plan.is_whole, lacks, sees_input, sees_history
    )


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
