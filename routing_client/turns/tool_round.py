"""Running the calls of one answer."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from routing_client.core import telemetry
from routing_client.core.response import ChatUpdate
from routing_client.core.tools import Toolbox
from routing_client.turns.state import TurnState
from routing_history.errors import HistoryError, SessionConflictError
from routing_history.messages import ToolCallPart


async def run_tools(
    turn: TurnState, toolbox: Toolbox, calls: Sequence[ToolCallPart], route: str | None
) -> None:
    """Run the calls concurrently, and save each result as soon as it is there."""

    async def run(call: ToolCallPart) -> None:
        with telemetry.tool_span(call) as span:
            result = await toolbox.run(call, approved=False, log_traceback=True)
            telemetry.describe_tool(span, call, result)
        turn.journal.add(result)
        with suppress(HistoryError, SessionConflictError):  # Tried again, and raised, below.
            await turn.journal.save_results()
        if turn.updates:
            turn.updates.send(ChatUpdate(route=route, tool_result=result.tool_results[0]))

    tasks = {asyncio.create_task(run(call)): call for call in calls}
    for task in tasks:
        turn.setup.running_tools.add(task)
        task.add_done_callback(turn.setup.running_tools.discard)
    try:
        await asyncio.wait(tasks)
    except asyncio.CancelledError:
        # A thread cannot be stopped, so its task stays to record what the tool did.
        for task, call in tasks.items():
            if (tool := toolbox.functions.get(call.name)) and tool.is_async:
                task.cancel()
        await turn.journal.give_up_session()
        raise
    for task in tasks:
        task.result()
    await turn.journal.save_results()
