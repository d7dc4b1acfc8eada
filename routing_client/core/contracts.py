"""The contracts for what decides a turn: routers choose a route, responders may answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from routing_adapters.protocol import ChatAdapter, TurnContext
from routing_history.messages import Message, Passage


@dataclass(frozen=True, kw_only=True)
class RoutingRequest:
    """A user's turn, before any route has seen it."""

    text: str
    """What the user has just said. Several messages are joined by newlines."""
    messages: Sequence[Message] = field(repr=False)
    """The whole conversation as stored, ending with the new input."""
    session_id: str | None
    routes: Mapping[str, ChatAdapter] = field(repr=False)
    context: TurnContext = field(repr=False)


@dataclass(frozen=True, slots=True)
class RouteChoice:
    """A router's decision. A sticky one becomes the session's route; any other serves one turn."""

    route: str
    sticky: bool = False
    intent: str | None = None
    score: float | None = None
    reason: str = ""


@dataclass(frozen=True, slots=True)
class Verdict:
    """A responder's decision: answer with `message`, or leave it None to pass the turn on."""

    message: Message | None = None
    passages: Sequence[Passage] = ()
    """For a turn that is passed on: text to show the model and to name as the reply's sources."""
    intent: str | None = None
    score: float | None = None
    reason: str = ""
    dialog_history: str | None = None


class Router(Protocol):
    """Chooses the route for a turn of a session that has none of its own.

    If it has `check_routes(routes)`, the client calls that when it is built and before a route
    is removed, so that a mistake is raised before the first turn. `aclose()` is optional too.
    """

    async def choose(self, request: RoutingRequest) -> RouteChoice | None:
        """The route for this turn, or None for the default."""


class Responder(Protocol):
    """Sees every user turn before any route does. It has the same optional methods as a router."""

    async def respond(self, request: RoutingRequest) -> Verdict | None:
        """Answer the turn, or pass it on."""
