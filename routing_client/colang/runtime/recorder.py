"""Putting a turn's actions on record, however the turn ends."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress

from routing_adapters.protocol import TurnContext
from routing_client.colang.runtime.actions import Outcome
from routing_client.turns.calling import Context
from routing_history.errors import HistoryError, SessionConflictError
from routing_history.messages import Message


class Recorder:
    def __init__(self, context: TurnContext) -> None:
        self._context = context
        self._held: list[Message] | None = None

    async def add(self, message: Message) -> None:
        if self._held is None:
            await self._context.record(message)
        else:
            self._held.append(message)

    @asynccontextmanager
    async def awaiting_verdict(self) -> AsyncIterator[None]:
        """Saving anything saves the user's message too, so it waits for the input rails."""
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
            if isinstance(self._context, Context):
                turn, late = self._context.turn, asyncio.create_task(self._add_late(running))
                turn.setup.running_tools.add(late)
                late.add_done_callback(turn.setup.running_tools.discard)
                await turn.journal.give_up_session()
            raise

    async def _add_late(self, running: Awaitable[Outcome]) -> None:
        # With no state, since newer turns may stand before it in the log.
        outcome = await running
        with suppress(HistoryError, SessionConflictError):  # Nobody is left to tell.
            await self.add(outcome.message)

    async def _release(self, *, refused: bool) -> None:
        held, self._held = self._held, None
        if held:
            await self._context.record(*(m.model_copy(update={"refused": refused}) for m in held))
