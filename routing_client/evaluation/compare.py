"""Asking a candidate at stored turns, and a judge about both answers."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

from routing_adapters.errors import ProviderError
from routing_adapters.handoff.tokens import estimate_messages, estimate_schemas, estimate_text
from routing_adapters.threads import call_function
from routing_client.calls.failover import call_model
from routing_client.calls.spec import CallSpec
from routing_client.core.errors import BudgetExceededError
from routing_client.core.routes import Route, RouteTable, warm_up
from routing_client.evaluation.comparison import (
    CaseOutcome,
    ComparedAnswer,
    ComparedTurn,
    Comparison,
)
from routing_client.evaluation.judge import JUDGE_SPEC, as_text, prompt_for, read_verdict
from routing_client.evaluation.samples import Sample, draw_samples
from routing_client.turns.base_writer import Question, Writer
from routing_client.turns.hooks import HookError
from routing_client.turns.request import TurnRequest
from routing_client.turns.time_limits import TimeLimit, uninterrupted
from routing_client.turns.turn import Setup, Turn
from routing_history.errors import ConfigurationError, HistoryError, InvalidInputError
from routing_history.messages import Message
from routing_history.sessions import SessionFilter, Snapshot
from routing_history.turns import Replay
from routing_history.usage import Usage

OnProgress = Callable[[Comparison], object]

_OWNER = {"routing_client": "compare"}
"""Whom the calls are billed to, in place of the conversations' owners."""
_VERDICT_TOKENS = 10
_OUTCOMES: dict[int, CaseOutcome] = {1: "win", 0: "tie", -1: "loss"}
_NOTHING = (
    "There is nothing to compare: no matching session has a completed turn that another route "
    "answered. Sessions whose messages a framework or another caller holds cannot be sampled, "
    "and a turn that ended in tool calls needs `tools`."
)


class Comparer:
    """One run of `compare`."""

    def __init__(self, setup: Setup, spec: CallSpec, candidate: str, judge: str | None) -> None:
        # No fallback or step-down may answer for either, and no failure here cools a live route.
        live = setup.calls.routes
        routes = RouteTable(dict(live.adapters), live.default, {}, lambda routes: None)
        budgets = [replace(budget, step_down=None) for budget in setup.budgets]
        self._setup = replace(setup, calls=replace(setup.calls, routes=routes), budgets=budgets)
        self._spec, self._candidate = spec, routes.get(candidate)
        if rollout := self._candidate.rollout:
            raise InvalidInputError(
                f"Route {candidate!r} is a rollout. Compare its candidate, {rollout.candidate!r}."
            )
        asked = routes.get(routes.default if judge is None else judge, "It is named as the judge.")
        self._judge = asked.members[0] if asked.rollout else asked
        for route in (*self._candidate.leaves, *self._judge.leaves):
            if route.origin.protocol == "colang":
                raise InvalidInputError(
                    f"Route {route.label!r} is a dialog, whose actions would run. Name a model's "
                    "route as the candidate and as the judge."
                )

    async def run(
        self, sessions: SessionFilter, limit: int, dry_run: bool, on_progress: OnProgress | None
    ) -> Comparison:
        store, own = self._setup.store, [route.label for route in self._candidate.leaves]
        has_tools = bool(self._spec.tools.declarations)
        samples = await draw_samples(store, sessions, limit, own, has_tools=has_tools)
        result = Comparison(
            route=self._candidate.label,
            judge=self._judge.label,
            sampled=len(samples),
            estimate=sum(map(self._estimate, samples), Usage()),
            note="" if samples else _NOTHING,
        )
        if dry_run or not samples:
            return result
        if on_progress:
            await call_function(on_progress, result)
        for route in self._candidate.leaves:
            with suppress(ProviderError):  # Each case will report it.
                await warm_up(route.adapter)
        for sample in samples:
            if await store.find_turn(sample.session_id, sample.turn_id) is None:
                continue  # Its session has been erased meanwhile.
            case = await self._compare(sample)
            is_spent = isinstance(case.error, BudgetExceededError)
            if case.candidate or not is_spent:
                result = replace(result, cases=(*result.cases, case))
            if is_spent:
                return replace(result, note=f"The comparison ended early. {case.error}")
            if on_progress:
                await call_function(on_progress, result)
        return result

    async def _compare(self, sample: Sample) -> ComparedTurn:
        answer, error, verdicts = None, None, list[int | None]()
        async with self._open(sample) as turn:
            try:
                answer = await self._ask_candidate(turn, sample)
                for prompt in self._prompts(sample, answer.text):
                    judged = await call_model(turn.calls, JUDGE_SPEC, self._judge, prompt=prompt)
                    verdicts.append(read_verdict(judged.completion.message.text))
            except (ConfigurationError, HistoryError):
                raise
            except Exception as raised:  # A hook may refuse an answer with any error of its own.
                error = raised.error if isinstance(raised, HookError) else raised
        outcome: CaseOutcome = "unjudged" if answer else "failure"
        disagreed = False
        match verdicts:
            case [int(as_first), int(as_second)]:
                disagreed = as_first != -as_second
                outcome = "tie" if disagreed else _OUTCOMES[as_first]
        return ComparedTurn(
            session_id=sample.session_id,
            turn_id=sample.turn_id,
            question=sample.question,
            stored=sample.stored,
            candidate=answer,
            outcome=outcome,
            judge_disagreed=disagreed,
            error=error,
            usage=turn.writer.usage,
        )

    @asynccontextmanager
    async def _open(self, sample: Sample) -> AsyncIterator[Turn]:
        """A turn with no session, of which only the usage is stored."""
        setup, messages, start = self._setup, list(sample.messages), sample.turn_from
        request = TurnRequest(spec=self._spec, input=messages[start:], metadata=_OWNER)
        writer = Writer(setup.store, request, Snapshot(None, messages[:start]), setup.budgets)
        writer.add_input(Question(request.input, {}, Replay()))
        async with TimeLimit(None, setup.running) as limit:  # So that `aclose` waits for it.
            turn = Turn(setup, request, writer, time_limit=limit)
            turn.choose(replace(turn.choice, passages=sample.passages))
            try:
                yield turn
            finally:
                await uninterrupted(writer.save_usage())

    async def _ask_candidate(self, turn: Turn, sample: Sample) -> ComparedAnswer:
        result = await call_model(turn.calls, self._spec, self._candidate)
        log, completion = turn.calls.log, result.completion
        # A cascade's rejected answers are part of what this one took.
        seconds = sum(attempt.duration for attempt in log.attempts if not attempt.error)
        usage = sum((call.usage for call in log.usage if call.task == "chat"), Usage())
        if turn.hooks:
            completion = await turn.hooks.on_answer(completion, sample.passages)
        route = result.answered.route.label
        return ComparedAnswer(
            route=route, text=as_text(completion.message), usage=usage, seconds=seconds
        )

    def _prompts(self, sample: Sample, answer: str) -> list[list[Message]]:
        """With the candidate's answer first, and then with it second."""
        orders = (answer, sample.stored.text), (sample.stored.text, answer)
        return [prompt_for(self._judge, sample.messages, sample.passages, *o) for o in orders]

    def _estimate(self, sample: Sample) -> Usage:
        """As if the candidate's answer were as long as the stored one."""
        output = sample.stored.usage.output_tokens or estimate_text(sample.stored.text)
        total = _expected(self._candidate, self._spec, sample.messages, output)
        for prompt in self._prompts(sample, sample.stored.text):
            total += _expected(self._judge, JUDGE_SPEC, prompt, _VERDICT_TOKENS)
        return total


def _expected(route: Route, spec: CallSpec, messages: Sequence[Message], output: int) -> Usage:
    """One call's usage, at the price of the dearest route that may answer."""
    tokens = estimate_text(spec.instructions or "") + estimate_messages(messages)
    tokens += estimate_schemas(spec.tools.declarations.values(), spec.output_schema)
    tokens = min(tokens, route.profile.context_window or tokens)
    usage = Usage(input_tokens=tokens, output_tokens=output, estimated=True)
    costs = [cost for leaf in route.leaves if (cost := leaf.cost(usage)) is not None]
    is_known = len(costs) == len(route.leaves)
    return usage.model_copy(update={"cost": max(costs) if is_known else None})
