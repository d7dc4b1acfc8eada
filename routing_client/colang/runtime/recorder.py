"""Saving the calls and results of a turn's actions, however the turn ends."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import asynccontextmanager, suppress

from routing_adapters.capabilities import offers
from routing_adapters.protocol import TurnContext
from routing_client.colang.runtime.actions import Outcome
from routing_client.core.contracts import SupportsLateResults
from routing_history.errors import HistoryError, SessionConflictError
from routing_history.messages import Message, ToolCallPart

_VALUE = "rail_value"


class Recorder:
    def __init__(self, context: TurnContext, records: Sequence[Message]) -> None:
        self._context = context
        self._held: list[Message] | None = None
        calls = {call.id: call for message in records for call in message.tool_calls}
        self._recallable = [
            (calls[result.call_id], Outcome(message, message.state[_VALUE]))
            for message in records
            if isinstance(message.state, dict) and _VALUE in message.state
            for result in message.tool_results
            if result.call_id in calls
        ]

    def recall(self, call: ToolCallPart) -> Outcome | None:
        """The outcome of the same call, if a rail has made it for this very message."""
        for index, (earlier, _) in enumerate(self._recallable):
            if (earlier.name, earlier.raw_arguments) == (call.name, call.raw_arguments):
                return self._recallable.pop(index)[1]
        return None

    async def add_recallable(self, outcome: Outcome) -> None:
        await self.add(outcome.message.model_copy(update={"state": {_VALUE: outcome.value}}))

    async def add(self, message: Message) -> None:
        if self._held is None:
            await self._context.record(message)
        else:
            self._held.append(message)

    @asynccontextmanager
    async def holding_for_input_rails(self) -> AsyncIterator[None]:
        """Save nothing until the rails end, since any save stores the user's message too."""
        self._held, passed = [], False
        try:
            yield
            passed = True
        finally:
            await self._release(refused=not passed)

    async def wait_for_thread(self, action: Awaitable[Outcome]) -> Outcome:
        """A thread cannot be stopped, so its result is recorded even after a cancellation."""
        running = asyncio.ensure_future(action)
        try:
            return await asyncio.shield(running)
        except asyncio.CancelledError:
            await self._release(refused=True)
            if offers(self._context, SupportsLateResults):
                await self._context.finish_later(self._add_late(running))
            raise

    async def _add_late(self, running: Awaitable[Outcome]) -> None:
        # The result carries no state, since that would replace the state of newer turns.
        outcome = await running
        with suppress(HistoryError, SessionConflictError):  # The caller has gone.
            await self.add(outcome.message)

    async def _release(self, *, refused: bool) -> None:
        held, self._held = self._held, None
        if held:
            await self._context.record(*(m.model_copy(update={"refused": refused}) for m in held))
