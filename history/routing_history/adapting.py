"""Making a user's store into the one interface that the client uses."""

from collections.abc import AsyncIterator, Callable, Hashable, Mapping, Sequence
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import replace
from datetime import date
from typing import Any, cast

from pydantic import JsonValue

from routing_history import holders
from routing_history.errors import ConfigurationError, InvalidInputError, SessionConflictError
from routing_history.messages import Value
from routing_history.provider import (
    BeforeWaiting,
    ChatHistoryProvider,
    ExtendedHistoryProvider,
    Store,
)
from routing_history.record import SessionRecord
from routing_history.sessions import Commit, Owner, RouteMove, SessionFilter, SessionHead
from routing_history.turns import TurnRecord
from routing_history.usage import NOBODY, Spending, UsageRecord

_TURN = "latest_turn"
_MOST_IDS = 20
_EXTENDED_METHODS = [name for name in vars(ExtendedHistoryProvider) if not name.startswith("_")]
_NEEDED_FOR = {
    "find_heads": "Filtering, searching or ordering a list",
    "erase": "`delete_sessions` or `keep_usage`",
    "sum_usage": "Usage by owner, period or day",
}
_NEEDS_ALL_TURNS = {"set_score": "`score`", "sum_turns": "A report", "sample_turns": "`compare`"}


def as_store(provider: ChatHistoryProvider) -> Store:
    is_whole = all(hasattr(provider, name) for name in (*_EXTENDED_METHODS, "find_turn"))
    return cast(Store, provider if is_whole else AdaptedStore(provider))


def is_extended(store: Store) -> bool:
    """Whether a store keeps metadata, budgets and values."""
    return not (isinstance(store, AdaptedStore) and store.missing)


def require_extended(store: Store, feature: str) -> None:
    """Raise a `ConfigurationError` that begins with `feature`, unless the store is extended."""
    if isinstance(store, AdaptedStore) and store.missing:
        raise ConfigurationError(
            f"{feature} needs a store that implements `routing_history.ExtendedHistoryProvider`, "
            f"and {type(store.provider).__name__} lacks {', '.join(store.missing)}. Add those "
            "methods, or use a built-in store."
        )


def require_all_turns(store: Store, feature: str) -> None:
    if isinstance(store, AdaptedStore):
        raise ConfigurationError(
            f"{feature} needs the record of every turn, and {type(store.provider).__name__} lacks "
            "`find_turn` and the other methods for that. Use a built-in store."
        )


class _NotedTurn(Value):
    record: TurnRecord
    holder: str = ""
    positions: list[tuple[int, int]] = []  # noqa: RUF012
    """The ranges of the log that it wrote."""
    earlier_ids: list[str] = []  # noqa: RUF012
    """Those of the last turns before it, so that a late copy of one does not run again."""


class AdaptedStore:
    """A `ChatHistoryProvider` as a `Store`. It keeps only the latest turn's record, in a note."""

    def __init__(self, provider: ChatHistoryProvider) -> None:
        self.provider: Any = provider
        self.missing = [name for name in _EXTENDED_METHODS if not hasattr(provider, name)]
        self._feeds: dict[str, list[str]] = {}
        """The updates of detached turns, which only this client can follow live."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name in _NEEDED_FOR:
            require_extended(cast(Store, self), _NEEDED_FOR[name])
        if name in _NEEDS_ALL_TURNS:
            require_all_turns(cast(Store, self), _NEEDS_ALL_TURNS[name])
        return cast(Callable[..., Any], getattr(self.provider, name))

    @property
    def location(self) -> Hashable:
        return getattr(self.provider, "location", None) or id(self.provider)

    @asynccontextmanager
    async def hold_session(
        self,
        session_id: str,
        max_wait: float | None = None,
        before_waiting: BeforeWaiting | None = None,
    ) -> AsyncIterator[str]:
        hold = getattr(self.provider, "hold_session", None)
        async with hold(session_id, max_wait) if hold else nullcontext(), holders.holding() as name:
            yield name

    async def is_held(self, session_id: str, holder: str) -> bool:
        return bool(holders.is_alive(holder))

    async def find_turn(self, session_id: str, turn_id: str | None = None) -> TurnRecord | None:
        noted = _noted_turn(await self.provider.load_head(session_id))
        if noted and turn_id in noted.earlier_ids:
            raise InvalidInputError(
                f"Turn {turn_id!r} has been sent before, and this store keeps only the latest "
                "turn's record. Read its reply with `get_messages`, or use a new `turn_id`."
            )
        return noted.record if noted and turn_id in (None, noted.record.id) else None

    async def append_updates(
        self, session_id: str, turn_id: str, feed: str, position: int, chunk: str
    ) -> None:
        self._feeds.get(feed, []).append(chunk)

    async def read_updates(self, session_id: str, feed: str, start: int) -> Sequence[str]:
        return self._feeds.get(feed, [])[start:]

    async def commit(self, commit: Commit) -> SessionHead:
        if commit.title is not None or commit.metadata:
            require_extended(cast(Store, self), "A title or metadata")
        if (turn := commit.turn) and turn.feed:
            chunks = self._feeds.pop(turn.feed, [])
            self._feeds |= {turn.feed: chunks} if turn.status == "running" else {}
        if commit.turn or commit.retract_from is not None:
            commit = _translated(commit, await self.provider.load_head(commit.session_id))
        head: SessionHead = await self.provider.commit(commit)
        await self._charge_shared(commit.usage)
        return head

    async def read_record(self, session_id: str) -> SessionRecord | None:
        record: SessionRecord | None = await self.provider.read_record(session_id)
        if record is None or (noted := _noted_turn(record)) is None:
            return record
        log = list(record.log)
        live = [index for index, entry in enumerate(log) if entry.retracted_at is None]
        for start, end in noted.positions:
            for index in live[start:end]:
                log[index] = log[index].model_copy(update={"turn_id": noted.record.id})
        notes = {key: note for key, note in record.notes.items() if key != _TURN}
        changes = {"log": tuple(log), "notes": notes, "turns": (noted.record,)}
        return record.model_copy(update=changes)

    async def write_record(self, record: SessionRecord) -> SessionHead:
        notes = dict(record.notes)
        if record.turns:
            latest = record.turns[-1]
            live = (entry for entry in record.log if entry.retracted_at is None)
            own = [(n, n + 1) for n, entry in enumerate(live) if entry.turn_id == latest.id]
            notes[_TURN] = _NotedTurn(record=latest, positions=own).model_dump(mode="json")
        plain = record.model_copy(update={"notes": notes, "turns": ()})
        return cast(SessionHead, await self.provider.write_record(plain))

    async def add_usage(
        self, session_id: str, usage: Sequence[UsageRecord], metadata: Mapping[str, str]
    ) -> None:
        """A store that is not extended can hold usage only if the session exists."""
        if not self.missing:
            await self.provider.add_usage(session_id, usage, metadata)
            await self._charge_shared(usage)
        elif head := await self.provider.load_head(session_id):
            late = Commit(
                session_id=session_id, usage=usage, expected=head.version, keep_if_late=True
            )
            with suppress(SessionConflictError):  # It has been deleted since.
                await self.provider.commit(late)

    async def read_spending(self, spender: str | Owner, since: date | None = None) -> Spending:
        is_shared = isinstance(spender, tuple) and spender[0] == NOBODY
        name = _shared_id(spender[1]) if is_shared else spender
        return cast(Spending, await self.provider.read_spending(name, since))

    async def put_values(self, values: Mapping[str, JsonValue], **settings: Any) -> None:
        if not self.missing:
            await self.provider.put_values(values, **settings)

    async def get_values(self, keys: Sequence[str]) -> dict[str, JsonValue]:
        return {} if self.missing else dict(await self.provider.get_values(keys))

    async def move_sessions(self, sessions: SessionFilter, moves: Sequence[RouteMove]) -> int:
        """One session at a time."""
        moved, after = 0, None
        while page := await self.provider.list_heads(after=after, limit=500):
            for head in (head for head in page if sessions.where.items() <= head.metadata.items()):
                if commit := next(filter(None, (move.commit_for(head) for move in moves)), None):
                    with suppress(SessionConflictError):  # It has been deleted since.
                        await self.provider.commit(commit)
                        moved += 1
            after = page[-1].id
        return moved

    async def _charge_shared(self, usage: Sequence[UsageRecord]) -> None:
        """Spending outlives erasure, so this adds to a counter without being in any total twice."""
        for call in usage:
            for _, key in call.shared_spenders:
                await self.provider.add_usage(_shared_id(key), [call], {})
                await self.provider.erase(SessionFilter(session_id=_shared_id(key)))


def _translated(commit: Commit, head: SessionHead | None) -> Commit:
    """The commit with its turn as a note, and with a count of the messages to take back."""
    count = head.message_count if head else 0
    retracted, notes, turn = commit.retracted(count), dict(commit.notes), commit.turn
    stored = _noted_turn(head)
    same = stored if stored and turn and stored.record.id == turn.id else None
    if turn and not (stored and _must_stay(stored.record, turn, commit)):
        positions = same.positions if same and not retracted else []
        if commit.messages:
            positions = [*positions, (count - retracted, count - retracted + len(commit.messages))]
        if retracted and same and turn.replay and (span := turn.replay.input_span):
            # What it wrote before is taken back, and so no longer counted among its entries.
            gone = sum(end - start for start, end in same.positions)
            replay = turn.replay.model_copy(update={"input_span": (span[0] - gone, span[1] - gone)})
            turn = turn.model_copy(update={"replay": replay})
        ids = [*stored.earlier_ids, *([] if same else [stored.record.id])] if stored else []
        noted = _NotedTurn(
            record=turn.without_logged_input(),
            holder=turn.holder,
            positions=positions,
            earlier_ids=ids[-_MOST_IDS:],
        )
        notes[_TURN] = noted.model_dump(mode="json", exclude_none=True)
    elif stored and any(end > count - retracted for _, end in stored.positions):
        notes[_TURN] = None  # Its positions would name other messages.
    return replace(commit, retract=retracted, notes=notes, turn=None)


def _must_stay(stored: TurnRecord, new: TurnRecord, commit: Commit) -> bool:
    """Neither a turn that has lost the session nor a `dispatch` may push out a question."""
    if new.replay:
        return not commit.may_overwrite(stored)
    return stored.replay is not None and stored.finish_reason is None


def _noted_turn(session: SessionHead | SessionRecord | None) -> _NotedTurn | None:
    if not (session and (note := session.notes.get(_TURN))):
        return None
    noted = _NotedTurn.model_validate(note)
    record = noted.record.model_copy(update={"holder": noted.holder})
    return noted.model_copy(update={"record": record})


def _shared_id(key: str) -> str:
    return f"shared-budget:{key}"
