"""What the steps of a turn share."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from routing_adapters.handoff.rendering import Renderer
from routing_adapters.protocol import Change, TurnContext
from routing_client.core.contracts import Responder, Router
from routing_client.core.response import Attempt, ModelCall
from routing_client.core.retry import RetryPolicy
from routing_client.core.routes import Route, RouteTable
from routing_client.core.streaming import UpdateQueue
from routing_client.turns.journal import Journal
from routing_client.turns.spec import CallSpec
from routing_history.messages import Message, Passage
from routing_history.provider import ChatHistoryProvider


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What all turns of one client share."""

    routes: RouteTable
    history: ChatHistoryProvider
    router: Router | None
    responders: Sequence[Responder]
    summarizer: str | None
    retry: RetryPolicy
    max_tool_rounds: int
    renderer: Renderer = field(default_factory=Renderer)
    running_tools: set[asyncio.Task[None]] = field(default_factory=set)
    """A blocking tool outlives a cancelled turn, and closing the client waits for its result."""


@dataclass(slots=True)
class TurnState:
    """What one turn has done so far."""

    setup: Setup
    journal: Journal
    updates: UpdateQueue | None = None
    """Where a streamed turn sends its updates."""
    new_input: Sequence[Message] = ()
    """The user's messages, until a model has answered them."""
    passages: Sequence[Passage] = ()
    dialog_history: str | None = None
    attempts: list[Attempt] = field(default_factory=list)
    changes: dict[Change, None] = field(default_factory=dict)
    model_calls: list[ModelCall] = field(default_factory=list)
    effects: int = 0
    """Counts what cannot be taken back: content sent to the caller, and actions recorded."""
    given_up: list[Exception] = field(default_factory=list)
    """Errors that have had their retries, and get no more from an adapter that passes them on."""


@dataclass(slots=True)
class RouteCall:
    """One model call, as it is put to one route."""

    turn: TurnState
    route: Route
    spec: CallSpec
    messages: list[Message]
    """The conversation, or the prompt of a side call."""
    journal: Journal | None
    """None for a side call, which is no part of the session."""
    context: TurnContext
    """What the adapter is given. It cannot ask the routes that are waiting for this call."""
    summary_context: TurnContext
    """It may ask any route, because a route can be its own summarizer."""
    has_fallback: bool = False
    effects: int = 0
    """`turn.effects` when the call began."""

    @property
    def new_input(self) -> Sequence[Message]:
        """What the route must be able to read, because a note in its place would not do."""
        return self.turn.new_input if self.journal else self.messages

    def may_repeat(self, error: BaseException) -> bool:
        """Whether sending again would repeat nothing that was already shown or done."""
        return self.turn.effects == self.effects and error not in self.turn.given_up
