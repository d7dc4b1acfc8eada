"""The SQL store as the client sees it: async, and light to import."""

from __future__ import annotations

import asyncio
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

from routing_history.errors import ConfigurationError
from routing_history.limits import MIB
from routing_history.record import SessionRecord
from routing_history.sessions import Commit, SessionHead, Snapshot
from routing_history.sql.workers import Workers
from routing_history.usage import UsageTotal

if TYPE_CHECKING:
    from sqlalchemy import URL, Engine


class SqlHistoryProvider:
    """Keeps sessions in SQLite or PostgreSQL, in tables that it creates on first use.

    `database` is a URL, or an engine of yours, whose settings stay as they are and which is never
    closed. `timeout` is how many seconds to wait for a lock or a connection, and `cache_bytes`
    bounds the memory that decoded messages may take.
    """

    def __init__(
        self, database: str | URL | Engine, *, timeout: float = 10, cache_bytes: int = 128 * MIB
    ) -> None:
        from routing_history.sql.store import Store
        from routing_history.sql.urls import open_database

        if not timeout > 0 or cache_bytes < 0:
            raise ConfigurationError("`timeout` must be above 0, and `cache_bytes` 0 or more.")
        self._database = open_database(database, timeout)
        self._store = Store(self._database, cache_bytes)
        self._workers = Workers(self._database)

    @property
    def location(self) -> Hashable:
        """Equal for two providers on the same database."""
        return self._database.location

    def __repr__(self) -> str:
        return f"SqlHistoryProvider({self._database.name!r})"

    async def load(self, session_id: str) -> Snapshot:
        # Handing one row's read to a thread would cost more than the read.
        if self._workers.may_read_in_place() and (cached := self._store.load_cached(session_id)):
            return cached
        return await self._workers.read(self._store.load, session_id)

    async def load_head(self, session_id: str) -> SessionHead | None:
        return await self._workers.read(self._store.load_head, session_id)

    async def commit(self, commit: Commit) -> SessionHead:
        return await self._workers.write(self._store.commit, commit)

    async def list_heads(self, *, after: str | None, limit: int) -> Sequence[SessionHead]:
        return await self._workers.read(self._store.list_heads, after, limit)

    async def read_record(self, session_id: str) -> SessionRecord | None:
        return await self._workers.read(self._store.read_record, session_id)

    async def write_record(self, record: SessionRecord) -> SessionHead:
        return await self._workers.write(self._store.write_record, record)

    async def delete(self, session_id: str) -> bool:
        return await self._workers.write(self._store.delete, session_id)

    async def total_usage(self, session_id: str | None) -> Sequence[UsageTotal]:
        return await self._workers.read(self._store.total_usage, session_id)

    async def aclose(self) -> None:
        """Finish the calls under way and release connections. A later call opens them again."""
        await asyncio.to_thread(self._workers.close)
