"""A turn's view of its session, and what it has yet to save."""

import asyncio
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from pydantic import JsonValue

from routing_client.core.streaming import UpdateQueue
from routing_history.errors import HistoryError, SessionConflictError
from routing_history.messages import Message, Origin
from routing_history.provider import ChatHistoryProvider
from routing_history.sessions import Commit, RouteChange, SessionHead, Version
from routing_history.usage import Usage, UsageRecord

T = TypeVar("T")

_NO_USAGE = Usage()


class Journal:
    """Collects a turn's changes, so that a turn that fails early has saved nothing."""

    def __init__(
        self,
        history: ChatHistoryProvider,
        session_id: str | None,
        head: SessionHead | None,
        messages: Sequence[Message],
        *,
        stores_messages: bool,
        updates: UpdateQueue | None = None,
    ) -> None:
        self.session_id = session_id
        self.head = head
        """The session as the turn found it."""
        self.messages = list(messages)
        self.input_from = len(messages)
        self.stores_messages = stores_messages
        self.route_change: RouteChange | None = None
        self.notes: dict[str, Any] = dict(head.notes) if head else {}
        self.usage = _NO_USAGE
        """The sum over the turn's model calls."""
        self._history = history
        self._version = head.version if head else Version()
        self._updates = updates
        self._unsaved_notes: dict[str, JsonValue] = {}
        self._unsaved_messages: list[Message] = []
        self._unsaved_usage: list[UsageRecord] = []
        self._saving = asyncio.Lock()

    def add(self, *messages: Message) -> None:
        self.messages += messages
        if self.stores_messages:
            self._unsaved_messages += messages

    def add_usage(self, origin: Origin, task: str, usage: Usage) -> None:
        self.usage = usage if self.usage is _NO_USAGE else self.usage + usage
        record = UsageRecord(route=origin.route, model=origin.model, task=task, usage=usage)
        self._unsaved_usage.append(record)

    def set_note(self, key: str, value: JsonValue) -> None:
        self.notes[key] = self._unsaved_notes[key] = value

    async def save(self) -> None:
        """Commit, unless another process has written to the session first."""
        if self._updates:
            await self._updates.let_reader_catch_up()
        await self._save(keep_if_late=False)

    async def save_results(self) -> None:
        """Commit tool results. What a tool did has happened, so they are kept even if late."""
        await uninterrupted(self._save(keep_if_late=True))

    async def give_up_session(self) -> None:
        """From now on every result is late, and so cannot fail the session's next turn."""
        self._version = Version(self._version.incarnation, revision=-1)
        with suppress(HistoryError, SessionConflictError):  # The turn is ending as it is.
            await self.save_results()

    async def _save(self, *, keep_if_late: bool) -> None:
        async with self._saving:
            messages, usage = tuple(self._unsaved_messages), tuple(self._unsaved_usage)
            notes, route = dict(self._unsaved_notes), self.route_change
            if self.session_id is None or not (messages or usage or notes or route):
                return
            commit = Commit(
                session_id=self.session_id,
                messages=messages,
                usage=usage,
                notes=notes,
                route=route,
                expected=self._version if self.stores_messages else None,
            )
            try:
                head = await self._history.commit(commit)
            except SessionConflictError:
                if not keep_if_late:
                    raise
                # The version stays behind, so that the turn's next save finds that it has lost.
                await self._history.commit(replace(commit, keep_if_late=True))
            else:
                if self._version == commit.expected:
                    self._version = head.version
            del self._unsaved_messages[: len(messages)], self._unsaved_usage[: len(usage)]
            self._unsaved_notes.clear()
            self.route_change = None


async def uninterrupted(write: Coroutine[Any, Any, T]) -> T:
    """Finish a write of several steps even if cancelled, so that the next turn sees all of it."""
    task = asyncio.create_task(write)
    cancelled: asyncio.CancelledError | None = None
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError as error:
            cancelled = error
    if cancelled is None:
        return task.result()
    if not task.cancelled():
        task.exception()  # The cancellation is what the caller needs to see.
    raise cancelled
