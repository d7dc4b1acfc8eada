"""Running the calls of one answer."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from routing_client.core import telemetry
from routing_client.core.response import ChatUpdate
from routing_client.core.tools import Toolbox, error_result
from routing_client.turns.hook_runner import HookRunner
from routing_client.turns.state import TurnState
from routing_history.errors import HistoryError, SessionConflictError
from routing_history.messages import Message, ToolCallPart


async def run_tools(
    turn: TurnState,
    toolbox: Toolbox,
    calls: Sequence[ToolCallPart],
    route: str | None,
    *,
    approved: bool = False,
) -> None:
    """Run the calls concurrently, and save each result as soon as it is there."""

    async def run(call: ToolCallPart) -> None:
        with telemetry.tool_span(call) as span:
            # A traceback could hold what a hook is about to take out.
            result = await toolbox.run(call, approved=approved, log_traceback=turn.hooks is None)
            if turn.hooks:
                result = await _passed(turn.hooks, turn, call, result, route)
            telemetry.describe_tool(span, call, result)
        turn.journal.add(result)
        with suppress(HistoryError, SessionConflictError):  # Tried again, and raised, below.
            await turn.journal.save_results()
        if turn.updates:
            turn.updates.send(ChatUpdate(route=route, tool_result=result.tool_results[0]))

    tasks = {turn.setup.running.start(run(call)): call for call in calls}
    try:
        await asyncio.wait(tasks)
    except asyncio.CancelledError:
        # A thread cannot be stopped, so its task stays to record what the tool did.
        for task, call in tasks.items():
            if (tool := toolbox.functions.get(call.name)) and tool.is_async:
                task.cancel()
        await turn.journal.give_up_session()
        raise
    errors = [error for task in tasks if (error := task.exception())]
    await turn.journal.save_results()
    if errors:
        raise errors[0]


async def _passed(
    hooks: HookRunner, turn: TurnState, call: ToolCallPart, result: Message, route: str | None
) -> Message:
    try:
        [passed] = await hooks.on_tool_results([result], route, call)
    except Exception:
        # The log must still say that the call ran, or a model would make it again.
        turn.journal.add(error_result(call, "The tool ran, but its result was withheld."))
        raise
    return passed
