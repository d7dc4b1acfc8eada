"""Connections and transactions, with failures turned into errors of ours."""

from abc import ABC, abstractmethod
from collections import namedtuple
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal

from pydantic import ValidationError
from sqlalchemy import Connection, Delete, Dialect, Engine, Insert, Select, TextClause, Update
from sqlalchemy.exc import SQLAlchemyError

from routing_history import forks
from routing_history.errors import HistoryError, InvalidInputError
from routing_history.sql import migrations

Statement = Select[*tuple[Any, ...]] | Insert | Update | Delete | TextClause
Values = Mapping[str, Any]
WriteMode = Literal["synced", "unsynced", "in_place"]
"""An unsynced write survives its process, but perhaps not a power cut. One in place is unsynced
too, and is made on an event loop, which a database allows if its reads never wait."""

LOCKED = "Another connection has held a lock for too long. End its transaction and try again."
FULL = "Free some disk space and try again."
READ_ONLY = "It is read-only. Give this process write access and try again."
DAMAGED = "Restore it from a backup."
_SCHEMA_LOCK = ""  # No session has this id.


class WouldWait(Exception):
    """A write in place was not begun, because it would have waited for a lock or for the disk."""


class _PreparedStatement:
    """A statement that SQLAlchemy writes, and whose values it converts, run by the driver itself.

    A warm turn's load and commit on SQLite took 0.74 ms of CPU this way, and 1.05 ms through
    `Connection.execute` with its cache of compiled statements.
    """

    def __init__(self, statement: Statement, names: Sequence[str], dialect: Dialect) -> None:
        compiled: Any = statement.compile(dialect=dialect, column_keys=names)
        columns = dict(statement.selected_columns) if isinstance(statement, Select) else {}
        self._sql = str(compiled)
        self._positions: list[str] | None = compiled.positiontup
        self._writers = [
            (name, write)
            for name in names
            if (write := compiled.binds[name].type.dialect_impl(dialect).bind_processor(dialect))
        ]
        self._readers = [
            (index, read)
            for index, column in enumerate(columns.values())
            if (read := column.type.dialect_impl(dialect).result_processor(dialect, None))
        ]
        self._row: Any = columns and namedtuple("Row", list(columns))

    def run(self, driver: Any, each: Sequence[Values]) -> list[Any]:
        """Run once for each set of values. A query takes one set, and gives its rows."""
        inputs = list(map(self._inputs, each))
        if len(inputs) > 2:
            driver.cursor().executemany(self._sql, inputs)
            return []
        for values in inputs:
            cursor = driver.execute(self._sql, values)
        return list(map(self._output, cursor.fetchall())) if self._row else []

    def _inputs(self, values: Values) -> Any:
        values = dict(values)
        for name, write in self._writers:
            values[name] = write(values[name])
        return values if self._positions is None else [values[name] for name in self._positions]

    def _output(self, row: Sequence[Any]) -> Any:
        cells = list(row)
        for index, read in self._readers:
            cells[index] = read(cells[index])
        return self._row._make(cells)


class Database(ABC):
    """What the store needs from a database. A subclass says how its dialect provides it."""

    drivers: tuple[str, ...]
    name: str
    """For messages, so it holds no password."""
    location: Hashable
    threads: int
    has_writer_thread = False
    """Writes queue on one more thread, which is fairer and faster than polling for a lock."""
    reads_never_wait = False
    """A connection is open, in this process, and no writer can hold up its reads."""
    lives_in_connection = False
    """Closing the connection would erase the data."""
    has_local_leases = False
    """A statement on the leases needs no network, and is quick enough for an event loop."""

    def __init__(self, engine: Engine, *, owned: bool, timeout: float) -> None:
        self.timeout = timeout
        self.dialect = engine.dialect.name
        self.is_prepared = False
        self._engine = engine
        self._owned = owned
        self._statements: dict[tuple[object, ...], _PreparedStatement] = {}
        self._calls: list[None] = []
        """One item for each call that is using a connection."""
        forks.before_fork(self._prepare_for_fork)

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """A connection for one statement, to a database whose tables are up to date."""
        with forks.gate:
            self._calls.append(None)
        try:
            try:
                if not self.is_prepared:
                    self._prepare()
                with self._check_out() as connection:
                    yield connection
            finally:
                self._calls.pop()
        # The causes are dropped because they quote rows and parameters, which are users' text.
        except (SQLAlchemyError, self._engine.dialect.loaded_dbapi.Error) as error:
            raise self._failure(getattr(error, "orig", None) or error) from None
        except ValidationError:
            raise HistoryError(f"The database {self.name} holds a damaged row. {DAMAGED}") from None
        except (OverflowError, UnicodeEncodeError):
            raise InvalidInputError(
                "A name is not valid Unicode, or a number is too large to store. Correct it."
            ) from None

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A transaction in which every statement sees the same moment."""
        with self.connect() as connection:
            self._begin_read(connection)
            yield connection

    @contextmanager
    def writing(self, *session_ids: str, mode: WriteMode = "synced") -> Iterator[Connection]:
        """A transaction during which nobody else can write to these sessions."""
        with self.connect() as connection:
            self._begin_write(connection, session_ids, mode)
            yield connection
            connection.commit()

    @contextmanager
    def patiently(self, connection: Connection) -> Iterator[None]:
        """For statements that take longer as the history grows. Only a server's have a limit."""
        yield

    def run(self, connection: Connection, statement: Statement, *each: Values) -> Sequence[Any]:
        """Run a frequent statement, once for each set of values."""
        if not self._owned:  # The application's engine may have listeners and logging.
            result = connection.execute(statement, each)
            return result.all() if result.returns_rows else ()
        return self._prepared(statement, each[0]).run(driver_of(connection), each)

    def prepare(self) -> None:
        """Connect, and bring the tables up to date."""
        with self.connect():
            pass

    def disconnect(self) -> None:
        """Close the connections, unless a call is using one. The next call checks all afresh."""
        with forks.gate:
            self.is_prepared = self.reads_never_wait = False
            # A pool that is replaced while in use loses count of the connections that are out.
            if not self._calls:
                self._close_connections()

    def drop_inherited_connections(self) -> None:
        """Call this in a forked child, which must not use its parent's connections."""
        self._calls = []
        if not self.lives_in_connection:
            self._engine.dispose(close=False)

    @abstractmethod
    def clear_deleted(self) -> None:
        """Remove the copies of deleted rows from the database's files, as far as a client can."""

    @abstractmethod
    def run_on_leases(self, statement: str, values: Values) -> tuple[int, Any]:
        """Run one statement by itself, and give the count of changed rows and the first row.

        `{now}` in it stands for the seconds on the database's clock.
        """

    def _prepared(self, statement: Statement, values: Values) -> _PreparedStatement:
        if (prepared := self._statements.get(key := (statement, *values))) is None:
            prepared = _PreparedStatement(statement, list(values), self._engine.dialect)
            self._statements[key] = prepared
        return prepared

    def _prepare_for_fork(self) -> None:
        forks.wait_until(lambda: not self._calls, forks.MAX_WAIT)

    def _close_connections(self) -> None:
        if self._owned and not self.lives_in_connection:
            self._engine.dispose()

    def _check_out(self) -> Any:
        """A context manager for a connection from the pool."""
        return self._engine.connect()

    def _prepare(self) -> None:
        with self._check_out() as connection:
            is_current = migrations.is_current(connection, self.name)
            connection.rollback()
            self._set_up(connection)
        if not is_current:
            with self._check_out() as connection:
                self._begin_write(connection, [_SCHEMA_LOCK], "synced")
                if not migrations.is_current(connection, self.name):
                    migrations.upgrade(connection)
                connection.commit()
        self.is_prepared = True

    def _failure(self, error: BaseException) -> HistoryError:
        # A connection that was opened read-only stays so after the database has recovered.
        self.disconnect()
        # Later lines, and what follows "with text", quote the row.
        cause = str(error).partition("\n")[0].partition(" with text ")[0].rstrip(".")
        return HistoryError(f"The database {self.name} failed: {cause}. {self._remedy(error)}")

    @abstractmethod
    def _set_up(self, connection: Connection) -> None:
        """Check and adjust a database that is known not to come from a newer release."""

    @abstractmethod
    def _begin_read(self, connection: Connection) -> None: ...

    @abstractmethod
    def _begin_write(
        self, connection: Connection, locks: Sequence[str], mode: WriteMode
    ) -> None: ...

    @abstractmethod
    def _remedy(self, error: BaseException) -> str: ...


def driver_of(connection: Connection) -> Any:
    """The connection of sqlite3 or psycopg beneath SQLAlchemy's."""
    return connection.connection.dbapi_connection
