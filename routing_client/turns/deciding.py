"""Who answers a turn: a responder, or else which route."""

import logging
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from routing_adapters.capabilities import offers
from routing_adapters.protocol import Completion
from routing_adapters.threads import call_function
from routing_client.calls.failover import CallContext
from routing_client.calls.members import pool_of
from routing_client.core.contracts import (
    Responder,
    RouteChoice,
    RoutingRequest,
    SupportsRelease,
    Verdict,
)
from routing_client.core.inputs import unanswered_input
from routing_client.core.response import Decision
from routing_client.core.routes import RouteTable, origin_of
from routing_client.turns.base_writer import Question
from routing_client.turns.request import DispatchRequest
from routing_client.turns.turn import Choice, Turn
from routing_history.errors import ConfigurationError
from routing_history.limits import check_message
from routing_history.messages import Message, Passage, ToolCallPart
from routing_history.sessions import RouteChange, SessionHead

logger = logging.getLogger(__name__)

_AWAITED_CALLS = "awaited_calls"
_LAST_ROUTE = "last_route"
_MOVE = "immediate_move"


@dataclass(frozen=True)
class FunctionRouter:
    """A router from a function that returns a route's name, a `RouteChoice` or None."""

    function: Callable[[RoutingRequest], Any]

    async def choose(self, request: RoutingRequest) -> RouteChoice | None:
        choice: RouteChoice | str | None = await call_function(self.function, request)
        return RouteChoice(choice) if isinstance(choice, str) else choice


async def decide(turn: Turn, question: Question) -> Choice:
    if question.answer:
        return Choice(Decision("hook", None), _as_completion(question.answer))
    passed_on, passages, dialog_history = Verdict(), tuple[Passage, ...](), None
    is_asked = turn.writer.new_input and not turn.request.follows
    for responder in turn.setup.responders if is_asked else ():
        if (verdict := await _verdict_of(responder, turn)) is None:
            continue
        passages += tuple(verdict.passages)
        dialog_history = verdict.dialog_history or dialog_history
        if verdict.message is not None:
            why = verdict.intent, verdict.score, verdict.reason
            answer = verdict.message.model_copy(update={"origin": origin_of(responder, None)})
            decision = Decision("responder", None, False, *why)
            return Choice(decision, _as_completion(answer), passages, dialog_history)
        passed_on = verdict if verdict.intent is not None else passed_on
    decision = await _choose_route(turn)
    if decision.by != "router" and passed_on.intent is not None:
        decision = replace(
            decision, intent=passed_on.intent, score=passed_on.score, reason=passed_on.reason
        )
    logger.debug("Session %r: %s", turn.writer.session_id, decision)
    return Choice(decision, None, passages, dialog_history)


def note_outcome(turn: Turn, answer: Message, left_to_caller: Sequence[ToolCallPart]) -> None:
    """Note what the answer means for the choice of the next turn's route."""
    writer, decision = turn.writer, turn.choice.decision
    route = answer.origin.route if answer.origin else None
    head = writer.latest_head if turn.choice.move else writer.head
    session_route, set_by = (head.route, head.route_set_by) if head else (None, None)
    if decision.by == "router":
        session_route, set_by = (decision.route, "router") if decision.sticky else (None, None)
    if answer.finished and set_by == "router" and route == session_route:
        writer.route_change, session_route = RouteChange(None, "router"), None
    answered: dict[str, Any] = {
        "route": group.name if (group := turn.answered and turn.answered.group) else route,
        "session_route": session_route,
    }
    if left_to_caller:
        writer.set_note(_AWAITED_CALLS, {"ids": [call.id for call in left_to_caller], **answered})
    # A caller's transcript may not say who wrote its answers, or may have been compacted. A call
    # that names its route and has no tools is an aside, which no task goes on from.
    is_aside = decision.by == "call" and not turn.request.spec.tools.declarations
    is_new = route and writer.notes.get(_LAST_ROUTE) != answered
    if isinstance(turn.request, DispatchRequest) and is_new and not is_aside:
        writer.set_note(_LAST_ROUTE, answered)


def move_note(route: str) -> dict[str, Any]:
    """The note that tells a running turn, in any process, to move to this route."""
    return {_MOVE: {"route": route, "token": secrets.token_hex(8)}}


def moved_to(turn: Turn) -> Choice | None:
    """The new choice, if the running turn has been moved since its last model call."""
    first, latest = turn.writer.head, turn.writer.latest_head
    move: Any = latest and latest.notes.get(_MOVE)
    if not move or move == (turn.choice.move or (first and first.notes.get(_MOVE))):
        return None
    turn.setup.calls.routes.get(move["route"], "The session was moved to it.")
    decision = Decision("session", move["route"], reason="moved during the turn")
    return replace(turn.choice, decision=decision, move=move)


def likely_route(turn: Turn) -> str | None:
    """The route that will answer unless a responder does, or None if a router is to choose."""
    head, setup = turn.writer.head, turn.setup
    default = None if setup.router else setup.calls.routes.default
    return _named_route(turn) or (head and head.route) or default


def _named_route(turn: Turn) -> str | None:
    """The route that the call names, or that it named when it was first sent."""
    is_same = turn.earlier and turn.earlier.record.id == turn.request.turn_id
    first = turn.earlier.record.decision if turn.earlier and is_same else None
    return turn.request.route or (first.route if first and first.by == "call" else None)


async def _choose_route(turn: Turn) -> Decision:
    routes, router = turn.setup.calls.routes, turn.setup.router
    if named := _named_route(turn):
        return Decision("call", named)
    stored = routes.stored_route(turn.writer.head)
    if followed := await _followed_route(turn, stored):
        return Decision("session", followed, reason="it follows a running conversation")
    if (
        not turn.writer.new_input
        and (asker := _route_awaiting_results(turn, stored)) in routes.adapters
    ):
        return Decision("tool_results", asker)
    if stored is None and (actor := _route_that_acted(turn)) in routes.adapters:
        return Decision("tool_results", actor)
    if (
        stored is None
        and not turn.writer.new_input
        and (last := running_route(routes, turn.writer.head))
    ):
        return Decision("session", last, reason="the user has said nothing new")
    if stored is None:
        choice = (
            await router.choose(_request(turn, router))
            if router and turn.writer.new_input
            else None
        )
    elif choice := await _released(turn, stored):
        turn.writer.route_change = RouteChange(None, "router")
    else:
        return Decision("session", stored)
    if choice is None:
        return Decision("default", routes.default)
    if not isinstance(choice, RouteChoice):
        raise ConfigurationError(f"The router gave {choice!r}. It must give a RouteChoice or None.")
    routes.get(choice.route, "The router chose it.")
    if choice.sticky:
        turn.writer.route_change = RouteChange(choice.route, "router")
    return Decision(
        "router", choice.route, choice.sticky, choice.intent, choice.score, choice.reason
    )


async def _released(turn: Turn, route: str) -> RouteChoice | None:
    head, router = turn.writer.head, turn.setup.router
    if not (turn.writer.new_input and head and head.route_set_by == "router"):
        return None
    if (
        not offers(router, SupportsRelease)
        or turn.setup.calls.routes.get(route).origin.protocol == "colang"
    ):
        return None  # A dialog keeps its session only while a flow waits.
    last = next(
        (m for m in reversed(turn.writer.messages) if m.role in ("assistant", "tool")), None
    )
    if last and (last.role == "tool" or last.tool_calls or last.state is not None):
        return None
    quiet_for = (datetime.now(UTC) - head.updated_at).total_seconds()
    return await router.reconsider(_request(turn, router), route, quiet_for)


def _route_awaiting_results(turn: Turn, stored: str | None) -> str | None:
    """The route whose turn this call continues, unless the session has moved since."""
    messages = turn.writer.messages
    last = next((m for m in reversed(messages) if m.role != "system"), None)
    asking = next((m for m in reversed(messages) if m.role == "assistant"), None)
    if last is None or last.role == "assistant" or asking is None:
        return None
    awaited = turn.writer.notes.get(_AWAITED_CALLS)
    if awaited and any(call.id in awaited["ids"] for call in asking.tool_calls):
        return awaited["route"] if awaited["session_route"] == stored else None
    if stored is None and asking.origin and (route := asking.origin.route):
        return pool_of(route, turn.setup.calls.routes, turn.writer.notes)
    return None


async def _followed_route(turn: Turn, own: str | None) -> str | None:
    """The route of the session that the call follows, unless its own session has one."""
    follows, head = turn.request.follows, turn.writer.head
    if follows is None or (own and follows != turn.writer.session_id):
        return None
    if follows != turn.writer.session_id:
        head = await turn.setup.store.load_head(follows)
    return running_route(turn.setup.calls.routes, head)


def running_route(routes: RouteTable, head: SessionHead | None) -> str | None:
    """The route that answered a session's last dispatch or, if it has moved since, its own."""
    last: Any = head and head.notes.get(_LAST_ROUTE)
    if head and last and last["session_route"] == head.route and last["route"] in routes.adapters:
        return str(last["route"])
    return routes.stored_route(head)


def _route_that_acted(turn: Turn) -> str | None:
    """The dialog that has run actions for this input. No other route can see that it has."""
    last = turn.writer.messages[-1]
    return last.origin.route if last.private and last.origin else None


def _request(turn: Turn, decider: object) -> RoutingRequest:
    # Also what `add_messages` left unanswered, since the model is about to read that too.
    said = unanswered_input(turn.writer.messages)
    return RoutingRequest(
        text="\n".join(message.text for message in said),
        messages=tuple(turn.writer.messages),
        session_id=turn.writer.session_id,
        routes=turn.setup.calls.routes.adapters,
        context=CallContext(turn.calls, origin_of(decider, None)),
    )


async def _verdict_of(responder: Responder, turn: Turn) -> Verdict | None:
    verdict = await responder.respond(_request(turn, responder))
    if not isinstance(verdict, Verdict | None):
        raise ConfigurationError(f"A responder gave {verdict!r}. It must give a Verdict or None.")
    if verdict and (message := verdict.message) is not None:
        if not isinstance(message, Message) or message.role != "assistant":
            raise ConfigurationError("A responder must answer with `Message.assistant(...)`.")
        check_message(message)
    return verdict


def _as_completion(answer: Message) -> Completion:
    return Completion(answer, "tool_calls" if answer.tool_calls else "stop")
