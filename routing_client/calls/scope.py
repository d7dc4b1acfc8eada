"""What a model call is given, and what it gives back."""

from collections import ChainMap
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple, Protocol

from routing_adapters.handoff.rendering import Renderer
from routing_adapters.protocol import ChatRequest, Completion, TurnContext
from routing_client.calls.allowance import Allowance
from routing_client.calls.spec import CallSpec
from routing_client.calls.tool_names import ToolNames
from routing_client.core.groups import AnswerCheck
from routing_client.core.response import Attempt, ModelCall
from routing_client.core.retry import RetryPolicy
from routing_client.core.routes import Route, RouteTable
from routing_client.core.streaming import UpdateQueue
from routing_history.messages import Message, Origin, Passage
from routing_history.turns import Assignment, Escalation
from routing_history.usage import Usage, UsageRecord


@dataclass(frozen=True, kw_only=True)
class CallSetup:
    """What all model calls of one client share."""

    routes: RouteTable
    retry: RetryPolicy = field(default_factory=RetryPolicy)
    summarizer: str | None = None
    describer: str | None = None
    renderer: Renderer = field(default_factory=Renderer)


@dataclass(frozen=True, slots=True, kw_only=True)
class ConversationView:
    """A conversation at one moment."""

    messages: list[Message]
    session_id: str | None = None
    input_from: int = 0
    """Where this turn's input starts."""
    new_input: Sequence[Message] = ()
    """The user's messages that no model has answered. A note in place of them would not do."""
    passages: Sequence[Passage] = ()
    notes: Mapping[str, Any] = field(default_factory=dict)
    last_active: datetime | None = None
    goes_on: bool = True
    """Whether the session's next call is likely to begin with these messages."""


class Detour(NamedTuple):
    """Why the chosen route was passed over without a try."""

    cause: Literal["budget", "cooldown"]
    reason: str


@dataclass(slots=True)
class CallLog:
    """What the model calls of one turn have done. It is there whether they succeed or fail."""

    attempts: list[Attempt] = field(default_factory=list)
    usage: list[UsageRecord] = field(default_factory=list)
    side_calls: list[ModelCall] = field(default_factory=list)
    detour: Detour | None = None
    escalations: list[Escalation] = field(default_factory=list)
    assignment: Assignment | None = None
    context_tokens: int = 0
    """The size of the last answered call's input, with what was left out of it."""
    effects: int = 0
    """Counts what cannot be taken back: content sent to the caller, and actions recorded."""
    given_up: list[Exception] = field(default_factory=list)
    """Errors that have had their retries, and get no more from an adapter that passes them on."""
    _totals: list[Usage] = field(default_factory=list)
    """The sum after each call, so that a long turn does not add all up again for each commit."""

    def total_usage(self, earlier: Usage | None = None) -> Usage:
        totals = self._totals
        for call in self.usage[len(totals) :]:
            totals.append(totals[-1] + call.usage if totals else call.usage)
        first, *rest = [*filter(None, [earlier]), *totals[-1:]] or [Usage()]
        return sum(rest, first)


class CallHooks(Protocol):
    def __contains__(self, name: str) -> bool: ...

    async def on_request(
        self, request: ChatRequest, route: str | None, task: str
    ) -> ChatRequest: ...

    async def on_attempt(self, attempt: Attempt, usage: Usage, task: str) -> None: ...

    async def on_answer(self, answer: Completion, passages: Sequence[Passage]) -> Completion: ...


class DescriptionStore(Protocol):
    """Keeps descriptions from one turn to the next, by `description_key`."""

    async def load(self, keys: Sequence[str]) -> Mapping[str, str]: ...

    async def keep(self, key: str, description: str) -> None: ...


@dataclass(slots=True)
class Descriptions:
    """What one turn knows of the attachments that its routes cannot read."""

    store: DescriptionStore | None = None
    known: dict[str, str] = field(default_factory=dict)
    failed: set[str] = field(default_factory=set)
    """The describer is not asked for these again in this turn."""
    _looked_up: set[str] = field(default_factory=set)

    async def look_up(self, keys: Iterable[str]) -> None:
        if self.store and (new := set(keys) - self._looked_up):
            self.known |= await self.store.load(list(new))
            self._looked_up |= new

    async def keep(self, key: str, description: str) -> None:
        self.known[key] = description
        if self.store:
            await self.store.keep(key, description)


class ActionRecorder(Protocol):
    """Saves what an adapter's own actions do, such as a dialog's."""

    async def record(self, speaker: Origin, messages: list[Message]) -> None: ...

    async def finish_later(self, work: Coroutine[Any, Any, None]) -> None: ...


@dataclass(slots=True, kw_only=True)
class CallScope:
    """What the model calls of one turn share. Only the first two are needed for a call."""

    setup: CallSetup
    view: Callable[[], ConversationView]
    descriptions: Descriptions = field(default_factory=Descriptions)
    log: CallLog = field(default_factory=CallLog)
    updates: UpdateQueue | None = None
    """Where a streamed turn sends its updates."""
    hooks: CallHooks | None = None
    check_budgets: Callable[[Route, Sequence[Route]], Awaitable[Route | None]] | None = None
    """Given a route and those that wait for it, this raises or names a route to step down to."""
    is_rolled_back: Callable[[Route], Awaitable[bool]] | None = None
    run_check: Callable[[AnswerCheck, Completion], Awaitable[bool]] | None = None
    recorder: ActionRecorder | None = None
    cause_of: Callable[[BaseException], BaseException] = lambda error: error
    """Says what is behind an error, such as the timeout behind a cancellation."""

    @property
    def holds_back_answers(self) -> bool:
        return self.hooks is not None and "on_answer" in self.hooks


@dataclass(frozen=True, slots=True)
class Candidate:
    """A route to try, with the pool that chose it and why."""

    route: Route
    pool: Route | None = None
    reason: str = ""
    is_repeat: bool = False
    """It was rate-limited in this call, and gets another try once its wait is over."""
    via: Route | None = None
    """The rollout or the cascade that chose it, or its pool."""
    level: int = 0
    """Its place there. Those with a higher one cover for it."""

    @property
    def group(self) -> Route | None:
        """The outermost route that has led to it."""
        return self.via or self.pool

    @property
    def wait(self) -> float:
        """Seconds for which a rate-limited member is still to be left alone."""
        return self.route.rate_limited_for if self.pool else 0.0


@dataclass(frozen=True, slots=True)
class CallResult:
    """An answered model call."""

    completion: Completion
    answered: Candidate
    notes: Mapping[str, Any]
    """What the session should remember of it. A value of None removes its key."""


@dataclass(slots=True, kw_only=True)
class RouteCall:
    """One model call, as it is put to one route."""

    scope: CallScope
    route: Route
    spec: CallSpec
    view: ConversationView
    notes: ChainMap[str, Any]
    """The session's notes. What is set here goes into the call's result."""
    context: TurnContext
    """What the adapter is given. It cannot ask the routes that are waiting for this call."""
    summary_context: TurnContext
    """It may ask any route, because a route can be its own summarizer."""
    is_side_call: bool = False
    """Its messages are a prompt, and no part of the session."""
    updates: UpdateQueue | None = None
    callers: Sequence[Route] = ()
    has_fallback: bool = False
    is_pool_member: bool = False
    is_judged: bool = False
    """Whether a cascade may turn its calls down, which are therefore not shown as they come."""
    effects: int = 0
    """`log.effects` when the call began."""
    allowance: Allowance
    tool_names: ToolNames

    @property
    def messages(self) -> list[Message]:
        return self.view.messages

    @property
    def is_streamed(self) -> bool:
        return bool(self.updates and self.route.streaming)

    @property
    def reader(self) -> UpdateQueue | None:
        """The stream that is shown the answer as it comes, unless a hook must pass it first."""
        return None if self.scope.holds_back_answers else self.updates

    @property
    def asked(self) -> tuple[int, int]:
        """Where the user's messages that are being answered start and end."""
        messages, end = self.messages, len(self.messages)
        if self.is_side_call:
            return 0, end
        while end and messages[end - 1].role != "user":
            end -= 1
        start = end
        while start and messages[start - 1].role in ("user", "system"):
            start -= 1
        # What was left unanswered before this turn's input may be the cause of a refusal.
        return max(start, given if (given := self.view.input_from) < end else 0), end

    def may_repeat(self, error: BaseException) -> bool:
        """Whether sending again would repeat nothing that was already shown or done."""
        log = self.scope.log
        return log.effects == self.effects and error not in log.given_up
