"""One turn, from its input to its saved reply."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from routing_adapters.errors import ProviderError
from routing_adapters.options import ChatOptions
from routing_adapters.protocol import Completion
from routing_adapters.wire.replies import merge_sources
from routing_client.core import telemetry
from routing_client.core.errors import ToolLimitError, TurnTimeoutError
from routing_client.core.response import ChatResponse, ChatUpdate, Decision
from routing_client.core.routes import Route
from routing_client.core.streaming import UpdateQueue
from routing_client.turns import approvals, rewinding
from routing_client.turns.call_ids import with_distinct_ids
from routing_client.turns.deciding import decide, likely_route, moved_route, note_outcome
from routing_client.turns.failover import CallContext, call_model
from routing_client.turns.hook_runner import HOOK_ORIGIN, HookError, HookRunner
from routing_client.turns.journal import Journal, uninterrupted
from routing_client.turns.output import parse_output
from routing_client.turns.queue import exclusive
from routing_client.turns.spec import CallSpec, TurnRequest, unanswered_input
from routing_client.turns.state import Setup, TurnState
from routing_client.turns.stopping import save_what_remains
from routing_client.turns.tool_round import run_tools
from routing_history.errors import HistoryError, InvalidInputError, RoutingClientError
from routing_history.messages import Message, ToolCallPart
from routing_history.provider import require_extended
from routing_history.sessions import Commit, SessionHead, Snapshot

logger = logging.getLogger(__name__)


class Turn:
    """A checked call, ready to run once."""

    def __init__(self, setup: Setup, request: TurnRequest) -> None:
        if request.route is not None:
            setup.routes.get(request.route)
        self._setup, self._request = setup, request
        self._state: TurnState
        self._time_limit: asyncio.Timeout
        self._decision: Decision
        self._answer: Completion | None = None
        self._left_to_caller: Sequence[ToolCallPart] = ()
        self._input: Sequence[Message] = ()
        self._output_from = 0
        self._was_closed = False
        self._final_reply: ChatResponse | None = None

    async def run(self, updates: UpdateQueue | None = None) -> ChatResponse:
        """Load the session, answer, and save. With `updates`, stream the answer as well."""
        request, history = self._request, self._setup.history
        session_id = request.session_id
        try:
            async with asyncio.timeout(request.timeout) as self._time_limit:
                with self._setup.running.job(self._stop_for_closing):
                    if request.stores != "messages" or session_id is None:
                        head = None if session_id is None else await history.load_head(session_id)
                        return await self._run_on(head, (), updates)
                    async with exclusive(history, session_id):
                        return await self._run_on(*await history.load(session_id), updates)
        except TimeoutError:
            if not self._time_limit.expired():
                raise
            raise TurnTimeoutError(None if self._was_closed else request.timeout) from None

    def _stop_for_closing(self) -> None:
        if not self._time_limit.expired():
            self._was_closed = True
            self._time_limit.reschedule(0)

    async def _run_on(
        self, head: SessionHead | None, stored: Sequence[Message], updates: UpdateQueue | None
    ) -> ChatResponse:
        setup, request = self._setup, self._request
        if request.metadata and request.session_id and request.stores != "usage":
            head = await _with_metadata(setup, request.session_id, head, request.metadata)
        journal = Journal(
            setup.history,
            request.session_id,
            head,
            stored,
            stores=request.stores,
            updates=updates,
            metadata=request.metadata,
            budgets=setup.budgets,
        )
        state = self._state = TurnState(setup, journal, updates)
        if setup.hooks:
            state.hooks = HookRunner(setup.hooks, journal, CallContext(state, HOOK_ORIGIN))
        with telemetry.turn_span(request.session_id) as span:
            try:
                reply = await self._answer_and_save()
            except BaseException as error:
                reply = await self._end_early(error)
            telemetry.describe_turn(span, reply)
        return reply

    async def _answer_and_save(self) -> ChatResponse:
        state, request = self._state, self._request
        was_paused = (
            bool(state.journal.notes.get(approvals.PENDING)) and state.journal.stores_messages
        )
        answer = await self._take_input()
        if answer:
            self._decision = Decision("hook", None)
        elif was_paused and (waiting := self._still_waiting()):
            return await self._stay_paused(waiting)
        else:
            self._decision, answer = await decide(state, request.route)
        logger.debug("Session %r: %s", request.session_id, self._decision)
        if answer:
            answer = await self._accept(answer, is_shown=False)
            self._left_to_caller = calls = _complete_calls(answer)
            if state.journal.stores_messages and (
                paused := list(filter(request.spec.tools.needs_approval, calls))
            ):
                state.journal.set_note(approvals.PENDING, approvals.pending_note(paused))
        else:
            answer = await self._call_with_tools(self._setup.routes.get(self._decision.route or ""))
        reply = self._reply(answer, self._parse_output(answer))
        note_outcome(state, self._decision, answer.message, reply.tool_calls)
        self._final_reply = reply
        rewound = state.journal.rewound
        if answer.finish_reason == "error" and rewound and rewound.replaces_whole_message:
            await state.journal.save_usage()
        else:
            await state.journal.save_ending()
        return reply

    async def _take_input(self) -> Completion | None:
        """Bring the log to where the model goes on from. Return the answer if a hook gives one."""
        state, request, journal = self._state, self._request, self._state.journal
        given, answer = request.input, None
        self._rewind()
        if not (given or journal.messages):
            raise InvalidInputError(
                f"Session {request.session_id!r} has no messages to go on from. Give an input."
            )
        if state.hooks and given:
            given, answer = await state.hooks.on_input(given, likely_route(state, request.route))
        elif state.hooks and (again := unanswered_input(journal.messages)):
            # This input is stored as the hooks passed it, but a guard may still refuse it.
            route, before = likely_route(state, request.route), journal.messages[: -len(again)]
            _, answer = await state.hooks.on_input(again, route, history=before)
        self._output_from = len(journal.messages)
        if request.approvals or (journal.notes.get(approvals.PENDING) and journal.stores_messages):
            await self._apply_verdicts(given)
        if journal.stores_messages and (reports := rewinding.unreported(journal.notes)):
            journal.add(*reports)
            journal.set_note(rewinding.UNREPORTED, None)
        journal.add_input(*given)
        self._input = given
        if given:
            self._output_from = len(journal.messages)
        state.new_input = unanswered_input(given or journal.messages)
        if answer is None:
            return None
        return Completion(answer, "tool_calls" if answer.tool_calls else "stop")

    def _rewind(self) -> None:
        journal, request, tools = self._state.journal, self._request, self._request.spec.tools
        notes, messages, rewind = journal.notes, journal.messages, None
        if request.regenerate:
            rewind = rewinding.for_regenerating(notes, messages, tools)
        elif request.replace_from is not None:
            rewind = rewinding.for_editing(notes, messages, request.replace_from, tools)
        if rewind:
            waiting = approvals.pending_calls(notes, messages)
            journal.rewind(rewind, approvals.passed_over(waiting, "Another answer was asked for."))

    async def _apply_verdicts(self, given: Sequence[Message]) -> None:
        """Run the approved calls and answer the denied ones. A new message denies the rest."""
        state, journal, tools = self._state, self._state.journal, self._request.spec.tools
        verdicts = self._request.approvals or {}
        supplied = {result.call_id for message in given for result in message.tool_results}
        pending = approvals.pending_calls(journal.notes, journal.messages)
        waiting = [call for call in pending if call.id not in supplied]
        approvals.check_verdicts(verdicts, waiting, tools)
        asking = approvals.open_calls(journal.messages)[0]
        route = asking.origin.route if asking and asking.origin else None
        undecided = [call for call in waiting if call.id not in verdicts]
        denied = [call for call in waiting if verdicts.get(call.id, True) is not True]
        results = [approvals.denial(call, verdicts[call.id]) for call in denied]
        results += approvals.passed_over_by(given, undecided)
        journal.add(*await state.hooks.on_tool_results(results, route) if state.hooks else results)
        if verdicts:
            # The verdict is stored before anything runs, and only one worker can store it.
            journal.set_note(approvals.PENDING, approvals.pending_note(undecided))
            journal.is_exclusive = True
            await journal.save()
        if approved := [call for call in waiting if verdicts.get(call.id) is True]:
            await run_tools(state, tools, approved, route, approved=True)
        if len(results) + len(approved) == len(waiting):
            journal.set_note(approvals.PENDING, None)

    def _still_waiting(self) -> list[ToolCallPart]:
        """The calls of the paused answer that need a verdict, or a result from the caller."""
        journal, tools = self._state.journal, self._request.spec.tools
        pending = approvals.pending_calls(journal.notes, journal.messages)
        return [
            call
            for call in approvals.open_calls(journal.messages)[1]
            if call in pending or (call.name in tools.declarations and not tools.handles(call))
        ]

    async def _stay_paused(self, waiting: Sequence[ToolCallPart]) -> ChatResponse:
        asking = approvals.open_calls(self._state.journal.messages)[0] or Message.assistant()
        answer = Completion(asking, "tool_calls")
        self._decision, self._left_to_caller = Decision("tool_results", _route_of(answer)), waiting
        await self._state.journal.save()
        return self._reply(answer)

    async def _call_with_tools(self, chosen: Route) -> Completion:
        state, spec, rounds = self._state, self._request.spec, 0
        limit = self._request.max_tool_rounds
        limit = self._setup.max_tool_rounds if limit is None else limit
        while True:
            route, answer = await call_model(state, spec, chosen)
            answer = await self._accept(answer, is_shown=not state.holds_back_answers)
            calls = _complete_calls(answer)
            ours = [c for c in calls if state.journal.stores_messages and spec.tools.handles(c)]
            paused = [call for call in ours if spec.tools.needs_approval(call)]
            self._left_to_caller = [call for call in calls if call in paused or call not in ours]
            if paused:
                state.journal.set_note(approvals.PENDING, approvals.pending_note(paused))
            if len(ours) == len(paused):
                return answer
            if (rounds := rounds + 1) > limit:
                raise ToolLimitError(
                    f"The model was still calling tools after {limit} rounds, which are saved. "
                    "Call again with no input to go on, or raise `max_tool_rounds`."
                )
            await state.journal.save()
            await run_tools(state, spec.tools, [c for c in ours if c not in paused], route.name)
            if self._left_to_caller:
                return answer
            spec = _without_forced_tool(spec, route)
            if moved := moved_route(state):
                chosen, state.answered = moved, None
                self._decision = Decision("session", moved.name, reason="moved during the turn")

    async def _accept(self, answer: Completion, *, is_shown: bool) -> Completion:
        """Pass the answer through the hooks, add it to the log, and tell the stream."""
        state = self._state
        if state.hooks:
            passed = await state.hooks.on_answer(answer, state.passages)
            if passed is not answer:
                state.forget_drafts()
            answer = passed
        if answer.message.tool_calls and state.journal.stores_messages:
            tools = self._request.spec.tools
            message = with_distinct_ids(answer.message, state.journal.notes, tools)
            answer = replace(answer, message=message)
        message = answer.message
        if state.new_input and state.passages:
            message = message.model_copy(update={"passages": tuple(state.passages)})
        state.journal.add(message)
        state.citations += answer.sources
        state.new_input, self._answer = (), answer
        if state.updates:
            if not is_shown:
                state.updates.say_whole(message)
            for call in _complete_calls(answer):
                state.updates.send(ChatUpdate(route=_route_of(answer), tool_call=call))
        return answer

    async def _end_early(self, error: BaseException) -> ChatResponse:
        """Save what remains, and raise. A reply that was saved as the time ran out is returned."""
        state, timed_out = self._state, self._time_limit.expired()
        is_stopped = isinstance(error, asyncio.CancelledError)
        cause = error.error if isinstance(error, HookError) else error
        if isinstance(cause, RoutingClientError) and self._answer:
            cause.reply = self._reply(self._answer)
        if (is_stopped or isinstance(error, Exception)) and not isinstance(error, HistoryError):
            is_cut_off = is_stopped or isinstance(error, ProviderError)
            is_saved = await uninterrupted(
                save_what_remains(
                    state,
                    is_finished=self._final_reply is not None,
                    keep_partial=self._request.keep_partial and is_cut_off,
                )
            )
            if timed_out and is_saved and self._final_reply:
                return self._final_reply
        if cause is error:
            raise error
        raise cause from cause.__cause__

    def _parse_output(self, answer: Completion) -> Any:
        model = self._request.spec.output_type
        if model is None or answer.finish_reason != "stop":
            return None
        is_prose = _route_of(answer) is None or answer.message.refused
        return None if is_prose else parse_output(answer.message, model)

    def _reply(self, answer: Completion, value: Any = None) -> ChatResponse:
        state = self._state
        return ChatResponse(
            text=answer.message.text,
            route=_route_of(answer),
            finish_reason=answer.finish_reason,
            input=self._input,
            messages=state.journal.messages[self._output_from :],
            tool_calls=list(self._left_to_caller),
            value=value,
            usage=state.journal.usage,
            decision=state.explained(self._decision),
            attempts=list(state.attempts),
            changes=list(state.changes),
            sources=[*state.passages, *(state.citations and merge_sources(state.citations))],
            model_calls=list(state.model_calls),
            dialog_history=answer.dialog_history or state.dialog_history,
        )


async def screened(
    setup: Setup, session_id: str, session: Snapshot, messages: list[Message]
) -> list[Message]:
    """Messages that are to be stored outside a turn, as the hooks leave them."""
    if not (messages and setup.hooks.keys() & {"on_input", "on_tool_result"}):
        return messages
    journal = Journal(setup.history, session_id, *session, stores="usage", budgets=setup.budgets)
    state = TurnState(setup, journal)
    state.hooks = HookRunner(setup.hooks, journal, CallContext(state, HOOK_ORIGIN))
    try:
        passed, answer = await state.hooks.on_input(messages, None)
    except HookError as error:
        raise error.error from error.error.__cause__
    finally:
        await journal.save_usage()
    return [*passed, answer] if answer else passed


async def _with_metadata(
    setup: Setup, session_id: str, head: SessionHead | None, metadata: Mapping[str, str]
) -> SessionHead:
    """The owner is stored first, so that erasing the owner finds a turn that is under way."""
    if head and metadata.items() <= head.metadata.items():
        return head
    history = require_extended(setup.history, "`metadata`")
    return await history.commit(Commit(session_id=session_id, metadata=metadata))


def _route_of(answer: Completion) -> str | None:
    return answer.message.origin.route if answer.message.origin else None


def _complete_calls(answer: Completion) -> Sequence[ToolCallPart]:
    """The calls of an answer that was cut short or blocked are never run."""
    return answer.message.tool_calls if answer.finish_reason == "tool_calls" else ()


def _without_forced_tool(spec: CallSpec, route: Route) -> CallSpec:
    """A forced choice holds for the first round alone, or the model could never answer."""
    if route.options.overlaid(spec.options).tool_choice in (None, "auto", "none"):
        return spec
    free = ChatOptions(tool_choice="auto")
    return replace(spec, options=spec.options.overlaid(free) if spec.options else free)
