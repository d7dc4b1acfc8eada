"""SQLite: one writer at a time, and readers that never wait for it."""

import shutil
import sqlite3
import stat
import weakref
from collections import namedtuple
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, cast
from urllib.parse import unquote, urlsplit

from sqlalchemy import (
    URL,
    Connection,
    Dialect,
    Engine,
    QueuePool,
    Select,
    StaticPool,
    create_engine,
    event,
)
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_random

from routing_history.errors import ConfigurationError
from routing_history.sql.database import (
    DAMAGED,
    FULL,
    LOCKED,
    READ_ONLY,
    Database,
    Statement,
    Values,
)

_READERS = 3
_REMEDIES = {
    sqlite3.SQLITE_BUSY: LOCKED,
    sqlite3.SQLITE_LOCKED: LOCKED,
    sqlite3.SQLITE_FULL: FULL,
    sqlite3.SQLITE_IOERR: "Check that the disk works and has free space, and try again.",
    sqlite3.SQLITE_READONLY: READ_ONLY,
    sqlite3.SQLITE_CORRUPT: DAMAGED,
    sqlite3.SQLITE_NOTADB: "Name a SQLite file, or one that does not exist yet.",
}


class _PreparedStatement:
    """A statement that SQLAlchemy writes, and whose values it converts, run by sqlite3 itself.

    A warm turn's load and commit took 0.74 ms of CPU this way, and 1.05 ms through
    `Connection.execute` with its cache of compiled statements.
    """

    def __init__(self, statement: Statement, names: Sequence[str], dialect: Dialect) -> None:
        compiled: Any = statement.compile(dialect=dialect, column_keys=names)
        columns = dict(statement.selected_columns) if isinstance(statement, Select) else {}
        self._sql = str(compiled)
        self._inputs = [
            (name, compiled.binds[name].type.dialect_impl(dialect).bind_processor(dialect))
            for name in compiled.positiontup
        ]
        self._outputs = [
            c.type.dialect_impl(dialect).result_processor(dialect, None) for c in columns.values()
        ]
        self._row: Any = namedtuple("Row", list(columns))  # type: ignore[misc]

    def run(self, driver: sqlite3.Connection, each: Sequence[Values]) -> list[Any]:
        """Run once for each set of values, and give all the rows."""
        rows = []
        for values in each:
            inputs = [write(values[n]) if write else values[n] for n, write in self._inputs]
            for row in driver.execute(self._sql, inputs):
                cells = zip(row, self._outputs, strict=True)
                rows.append(self._row(*(read(cell) if read else cell for cell, read in cells)))
        return rows


class SqliteDatabase(Database):
    drivers = ("pysqlite",)

    def __init__(self, engine: Engine, *, owned: bool, timeout: float) -> None:
        super().__init__(engine, owned=owned, timeout=timeout)
        self._file = _file_of(engine.url)
        self._statements: dict[Statement, _PreparedStatement] = {}
        self.name = f"sqlite:///{self._file or ':memory:'}"
        self.location = self._file or engine
        self.lives_in_connection = self._file is None
        shares_connection = self.lives_in_connection or isinstance(engine.pool, StaticPool)
        self.has_writer_thread = not shares_connection
        self.threads = 1 if shares_connection else _READERS

    @classmethod
    def from_url(cls, url: URL, timeout: float) -> Self:
        timeout = float(url.normalized_query.get("timeout", [timeout])[0])
        file = _file_of(url)
        if file and not _is_uri(url):
            url = url.set(database=str(file))
        engine = create_engine(
            url.set(drivername="sqlite"),
            connect_args={"timeout": timeout, "check_same_thread": False},
            poolclass=QueuePool if file else StaticPool,
            hide_parameters=True,
        )
        event.listen(engine, "connect", _configure)
        database = cls(engine, owned=True, timeout=timeout)
        weakref.finalize(database, engine.dispose)  # Nothing else closes a database in memory.
        return database

    def run(self, connection: Connection, statement: Statement, *each: Values) -> Sequence[Any]:
        if not self._owned:  # The application's engine may have listeners and logging.
            return super().run(connection, statement, *each)
        if statement not in self._statements:
            self._statements[statement] = _PreparedStatement(
                statement, list(each[0]), self._engine.dialect
            )
        return self._statements[statement].run(_driver(connection), each)

    def drop_inherited_connections(self) -> None:
        # While one stays open, SQLite believes that this process holds its parent's file locks.
        self.disconnect()

    def _prepare(self) -> None:
        if self._file:
            _free_side_files(self._file)
        super()._prepare()
        if self._owned:
            with self._engine.connect() as connection:
                journal = connection.exec_driver_sql("PRAGMA journal_mode").scalar()
            self.reads_never_wait = journal == "wal"

    def _set_up(self, connection: Connection) -> None:
        if getattr(_driver(connection), "autocommit", None) is True:
            raise ConfigurationError(
                "This engine connects with sqlite3's `autocommit=True`, which ignores commits. "
                'Use `isolation_level="AUTOCOMMIT"` instead, or give a URL.'
            )
        if not self._owned:
            return
        # SQLite does not wait for the lock that a change of journal needs.
        retrying = Retrying(
            retry=retry_if_exception(lambda error: _code(error) == sqlite3.SQLITE_BUSY),
            wait=wait_random(0.005, 0.05),
            stop=stop_after_delay(self.timeout),
            reraise=True,
        )
        try:
            retrying(_driver(connection).executescript, "PRAGMA journal_mode = WAL")
        except sqlite3.OperationalError as error:
            if _code(error) != sqlite3.SQLITE_READONLY:  # It can still be read as it is.
                raise

    def _begin_read(self, connection: Connection) -> None:
        _begin(connection, "BEGIN")

    def _begin_write(self, connection: Connection, locks: Sequence[str]) -> None:
        _begin(connection, "BEGIN IMMEDIATE")

    def _remedy(self, error: BaseException) -> str:
        if self._file and _code(error) == sqlite3.SQLITE_CANTOPEN:
            return _why_not_opened(self._file)
        return _REMEDIES.get(_code(error), "Check the file and try again.")


def _configure(driver: sqlite3.Connection, _: object) -> None:
    driver.executescript("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON")


def _begin(connection: Connection, statement: str) -> None:
    connection.begin()
    driver = _driver(connection)
    if driver.in_transaction:  # The application's engine began one, which holds no lock.
        driver.execute("ROLLBACK")
    driver.execute(statement)


def _driver(connection: Connection) -> sqlite3.Connection:
    return cast(sqlite3.Connection, connection.connection.dbapi_connection)


def _code(error: BaseException) -> int:
    """The primary result code, without the extended code's detail."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _is_uri(url: URL) -> bool:
    return "uri" in url.query and (url.database or "").startswith("file:")


def _file_of(url: URL) -> Path | None:
    """None for a database in memory."""
    path = url.database or ""
    if _is_uri(url):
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
