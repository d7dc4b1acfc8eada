"""A SQLite file that was named by URL, so that its connections and their settings are ours."""

import sqlite3
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlalchemy import URL, Connection, NullPool

from routing_history import forks
from routing_history.sql.database import Database, WouldWait, WriteMode, driver_of
from routing_history.sql.sqlite import (
    OWNER_ONLY,
    SqliteDatabase,
    code_of,
    file_of,
    is_uri,
    own_engine,
    retry_while_busy,
)

_CHECKPOINT_PAGES = 1000
"""SQLite's own default."""
_SETTINGS: dict[WriteMode, str] = {
    "unsynced": "PRAGMA synchronous = NORMAL",
    "in_place": "PRAGMA synchronous = NORMAL; PRAGMA busy_timeout = 0;"
    " PRAGMA wal_autocheckpoint = 0",
}


def open_sqlite(url: URL, timeout: float) -> Database:
    timeout = float(url.normalized_query.get("timeout", [timeout])[0])
    file = file_of(url)
    return SqliteFile(url, file, timeout) if file else SqliteDatabase.in_memory(url, timeout)


class SqliteFile(SqliteDatabase):
    """It keeps connections and ends transactions itself, which costs less than SQLAlchemy's way."""

    _file: Path
    _is_in_wal_mode = False

    def __init__(self, url: URL, file: Path, timeout: float) -> None:
        engine = own_engine(url if is_uri(url) else url.set(database=str(file)), timeout, NullPool)
        super().__init__(engine, owned=True, timeout=timeout)
        self._idle: list[Connection] = []
        """The last one is used first, because its cache of pages is the most likely to hold."""
        self._usual_settings = (
            f"PRAGMA synchronous = FULL; PRAGMA busy_timeout = {int(timeout * 1000)};"
            f" PRAGMA wal_autocheckpoint = {_CHECKPOINT_PAGES}"
        )
        self._last_checkpoint: int | None = None
        """The last one that a write of ours is known to have followed."""
        weakref.finalize(self, _close_all, self._idle)

    @contextmanager
    def writing(self, *session_ids: str, mode: WriteMode = "synced") -> Iterator[Connection]:
        with self.connect() as connection:
            driver = driver_of(connection)
            # Outside WAL mode, a power cut during an unsynced write could damage the file.
            settings = _SETTINGS.get(mode) if self._is_in_wal_mode else None
            try:
                if settings:
                    driver.executescript(settings)
                checkpoint = self._lock(driver, mode)
                yield connection
                driver.commit()
                self._last_checkpoint = checkpoint or self._last_checkpoint
            finally:
                if settings:
                    driver.rollback()
                    driver.executescript(self._usual_settings)

    def _lock(self, driver: sqlite3.Connection, mode: WriteMode) -> int | None:
        """Begin a write. For one that is not synced, give the time of the last checkpoint."""
        try:
            driver.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            if mode == "in_place" and code_of(error) == sqlite3.SQLITE_BUSY:
                raise WouldWait from None
            raise
        checkpoint = None if mode == "synced" else _changed_at(self._file)
        # The first write after a checkpoint restarts the log, and always syncs its header.
        if mode == "in_place" and (checkpoint is None or checkpoint != self._last_checkpoint):
            raise WouldWait
        return checkpoint

    @contextmanager
    def _check_out(self) -> Iterator[Connection]:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self._engine.connect()
        try:
            yield connection
        finally:
            connection.rollback()
            driver_of(connection).rollback()
            self._idle.append(connection)

    def _close_connections(self) -> None:
        super()._close_connections()
        _close_all(self._idle)

    def _prepare(self) -> None:
        if self._engine.url.query.get("mode", "rwc") == "rwc":
            _create_private(self._file)
        super()._prepare()
        self.reads_never_wait = self._is_in_wal_mode

    def _set_up(self, connection: Connection) -> None:
        driver = driver_of(connection)
        try:
            retry_while_busy(self.timeout)(driver.executescript, "PRAGMA journal_mode = WAL")
        except sqlite3.OperationalError as error:
            if code_of(error) != sqlite3.SQLITE_READONLY:  # It can still be read as it is.
                raise
        self._is_in_wal_mode = driver.execute("PRAGMA journal_mode").fetchall() == [("wal",)]


def _changed_at(file: Path) -> int | None:
    """In WAL mode, nothing but a checkpoint writes to the main file."""
    try:
        return file.stat().st_mtime_ns
    except OSError:
        return None


def _close_all(connections: list[Connection]) -> None:
    while connections:
        connections.pop().close()


def _create_private(file: Path) -> None:
    """SQLite gives its side files the same mode. It also reports why a file cannot be made."""
    # Closing a file drops the process's locks on it, so no other thread may connect meanwhile.
    with forks.gate, suppress(OSError):
        file.touch(OWNER_ONLY, exist_ok=False)
