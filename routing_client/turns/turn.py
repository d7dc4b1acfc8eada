"""What the steps of one turn share."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace

from routing_adapters.protocol import Completion
from routing_client.calls.failover import CallContext
from routing_client.calls.scope import (
    CallResult,
    CallScope,
    CallSetup,
    Candidate,
    ConversationView,
    Descriptions,
)
from routing_client.core.budget import Budget
from routing_client.core.contracts import Responder, Router
from routing_client.core.groups import AnswerCheck
from routing_client.core.response import Decision
from routing_client.core.streaming import UpdateQueue
from routing_client.turns.actions import ActionLog
from routing_client.turns.base_writer import Writer
from routing_client.turns.budgets import BudgetCheck
from routing_client.turns.descriptions import RecentDescriptions, descriptions_for
from routing_client.turns.hooks import HOOK_ORIGIN, HookError, HookMethods, HookRunner
from routing_client.turns.request import TurnRequest
from routing_client.turns.resending import EarlierTurn
from routing_client.turns.rollouts import RolloutWatch
from routing_client.turns.time_limits import RunningWork, TimeLimit
from routing_history.messages import Passage
from routing_history.provider import Store


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What all turns of one client share."""

    calls: CallSetup
    store: Store
    router: Router | None
    responders: Sequence[Responder]
    max_tool_rounds: int
    hooks: HookMethods
    budgets: Sequence[Budget]
    running: RunningWork
    rollouts: RolloutWatch
    descriptions: RecentDescriptions
    opening: dict[Future[str | None], str | None] = field(default_factory=dict)
    """The detached turns that have no record yet, with their sessions."""

    @property
    def screens_input(self) -> bool:
        """Whether a hook must pass new messages before they may be stored."""
        return "on_input" in self.hooks or "on_tool_result" in self.hooks


@dataclass(frozen=True, slots=True)
class Choice:
    """Who answers a turn."""

    decision: Decision
    answer: Completion | None = None
    """A responder's or a hook's, in which case no route is asked."""
    passages: Sequence[Passage] = ()
    dialog_history: str | None = None
    move: object = None
    """The `set_active_route(immediately=True)` that it follows."""


_UNDECIDED = Choice(Decision("default", None))


class Turn:
    """An open turn. Its writer has the conversation, and its call log the attempts and usage."""

    def __init__(
        self,
        setup: Setup,
        request: TurnRequest,
        writer: Writer,
        *,
        earlier: EarlierTurn | None = None,
        updates: UpdateQueue | None = None,
        time_limit: TimeLimit | None = None,
    ) -> None:
        self.setup, self.request, self.writer, self.time_limit = setup, request, writer, time_limit
        self.earlier = earlier
        """The stored turn that this one repeats or takes up."""
        self.choice = _UNDECIDED
        self.results: list[CallResult] = []
        self.answers: list[Completion] = []
        """As the hooks passed them."""
        self.answered: Candidate | None = None
        """Who gave the last answer since the route was chosen."""
        self.calls = calls = CallScope(
            setup=setup.calls,
            view=self.view,
            descriptions=Descriptions(descriptions_for(setup.store, setup.descriptions, writer)),
            log=writer.call_log,
            updates=updates,
        )
        self.hooks: HookRunner | None = None
        if setup.hooks:
            self.hooks = HookRunner(setup.hooks, writer, CallContext(calls, HOOK_ORIGIN))
        if setup.budgets:
            calls.check_budgets = BudgetCheck(
                setup.budgets, setup.calls.routes, setup.store, writer
            )
        calls.is_rolled_back, calls.run_check = setup.rollouts.is_rolled_back, self._run_check
        calls.hooks, calls.cause_of = self.hooks, self.cause_of
        calls.recorder = ActionLog(writer, self.hooks, setup.running)

    def view(self) -> ConversationView:
        return self.writer.view(self.choice.passages)

    def choose(self, choice: Choice) -> None:
        if choice is not self.choice:
            self.choice, self.answered = choice, None
            self.writer.decision = choice.decision

    def note_result(self, result: CallResult) -> None:
        self.results.append(result)
        self.answered = result.answered
        for key, note in result.notes.items():
            self.writer.set_note(key, note)

    def explained_decision(self) -> Decision | None:
        """The decision, with what a pool, a budget or a cool-down has made of it."""
        decision, detour, answered = self.writer.decision, self.calls.log.detour, self.answered
        if decision and detour:
            reason = "; ".join(filter(None, (decision.reason, detour.reason)))
            decision = replace(decision, reason=reason, detour=detour.cause)
        if decision and answered and answered.group:
            reason = "; ".join(filter(None, (answered.reason, decision.reason)))
            decision = replace(decision, member=answered.route.name, reason=reason)
        return decision

    def forget_drafts(self) -> None:
        """A hook has changed the answer, and a dialog's side calls may hold what it took out."""
        log = self.calls.log
        log.side_calls = [replace(call, prompt="", completion="") for call in log.side_calls]
        self.choice = replace(self.choice, dialog_history=None)

    def cause_of(self, error: BaseException) -> BaseException:
        """The error that the caller is to see for this one."""
        if isinstance(error, HookError):
            return error.error
        return self.time_limit.cause_of(error) if self.time_limit else error

    async def _run_check(self, check: AnswerCheck, answer: Completion) -> bool:
        runner = self.hooks or HookRunner({}, self.writer, CallContext(self.calls, HOOK_ORIGIN))
        return await runner.check_answer(check, answer, self.choice.passages)
