"""The calls of one answer: which of them run now, which wait, and the running."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from types import MappingProxyType
from typing import NamedTuple

from routing_adapters.protocol import Completion
from routing_client.core import telemetry
from routing_client.core.response import ChatUpdate
from routing_client.core.streaming import updates_of
from routing_client.core.tool_arguments import ToolContext
from routing_client.core.tools import error_result
from routing_client.turns import approvals
from routing_client.turns.base_writer import Question
from routing_client.turns.turn import Turn
from routing_history.errors import HistoryError, SessionConflictError
from routing_history.messages import Message, ToolCallPart


class SortedCalls(NamedTuple):
    ready: Sequence[ToolCallPart] = ()
    left: Sequence[ToolCallPart] = ()
    """For the caller to run or to approve."""
    need_approval: Sequence[ToolCallPart] = ()


def sort_calls(turn: Turn, answer: Completion) -> SortedCalls:
    """Sort an answer's calls, and note which wait. Only a route's calls are run."""
    if not (calls := answer.complete_calls):
        return SortedCalls()
    tools = turn.request.spec.tools
    if guarded := list(filter(tools.needs_approval, calls)):
        turn.writer.set_note(approvals.PENDING, approvals.pending_note(guarded))
    ready = [c for c in calls if tools.handles(c) and c not in guarded and not turn.choice.answer]
    return SortedCalls(ready, [call for call in calls if call not in ready], guarded)


async def settle_approvals(turn: Turn, question: Question) -> list[ToolCallPart]:
    """Apply the verdicts and then add the input. Give the calls that still hold up the turn."""
    writer, tools = turn.writer, turn.request.spec.tools
    if pending := writer.pending_calls:
        await _apply_verdicts(turn, question, approvals.unanswered_by(question.to_add, pending))
    writer.add_input(question)
    if not pending or question.answer:
        return []
    return [
        call
        for call in approvals.open_calls(writer.messages)[1]
        if call in writer.pending_calls or tools.is_callers(call)
    ]


async def _apply_verdicts(turn: Turn, question: Question, waiting: list[ToolCallPart]) -> None:
    """Run the approved calls and answer the denied ones. A new message denies the rest."""
    writer, verdicts = turn.writer, question.verdicts
    undecided = [call for call in waiting if call.id not in verdicts]
    approved = [call for call in waiting if verdicts.get(call.id) is True]
    denied = [call for call in waiting if verdicts.get(call.id, True) is not True]
    results = [approvals.denial(call, verdicts[call.id]) for call in denied]
    results += approvals.passed_over_by(question.to_add, undecided)
    if turn.hooks:
        results = await turn.hooks.on_tool_results(results, _asker(turn))
    writer.add(*results)
    if turn.calls.updates and not question.input:  # Else they come before the input.
        for update in updates_of(results):
            turn.calls.updates.send(update)
    still_waiting = approvals.unanswered_by(results, undecided)
    writer.set_note(approvals.PENDING, approvals.pending_note(still_waiting))
    if approvals.OLD_CLAIMS in writer.notes:
        writer.set_note(approvals.OLD_CLAIMS, None)
    if verdicts:
        await run_tools(turn, approved, approved=True)


async def run_tools(turn: Turn, calls: Sequence[ToolCallPart], *, approved: bool = False) -> None:
    """Commit, run the calls concurrently, and commit each result as soon as it is there."""
    writer, toolbox, route = turn.writer, turn.request.spec.tools, _asker(turn)
    await writer.save(is_exclusive=approved)  # Only one worker can store a verdict.
    tasks = {turn.setup.running.start(_run(turn, c, route, approved)): c for c in calls}
    try:
        if tasks:
            await asyncio.wait(tasks)
    except asyncio.CancelledError:
        # A thread cannot be stopped, so its task stays to record what the tool did.
        for task, call in tasks.items():
            if (tool := toolbox.functions.get(call.name)) and tool.is_async:
                task.cancel()
        await writer.give_up_session()
        raise
    errors = [error for task in tasks if (error := task.exception())]
    await writer.save_results()
    if errors:
        raise errors[0]


async def _run(turn: Turn, call: ToolCallPart, route: str | None, approved: bool) -> None:
    writer = turn.writer
    assert writer.session_id and writer.turn_id
    context = ToolContext(
        session_id=writer.session_id,
        turn_id=writer.turn_id,
        call_id=call.id,
        metadata=MappingProxyType(writer.metadata),
    )
    with telemetry.tool_span(call) as span:
        # A traceback could hold what a hook is about to take out.
        result = await turn.request.spec.tools.run(
            call, context, approved=approved, log_traceback=turn.hooks is None
        )
        result = await _passed_by_hooks(turn, call, result, route)
        telemetry.describe_tool(span, call, result)
    writer.add(result)
    with suppress(HistoryError, SessionConflictError):  # `run_tools` tries again, and raises.
        await writer.save_results()
    if turn.calls.updates:
        turn.calls.updates.send(ChatUpdate(route=route, tool_result=result.tool_results[0]))


async def _passed_by_hooks(
    turn: Turn, call: ToolCallPart, result: Message, route: str | None
) -> Message:
    if not turn.hooks:
        return result
    try:
        [passed] = await turn.hooks.on_tool_results([result], route, call)
    except Exception:
        # The log must still say that the call ran, or a model would make it again.
        turn.writer.add(error_result(call, "The tool ran, but its result was withheld."))
        raise
    return passed


def _asker(turn: Turn) -> str | None:
    asking = approvals.open_calls(turn.writer.messages)[0]
    return asking.origin.route if asking and asking.origin else None
