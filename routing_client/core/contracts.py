"""The contracts for what decides a turn: routers choose a route, responders may answer."""

from collections.abc import Coroutine, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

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

    It may also implement `SupportsRelease`, `SupportsRoutesCheck` and `SupportsClose`.
    """

    async def choose(self, request: RoutingRequest) -> RouteChoice | None:
        """The route for this turn, or None for the default."""


class Responder(Protocol):
    """Sees every user turn before any route does. It may offer what a router may."""

    async def respond(self, request: RoutingRequest) -> Verdict | None:
        """Answer the turn, or pass it on."""


class SupportsRelease(Protocol):
    async def reconsider(
        self, request: RoutingRequest, route: str, quiet_for: float
    ) -> RouteChoice | None:
        """A new choice for a session that this router gave to `route`, or None to leave it there.

        It is never asked inside a tool loop, or while a dialog waits for an answer.
        """


class SupportsRoutesCheck(Protocol):
    def check_routes(self, routes: Mapping[str, ChatAdapter]) -> None:
        """Raise if these routes will not do. It is called whenever the client's routes change."""


class SupportsRespondersCheck(Protocol):
    def check_responders(self, responders: Sequence[Responder]) -> None:
        """Raise if this responder cannot work among the client's responders."""


class SupportsLateResults(Protocol):
    """What the client's own `TurnContext` offers to code that runs blocking actions."""

    async def finish_later(self, work: Coroutine[Any, Any, None]) -> None:
        """Let `work` record its result after the turn was cancelled. `aclose` waits for it."""
