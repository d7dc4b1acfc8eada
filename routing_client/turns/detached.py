"""A turn that runs to its end whoever is listening, and writes its updates to the store."""

import asyncio
import logging
import secrets
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from routing_client.core.response import ChatResponse, ChatUpdate, T
from routing_client.core.streaming import ResponseStream, UpdateQueue, updates_of
from routing_client.turns.feeds import POLL_SECONDS, as_chunk, is_wanted
from routing_client.turns.reply import stored_reply
from routing_client.turns.request import TurnRequest
from routing_client.turns.resending import EarlierTurn
from routing_client.turns.run import run_turn
from routing_client.turns.turn import Setup
from routing_history.errors import HistoryError, SessionConflictError
from routing_history.messages import Message
from routing_history.provider import Store

logger = logging.getLogger(__name__)


class _Feed(UpdateQueue):
    """It gives the updates to the store, and to the stream's reader for as long as there is one."""

    feed: str

    def __init__(self) -> None:
        super().__init__()
        self.feed = secrets.token_hex(8)
        self.unwritten: list[ChatUpdate] = []
        self.is_listened_to, self.is_closing = True, False
        self.opened = Future[str | None]()
        """The turn's id once its record is stored, or None if it has ended without that."""
        self.opened.set_running_or_notify_cancel()  # So that no waiter can cancel it.

    def send(self, update: ChatUpdate | None) -> None:
        if update is not None:
            self.unwritten.append(update)
        elif not self.opened.done():
            self.opened.set_result(None)
        if self.is_listened_to or update is None:
            super().send(update)

    def mark_opened(self, turn_id: str, said_before: Sequence[Message]) -> None:
        self.opened.set_result(turn_id)
        for update in updates_of(said_before):
            self.send(update)

    def mark_closing(self) -> None:
        self.is_closing = True

    async def let_reader_catch_up(self) -> None:
        """No reader can stop this turn, so it waits for none."""


class DetachedStream(ResponseStream[T]):
    """The updates of a turn that starts at once. Leaving the stream does not stop it."""

    def __init__(self, setup: Setup, request: TurnRequest) -> None:
        self._feed = feed = _Feed()
        super().__init__(lambda _: _run_detached(setup, request, feed), feed)
        self._task = self._start()
        setup.opening[feed.opened] = request.session_id
        feed.opened.add_done_callback(setup.opening.pop)

    async def opened(self) -> None:
        """Wait until the turn has its record, and raise if it has ended without one."""
        if await asyncio.wrap_future(self._feed.opened) is None and self._task:
            self._task.result()

    async def reply(self) -> ChatResponse[T]:
        """Wait for the reply alone. Cancelling this does not stop the turn either."""
        assert self._task is not None
        self._feed.is_listened_to = False
        return await asyncio.shield(self._task)

    async def aclose(self) -> None:
        self._abandon()

    def _abandon(self) -> None:
        self._ended, self._feed.is_listened_to = True, False


async def _run_detached(setup: Setup, request: TurnRequest, feed: _Feed) -> ChatResponse:
    store, session_id, turn = setup.store, request.session_id, asyncio.current_task()
    assert session_id is not None and turn is not None
    publisher = asyncio.create_task(_publish(store, session_id, feed, turn))
    try:
        return await run_turn(setup, request, feed)
    except asyncio.CancelledError:
        if not publisher.done() or publisher.cancelled():
            raise
        turn.uncancel()
        session = await store.read_record(session_id)
        stopped = session and EarlierTurn.of(session, feed.opened.result() or "")
        # While this process was frozen, another may have closed the turn, or run it again.
        if stopped and stopped.record.feed == feed.feed and stopped.record.status != "failed":
            return stored_reply(stopped, request.spec)
        raise SessionConflictError(session_id) from None
    except Exception as error:
        if not feed.is_listened_to:
            logger.warning("A detached turn failed with %s", type(error).__name__)
        raise
    finally:
        publisher.cancel()


async def _publish(store: Store, session_id: str, feed: _Feed, turn: asyncio.Task[Any]) -> None:
    """Write the updates at a steady pace, and stop the turn when that is asked for."""
    turn_id, chunks, written = await asyncio.wrap_future(feed.opened), list[str](), 0
    while True:
        await asyncio.sleep(POLL_SECONDS)
        if feed.unwritten:
            chunks.append(as_chunk(feed.unwritten))
            feed.unwritten = []
        with suppress(HistoryError):  # The turn can do without its readers, and may yet be saved.
            while chunks:
                await store.append_updates(session_id, turn_id or "", feed.feed, written, chunks[0])
                chunks, written = chunks[1:], written + 1
            head = await store.load_head(session_id)
            if not (feed.is_closing or is_wanted(head.notes if head else {}, feed.feed)):
                turn.cancel()
                return
