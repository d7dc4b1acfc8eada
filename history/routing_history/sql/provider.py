"""The SQL store as the client sees it: async, and light to import."""

from __future__ import annotations

import asyncio
import itertools
from collections.abc import Collection, Hashable, Mapping, Sequence
from datetime import date, datetime
from typing import TYPE_CHECKING

from pydantic import JsonValue

from routing_history.erasures import announce_erasure
from routing_history.errors import ConfigurationError
from routing_history.limits import MIB
from routing_history.provider import BeforeWaiting
from routing_history.record import SessionRecord
from routing_history.sessions import (
    Commit,
    ListPosition,
    Owner,
    RouteMove,
    SessionFilter,
    SessionHead,
    SessionOrder,
    Snapshot,
)
from routing_history.sql.leases import Lease, Leases
from routing_history.sql.workers import Workers
from routing_history.totals import TrialTotals, TurnTotals
from routing_history.turns import TurnRecord
from routing_history.usage import Spending, UsageRecord, UsageTotal
from routing_history.words import search_words

if TYPE_CHECKING:
    from sqlalchemy import URL, Engine

_COMMITS_PER_INDEXING = 64


class SqlHistoryProvider:
    """Keeps sessions in SQLite or PostgreSQL, in tables that it creates on first use.

    Its methods are those of `ChatHistoryProvider` and `ExtendedHistoryProvider`.

    Args:
        database: A URL, or an engine of yours, whose settings stay as they are.
        timeout: How many seconds to wait for a lock, a connection or the server's answer.
        cache_bytes: The memory that decoded messages may take.
        lease_seconds: How long a process that was killed or frozen can keep others from a session.

    Raises:
        ConfigurationError: The URL is malformed, or its database or driver is not supported.
    """

    def __init__(
        self,
        database: str | URL | Engine,
        *,
        timeout: float = 10,
        cache_bytes: int = 128 * MIB,
        lease_seconds: float = 20,
    ) -> None:
        from routing_history.sql.catalog import Catalog
        from routing_history.sql.feeds import FeedStore
        from routing_history.sql.outcomes import OutcomeStore
        from routing_history.sql.store import SessionStore
        from routing_history.sql.urls import open_database
        from routing_history.sql.values import ValueStore

        if not (timeout > 0 and lease_seconds > 0) or cache_bytes < 0:
            raise ConfigurationError(
                "`timeout` and `lease_seconds` must be above 0, and `cache_bytes` 0 or more."
            )
        self._database = open_database(database, timeout)
        self._store = SessionStore(self._database, cache_bytes)
        self._catalog = Catalog(self._database)
        self._values = ValueStore(self._database)
        self._feeds = FeedStore(self._database)
        self._outcomes = OutcomeStore(self._database)
        self._workers = Workers(self._database)
        self._leases = Leases(self._database, self._workers, lease_seconds)
        self._commits = itertools.count(1)

    @property
    def location(self) -> Hashable:
        """Equal for two providers on the same database."""
        return self._database.location

    def __repr__(self) -> str:
        return f"SqlHistoryProvider({self._database.name!r})"

    def hold_session(
        self,
        session_id: str,
        max_wait: float | None = None,
        before_waiting: BeforeWaiting | None = None,
    ) -> Lease:
        """Wait until no other process holds a session, and hold it for the block."""
        return Lease(self._leases, session_id, max_wait, before_waiting)

    async def is_held(self, session_id: str, holder: str) -> bool:
        return await self._workers.read(self._leases.is_held, session_id, holder)

    async def find_turn(self, session_id: str, turn_id: str | None = None) -> TurnRecord | None:
        if self._workers.may_read_in_place():
            return self._store.find_turn(session_id, turn_id)
        return await self._workers.read(self._store.find_turn, session_id, turn_id)

    async def append_updates(
        self, session_id: str, turn_id: str, feed: str, position: int, chunk: str
    ) -> None:
        await self._workers.write(self._feeds.append, session_id, turn_id, feed, position, chunk)

    async def read_updates(self, session_id: str, feed: str, start: int) -> Sequence[str]:
        return await self._workers.read(self._feeds.read, feed, start)

    async def load(self, session_id: str) -> Snapshot:
        # Handing one row's read to a thread would cost more than the read.
        if not self._workers.may_read_in_place():
            return await self._workers.read(self._store.load, session_id)
        return self._store.load_cached(session_id) or await self._workers.read(
            self._store.load_changes, session_id
        )

    async def load_head(self, session_id: str) -> SessionHead | None:
        if self._workers.may_read_in_place():
            return self._store.load_head(session_id)
        return await self._workers.read(self._store.load_head, session_id)

    async def commit(self, commit: Commit) -> SessionHead:
        if not commit.is_durable and self._workers.may_write_in_place():
            head = self._store.commit_in_place(commit)
            if head is not None:
                return head
        head = await self._workers.write(self._store.commit, commit)
        if commit.is_durable and next(self._commits) % _COMMITS_PER_INDEXING == 0:
            # Nobody waits for this, and the next search makes up for a failure.
            self._workers.start(self._catalog.index_batch, writes=True)
            self._workers.start(self._values.remove_expired, writes=True)
        return head

    async def list_heads(self, *, after: str | None, limit: int) -> Sequence[SessionHead]:
        position = None if after is None else ListPosition(after)
        return await self.find_heads(SessionFilter(), after=position, limit=limit)

    async def find_heads(
        self,
        sessions: SessionFilter,
        *,
        search: str | None = None,
        order: SessionOrder = "id",
        after: ListPosition | None = None,
        limit: int = 100,
    ) -> Sequence[SessionHead]:
        words = None if search is None else search_words(search)
        heads = None
        while heads is None:
            is_behind = bool(words) and await self._workers.read(self._catalog.index_is_behind)
            while is_behind:
                is_behind = await self._workers.write(self._catalog.index_batch)
            heads = await self._workers.read(
                self._catalog.find, sessions, words, order, after, limit
            )
        return heads

    async def read_record(self, session_id: str) -> SessionRecord | None:
        return await self._workers.read(self._store.read_record, session_id)

    async def write_record(self, record: SessionRecord) -> SessionHead:
        return await self._workers.write(self._store.write_record, record)

    async def delete(self, session_id: str) -> bool:
        return bool(await self.erase(SessionFilter(session_id=session_id)))

    async def erase(self, sessions: SessionFilter, *, keep_usage: bool = False) -> int:
        count, has_more = 0, True
        while has_more:
            ids, has_more = await self._workers.write(
                self._catalog.erase_batch, sessions, keep_usage
            )
            self._store.forget(ids)
            count += len(ids)
        while await self._workers.write(self._values.erase_batch, sessions):
            pass
        announce_erasure(self)
        await self._clean_up()
        return count

    async def add_usage(
        self, session_id: str, usage: Sequence[UsageRecord], metadata: Mapping[str, str]
    ) -> None:
        await self._workers.write(self._store.add_usage, session_id, usage, metadata)

    async def total_usage(self, session_id: str | None) -> Sequence[UsageTotal]:
        return await self.sum_usage(SessionFilter(session_id=session_id))

    async def sum_usage(
        self,
        sessions: SessionFilter,
        *,
        since: datetime | None = None,
        until: datetime | None = None,
        by_day: bool = False,
    ) -> Sequence[UsageTotal]:
        return await self._workers.read(self._catalog.sum_usage, sessions, since, until, by_day)

    async def read_spending(self, spender: str | Owner, since: date | None = None) -> Spending:
        return await self._workers.read(self._store.read_spending, spender, since)

    async def put_values(
        self,
        values: Mapping[str, JsonValue],
        *,
        ttl: float,
        session_id: str | None = None,
        owner: Owner | None = None,
    ) -> None:
        if values:
            await self._workers.write(self._values.put, values, ttl, session_id, owner)
        else:
            await self._clean_up()

    async def get_values(self, keys: Sequence[str]) -> dict[str, JsonValue]:
        return await self._workers.read(self._values.get, keys)

    async def set_score(
        self, session_id: str, turn_id: str, name: str, value: float | None
    ) -> bool:
        return await self._workers.write(self._outcomes.set_score, session_id, turn_id, name, value)

    async def sum_turns(
        self, sessions: SessionFilter, since: datetime | None, until: datetime | None
    ) -> TurnTotals:
        return await self._workers.read(self._outcomes.sum_turns, sessions, since, until)

    async def sample_turns(
        self, sessions: SessionFilter, limit: int, except_routes: Collection[str]
    ) -> Sequence[tuple[str, str]]:
        return await self._workers.read(self._outcomes.sample_turns, sessions, limit, except_routes)

    async def sum_trial(self, trial: str, score: str) -> TrialTotals:
        return await self._workers.read(self._outcomes.sum_trial, trial, score)

    async def is_rolled_back(self, trial: str) -> bool:
        return await self._workers.read(self._outcomes.is_rolled_back, trial)

    async def roll_back(self, trial: str) -> None:
        await self._workers.write(self._outcomes.roll_back, trial)

    async def move_sessions(self, sessions: SessionFilter, moves: Sequence[RouteMove]) -> int:
        return await self._workers.write(self._catalog.move_sessions, sessions, moves)

    async def aclose(self) -> None:
        """Finish the calls under way and release connections. A later call opens them again."""
        await asyncio.to_thread(self._close)

    async def _clean_up(self) -> None:
        """Remove the expired values, and the copies of all that has been deleted."""
        while await self._workers.write(self._values.remove_expired):
            pass
        # This may wait for another program's reader, which must not hold up the queue of writes.
        await self._workers.read(self._database.clear_deleted)

    def _close(self) -> None:
        self._leases.close()
        self._workers.close()
