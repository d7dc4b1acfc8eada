"""What the steps of a turn share."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from routing_adapters.handoff.rendering import Renderer
from routing_adapters.protocol import Change, TurnContext
from routing_client.core.budget import Budget
from routing_client.core.contracts import Responder, Router
from routing_client.core.response import Attempt, Decision, ModelCall
from routing_client.core.retry import RetryPolicy
from routing_client.core.routes import Route, RouteTable
from routing_client.core.streaming import UpdateQueue
from routing_client.turns.hook_runner import HookMethods, HookRunner
from routing_client.turns.journal import Journal
from routing_client.turns.running import RunningWork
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
    hooks: HookMethods
    budgets: Sequence[Budget]
    renderer: Renderer = field(default_factory=Renderer)
    running: RunningWork = field(default_factory=RunningWork)


@dataclass(frozen=True, slots=True)
class Candidate:
    """A route to try, with the pool that chose it and why."""

    route: Route
    pool: Route | None = None
    reason: str = ""
    is_repeat: bool = False
    """It was rate-limited in this call, and gets another try once its wait is over."""

    @property
    def wait(self) -> float:
        """Seconds for which a rate-limited member is still to be left alone."""
        return self.route.rate_limited_for if self.pool else 0.0


@dataclass(slots=True)
class TurnState:
    """What one turn has done so far."""

    setup: Setup
    journal: Journal
    updates: UpdateQueue | None = None
    """Where a streamed turn sends its updates."""
    hooks: HookRunner | None = None
    new_input: Sequence[Message] = ()
    """The user's messages, until a model has answered them."""
    passages: Sequence[Passage] = ()
    citations: list[Passage] = field(default_factory=list)
    """What the providers' own searches found."""
    dialog_history: str | None = None
    attempts: list[Attempt] = field(default_factory=list)
    changes: dict[Change, None] = field(default_factory=dict)
    model_calls: list[ModelCall] = field(default_factory=list)
    effects: int = 0
    """Counts what cannot be taken back: content sent to the caller, and actions recorded."""
    given_up: list[Exception] = field(default_factory=list)
    """Errors that have had their retries, and get no more from an adapter that passes them on."""
    answered: Candidate | None = None
    """Who gave the last answer. It comes first for the rest of the turn."""
    step_down: str | None = None
    """Why a budget has sent a call to another route."""
    budgets_are_checked: bool = False
    """No request has ended since the last check."""
    move_seen: object = None
    """The last `set_active_route(immediately=True)` that this turn has followed."""

    @property
    def holds_back_answers(self) -> bool:
        return self.hooks is not None and "on_answer" in self.hooks

    def forget_drafts(self) -> None:
        """A hook has changed the answer, and a dialog's side calls may hold what it took out."""
        self.model_calls = [replace(call, prompt="", completion="") for call in self.model_calls]
        self.dialog_history = None

    def explained(self, decision: Decision) -> Decision:
        """The decision, with what a pool and a budget have made of it."""
        if self.step_down:
            reason = "; ".join(filter(None, (decision.reason, self.step_down)))
            decision = replace(decision, reason=reason)
        if self.answered and self.answered.pool:
            reason = "; ".join(filter(None, (self.answered.reason, decision.reason)))
            decision = replace(decision, member=self.answered.route.name, reason=reason)
        return decision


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
    callers: Sequence[Route] = ()
    has_fallback: bool = False
    is_pool_member: bool = False
    effects: int = 0
    """`turn.effects` when the call began."""

    @property
    def new_input(self) -> Sequence[Message]:
        """What the route must be able to read, because a note in its place would not do."""
        return self.turn.new_input if self.journal else self.messages

    @property
    def is_streamed(self) -> bool:
        return bool(self.journal and self.turn.updates and self.route.streaming)

    @property
    def asked(self) -> tuple[int, int]:
        """Where the user's messages that are being answered start and end."""
        messages, end = self.messages, len(self.messages)
        if not self.journal:
            return 0, end
        while end and messages[end - 1].role != "user":
            end -= 1
        start = end
        while start and messages[start - 1].role in ("user", "system"):
            start -= 1
        # What was left unanswered before this turn's input may be the cause of a refusal.
        return max(start, given if (given := self.journal.input_from) < end else 0), end

    def may_repeat(self, error: BaseException) -> bool:
        """Whether sending again would repeat nothing that was already shown or done."""
        return self.turn.effects == self.effects and error not in self.turn.given_up
