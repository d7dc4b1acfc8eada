"""A turn's view of its session, and what it has yet to save."""

import asyncio
import hashlib
from collections.abc import Coroutine, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from pydantic import JsonValue

from routing_client.core.budget import NOBODY, Budget
from routing_client.core.streaming import UpdateQueue
from routing_history.errors import HistoryError, SessionConflictError
from routing_history.messages import Message, Origin
from routing_history.provider import ChatHistoryProvider, save_usage
from routing_history.sessions import Commit, RouteChange, SessionHead, Version
from routing_history.usage import Usage, UsageRecord

if TYPE_CHECKING:
    from routing_client.turns.rewinding import Rewind

T = TypeVar("T")

Stores = Literal["messages", "route", "usage"]
"""How much of a turn is stored. Each includes those after it."""

_NO_USAGE = Usage()


class Journal:
    """Collects a turn's changes, so that a turn that fails early has changed no message."""

    def __init__(
        self,
        history: ChatHistoryProvider,
        session_id: str | None,
        head: SessionHead | None,
        messages: Sequence[Message],
        *,
        stores: Stores,
        updates: UpdateQueue | None = None,
        metadata: Mapping[str, str] | None = None,
        budgets: Sequence[Budget] = (),
    ) -> None:
        self.session_id = session_id
        self.head = head
        """The session as the turn found it."""
        self.latest_head = head
        """The session as the turn's last commit found it."""
        self.loaded = messages
        self.messages = list(messages)
        self.input_from = len(messages)
        self.stores_messages = stores == "messages"
        self.route_change: RouteChange | None = None
        self.notes: dict[str, Any] = dict(head.notes) if head else {}
        self.is_exclusive = False
        """Whether the next commit must win against any other, even if it adds no message."""
        self.usage = _NO_USAGE
        """The sum over the turn's model calls."""
        self.unsaved_usage: list[UsageRecord] = []
        self._history, self.stores, self._updates = history, stores, updates
        self._metadata = metadata
        self._version = head.version if head else Version()
        self._unsaved_notes: dict[str, JsonValue] = {}
        self._unsaved_messages: list[Message] = []
        self.rewound: Rewind | None = None
        """What the turn is to replace. That stays stored until the turn has its answer."""
        self._appended: list[Message] = []
        self._budgets = budgets
        self._cancelled_commit: Commit | None = None
        self._saving = asyncio.Lock()

    @property
    def is_saved(self) -> bool:
        return not (self._unsaved_messages or self.unsaved_usage)

    @property
    def metadata(self) -> Mapping[str, str]:
        """The session's metadata, with the call's on top."""
        return {**(self.latest_head.metadata if self.latest_head else {}), **(self._metadata or {})}

    def add(self, *messages: Message) -> None:
        self.messages += messages
        if self.stores_messages:
            self._unsaved_messages += messages

    def add_usage(self, origin: Origin, task: str, usage: Usage) -> None:
        self.usage = usage if self.usage is _NO_USAGE else self.usage + usage
        spenders = {budget.spender(self.session_id, self.metadata) for budget in self._budgets}
        shared = tuple(each for each in spenders if isinstance(each, tuple) and each[0] == NOBODY)
        self.unsaved_usage.append(
            UsageRecord(
                route=origin.route,
                model=origin.model,
                task=task,
                usage=usage,
                shared_spenders=shared,
            )
        )

    def set_note(self, key: str, value: JsonValue) -> None:
        """None removes the note."""
        self.notes[key] = self._unsaved_notes[key] = value

    def add_input(self, *messages: Message) -> None:
        self.input_from = len(self.messages)
        if self.rewound:
            self.messages += messages
        else:
            self.add(*messages)

    def rewind(self, rewind: "Rewind", passed_over: Sequence[Message]) -> None:
        """Go on from an earlier place. `passed_over` is stored if a tool runs meanwhile."""
        self.rewound, self._unsaved_messages = rewind, list(passed_over)
        self.messages[rewind.position :] = rewind.kept
        self.notes |= rewind.notes

    async def save_ending(self) -> None:
        """Commit the turn's last messages, and with them what it replaces."""
        if self._updates:
            await self._updates.let_reader_catch_up()
        await self.save_now(replacing=True)

    def take_unsaved_answer(self) -> Message | None:
        """Remove the last message and return it, if it is an answer that has not been saved."""
        if not (self._unsaved_messages and self.messages[-1].origin):
            return None
        if self.messages[-1].role != "assistant" or len(self.messages) <= self.input_from:
            return None
        self._unsaved_messages.pop()
        return self.messages.pop()

    async def save(self) -> None:
        """Commit, unless the stream's reader stops the turn or another process has come first."""
        if self._updates:
            await self._updates.let_reader_catch_up()
        await self.save_now()

    async def save_results(self) -> None:
        """Commit tool results. What a tool did has happened, so they are kept even if late."""
        await uninterrupted(self.save_now(keep_if_late=True))

    async def save_usage(self) -> None:
        """Save what was billed, and leave the session as it is."""
        async with self._saving:
            if self.unsaved_usage and (self.session_id or self.metadata or self._budgets):
                usage, self.unsaved_usage = self.unsaved_usage, []
                stored_as = self.session_id or _id_for_usage(self.metadata)
                await save_usage(self._history, stored_as, usage, self.metadata)

    async def give_up_session(self) -> None:
        """From now on every result is late, and so cannot fail the session's next turn."""
        self._version = Version(self._version.incarnation, revision=-1)
        with suppress(HistoryError, SessionConflictError):  # The turn is ending as it is.
            await self.save_results()

    async def check_cancelled_commit(self) -> None:
        """Find out whether a commit went through as the turn was cancelled."""
        commit, self._cancelled_commit = self._cancelled_commit, None
        if commit and (head := await self._history.load_head(commit.session_id)):
            before = self.latest_head
            if commit.messages:
                went_through = head.version.revision != self._version.revision
            else:
                went_through = before is None or head.updated_at != before.updated_at
            if went_through:
                self._mark_saved(commit, head)

    async def save_now(self, *, keep_if_late: bool = False, replacing: bool = False) -> None:
        if self.stores == "usage":
            await self.save_usage()
            return
        async with self._saving:
            if not (commit := await self._next_commit(replacing)):
                return
            try:
                head = await self._history.commit(commit)
            except asyncio.CancelledError:
                self._cancelled_commit = commit
                raise
            except SessionConflictError:
                if not self.stores_messages:  # It was erased meanwhile, and must not come back.
                    self.stores, head = "usage", None
                elif keep_if_late:
                    commit = replace(commit, keep_if_late=True, notes={}, route=None)
                    head = await self._history.commit(commit)
                else:
                    raise
            if head:
                self._mark_saved(commit, head)
                return
        await self.save_usage()

    async def _next_commit(self, replacing: bool) -> Commit | None:
        changes = (self._unsaved_notes, self.route_change, replacing and self.rewound)
        if self.session_id is None or (self.is_saved and not any(changes)):
            return None
        commit = Commit(
            session_id=self.session_id,
            messages=tuple(self._unsaved_messages),
            usage=tuple(self.unsaved_usage),
            notes=dict(self._unsaved_notes),
            is_exclusive=self.is_exclusive,
            route=self.route_change,
            expected=self._version,
        )
        if not self.stores_messages:
            return replace(
                commit, expected=self.head.version if self.head else None, keep_if_late=True
            )
        if not (rewound := self.rewound):
            return commit
        if not replacing:
            # These follow the old conversation for now, and must not mark its last input.
            plain = {"refused": False, "passages": ()}
            rounds = tuple(message.model_copy(update=plain) for message in commit.messages)
            return replace(commit, messages=rounds, route=None)
        stored = (await self._history.load(self.session_id)).messages
        late = [m for m in stored[len(self.loaded) :] if m not in self._appended]
        return replace(
            commit,
            messages=(*self.messages[rewound.position :], *late),
            retract=len(stored) - rewound.position,
            retract_from=rewound.position,
            notes={key: self.notes[key] for key in (*rewound.notes, *commit.notes)},
        )

    def _mark_saved(self, commit: Commit, head: SessionHead) -> None:
        # After a late result the version stays behind, so the next save finds that it has lost.
        if self._version == commit.expected and not commit.keep_if_late:
            self._version = head.version
        del self._unsaved_messages[: len(commit.messages)], self.unsaved_usage[: len(commit.usage)]
        self._unsaved_notes.clear()
        self._appended += commit.messages
        self.latest_head, self.is_exclusive = head, False
        if commit.route:
            self.route_change = None
        if commit.retract_from is not None:
            self.rewound, self._unsaved_messages = None, []
        if self._updates:
            self._updates.mark_saved()


def _id_for_usage(metadata: Mapping[str, str]) -> str:
    """Usage is stored by session, so calls with no session share one id for each owner."""
    return "no-session-" + hashlib.sha256(repr(sorted(metadata.items())).encode()).hexdigest()[:32]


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
