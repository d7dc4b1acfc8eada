"""SQLite: one writer at a time, and readers that never wait for it."""

import logging
import os
import shutil
import sqlite3
import stat
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote, urlsplit

from sqlalchemy import URL, Connection, Engine, Pool, StaticPool, create_engine, event
from tenacity import Retrying, retry_if_exception, retry_if_result, stop_after_delay, wait_random

from routing_history import forks
from routing_history.errors import ConfigurationError, HistoryError
from routing_history.limits import MIB
from routing_history.sql.database import (
    DAMAGED,
    FULL,
    LOCKED,
    READ_ONLY,
    Database,
    Values,
    WriteMode,
    driver_of,
)

_logger = logging.getLogger(__name__)

_READERS = 3
_MAX_WAIT_FOR_LEASES = 1.0
OWNER_ONLY = 0o600
_CHECKPOINT_WAIT_MS = 100
"""A checkpoint keeps writers out while it waits for readers, so it waits briefly and often."""
_MAX_REWRITTEN_BYTES = 16 * MIB
_IS_SMALL_AND_OURS = f"""
    SELECT page_count * page_size <= {_MAX_REWRITTEN_BYTES} AND NOT EXISTS (
        SELECT 1 FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'routing_client_*'
    ) FROM pragma_page_count, pragma_page_size
"""
_NOW = "julianday('now') * 86400"
_LEASES = """
    PRAGMA page_size = 1024; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS routing_client_leases (
        session TEXT PRIMARY KEY, holder TEXT NOT NULL, waiter TEXT, expires_at REAL NOT NULL
    ) WITHOUT ROWID
"""
_REMEDIES = {
    sqlite3.SQLITE_BUSY: LOCKED,
    sqlite3.SQLITE_LOCKED: LOCKED,
    sqlite3.SQLITE_FULL: FULL,
    sqlite3.SQLITE_IOERR: "Check that the disk works and has free space, and try again.",
    sqlite3.SQLITE_READONLY: READ_ONLY,
    sqlite3.SQLITE_CORRUPT: DAMAGED,
    sqlite3.SQLITE_NOTADB: "Name a SQLite file, or one that does not exist yet.",
}


class SqliteDatabase(Database):
    drivers = ("pysqlite",)
    has_local_leases = True

    def __init__(self, engine: Engine, *, owned: bool, timeout: float) -> None:
        super().__init__(engine, owned=owned, timeout=timeout)
        self._file = file_of(engine.url)
        self.name = f"sqlite:///{self._file or ':memory:'}"
        self.location = self._file or engine
        self.lives_in_connection = self._file is None
        shares_connection = self.lives_in_connection or isinstance(engine.pool, StaticPool)
        self.has_writer_thread = not shares_connection
        self.threads = 1 if shares_connection else _READERS
        self._leases: sqlite3.Connection | None = None

    @classmethod
    def in_memory(cls, url: URL, timeout: float) -> Self:
        engine = own_engine(url, timeout, StaticPool)
        database = cls(engine, owned=True, timeout=timeout)
        weakref.finalize(database, engine.dispose)  # Nothing else closes it.
        return database

    def clear_deleted(self) -> None:
        if self._file is None:
            return
        with self.connect() as connection:
            driver = driver_of(connection)
            _rewrite_if_small(driver)
            with _pragma(driver, "busy_timeout", _CHECKPOINT_WAIT_MS):
                is_blocked = Retrying(
                    retry=retry_if_result(bool),
                    wait=wait_random(0.02, 0.1),
                    stop=stop_after_delay(self.timeout),
                    retry_error_callback=lambda _: True,
                )(lambda: driver.execute("PRAGMA main.wal_checkpoint(TRUNCATE)").fetchone()[0])
        if is_blocked:
            raise HistoryError(
                f"What was deleted from {self.name} is still in its files, because another "
                "connection has kept a transaction open. End that, and repeat this call."
            )

    def run_on_leases(self, statement: str, values: Values) -> tuple[int, Any]:
        if self._file is None:  # No other process can reach this database.
            return 1, None
        # The gate keeps out both a fork and this connection's other users.
        with forks.gate:
            try:
                self._leases = self._leases or _open_leases(self._file, self.timeout)
                cursor = self._leases.execute(statement.replace("{now}", _NOW), values)
                return cursor.rowcount, next(iter(cursor.fetchall()), None)
            except (sqlite3.Error, OSError) as error:
                _logger.warning("Turns on %s cannot queue across processes: %s", self.name, error)
                raise HistoryError(f"The leases of {self.name} failed: {error}.") from None

    def drop_inherited_connections(self) -> None:
        # There are none, unless a server forked from C and so ran none of Python's hooks.
        self._calls = []
        self._prepare_for_fork()

    def _prepare_for_fork(self) -> None:
        # While a child has an inherited connection, SQLite believes that the child holds its
        # parent's file locks, and takes none. The parent then deletes the log that the child writes
        # to: https://www.sqlite.org/howtocorrupt.html#fork
        super()._prepare_for_fork()
        self.disconnect()
        if not (self._owned or self.lives_in_connection):
            self._engine.dispose()

    def _close_connections(self) -> None:
        super()._close_connections()
        if self._leases:
            self._leases.close()
            self._leases = None

    def _check_out(self) -> Any:
        return super()._check_out() if self._owned else self._borrow()

    @contextmanager
    def _borrow(self) -> Iterator[Connection]:
        """The application's connection, which overwrites what it deletes while we use it."""
        with (
            self._engine.connect() as connection,
            _pragma(driver_of(connection), "secure_delete", 1),
        ):
            yield connection

    def _prepare(self) -> None:
        if self._file:
            _free_side_files(self._file)
        super()._prepare()

    def _set_up(self, connection: Connection) -> None:
        if getattr(driver_of(connection), "autocommit", None) is True:
            raise ConfigurationError(
                "This engine connects with sqlite3's `autocommit=True`, which ignores commits. "
                'Use `isolation_level="AUTOCOMMIT"` instead, or give a URL.'
            )

    def _begin_read(self, connection: Connection) -> None:
        _begin(connection, "BEGIN")

    def _begin_write(self, connection: Connection, locks: Sequence[str], mode: WriteMode) -> None:
        _begin(connection, "BEGIN IMMEDIATE")

    def _remedy(self, error: BaseException) -> str:
        if self._file and code_of(error) == sqlite3.SQLITE_CANTOPEN:
            return _why_not_opened(self._file)
        return _REMEDIES.get(code_of(error), "Check the file and try again.")


def own_engine(url: URL, timeout: float, pool: type[Pool]) -> Engine:
    engine = create_engine(
        url.set(drivername="sqlite"),
        connect_args={"timeout": timeout, "check_same_thread": False},
        poolclass=pool,
        hide_parameters=True,
    )
    event.listen(engine, "connect", _configure)
    return engine


def _configure(driver: sqlite3.Connection, _: object) -> None:
    driver.executescript("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON")


@contextmanager
def _pragma(driver: sqlite3.Connection, name: str, value: int) -> Iterator[None]:
    [before] = driver.execute(f"PRAGMA {name}").fetchone()
    driver.execute(f"PRAGMA {name} = {value}")
    try:
        yield
    finally:
        # SQLite reports `secure_delete = FAST` as 2, but would read a 2 as ON.
        before = "FAST" if (name, before) == ("secure_delete", 2) else before
        driver.execute(f"PRAGMA {name} = {before}")


def _rewrite_if_small(driver: sqlite3.Connection) -> None:
    """`secure_delete` misses the copy that moving a row can leave in the unused part of a page.

    Only VACUUM removes that. It takes too long in a large file, and may renumber others' rows.
    """
    try:
        if driver.execute(_IS_SMALL_AND_OURS).fetchall()[0][0]:
            driver.execute("VACUUM")
    except sqlite3.OperationalError as error:
        if code_of(error) != sqlite3.SQLITE_FULL:  # Erasing must work on a full disk too.
            raise


def _begin(connection: Connection, statement: str) -> None:
    connection.begin()
    driver = driver_of(connection)
    if driver.in_transaction:  # The application's engine began one, which holds no lock.
        driver.execute("ROLLBACK")
    driver.execute(statement)


def _open_leases(database: Path, timeout: float) -> sqlite3.Connection:
    """The leases have a file of their own, where no write waits for a commit or for the disk."""
    file = Path(f"{database}-leases")
    with suppress(FileExistsError):
        # Like SQLite's own side files, it is open to whoever the database is open to.
        file.touch(OWNER_ONLY, exist_ok=False)
        owner = database.stat()
        file.chmod(stat.S_IMODE(owner.st_mode) | stat.S_IWUSR)
        with suppress(PermissionError, AttributeError):
            os.chown(file, owner.st_uid, owner.st_gid)
    wait = min(timeout, _MAX_WAIT_FOR_LEASES)
    driver = sqlite3.connect(file, timeout=wait, isolation_level=None, check_same_thread=False)
    try:
        retry_while_busy(wait)(driver.executescript, _LEASES)
    except sqlite3.Error:
        driver.close()
        raise
    return driver


def retry_while_busy(timeout: float) -> Retrying:
    """SQLite does not wait for the lock that a change of journal needs."""
    return Retrying(
        retry=retry_if_exception(lambda error: code_of(error) == sqlite3.SQLITE_BUSY),
        wait=wait_random(0.005, 0.05),
        stop=stop_after_delay(timeout),
        reraise=True,
    )


def code_of(error: BaseException) -> int:
    """The primary result code, without the extended code's detail."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def is_uri(url: URL) -> bool:
    return "uri" in url.query and (url.database or "").startswith("file:")


def file_of(url: URL) -> Path | None:
    """None for a database in memory."""
    path = url.database or ""
    if is_uri(url):
        path = "" if url.query.get("mode") == "memory" else unquote(urlsplit(path).path)
    return None if path in ("", ":memory:") else Path(path).expanduser().resolve()


def _free_side_files(file: Path) -> None:
    """Reading a read-only file leaves read-only ones beside it, which outlast its recovery."""
    for side_file in (Path(f"{file}-wal"), Path(f"{file}-shm")):
        with suppress(OSError):
            if not side_file.stat().st_mode & stat.S_IWUSR:
                shutil.copymode(file, side_file)


def _why_not_opened(file: Path) -> str:
    try:
        if file.is_dir():
            return "That is a folder. Name a file in it."
        if not file.parent.is_dir():
            return f"The folder {file.parent} does not exist. Create it, or name another file."
    except OSError as error:
        return f"{error.strerror}. Name a file that this process may open."
    return "Check that this process may read and write the file and its folder."
