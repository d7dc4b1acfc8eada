"""Connections and transactions, with failures turned into errors of ours."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError
from sqlalchemy import Connection, Delete, Engine, Insert, Select, TextClause, Update
from sqlalchemy.exc import SQLAlchemyError

from routing_history.errors import HistoryError, InvalidInputError
from routing_history.sql import migrations

Statement = Select[*tuple[Any, ...]] | Insert | Update | Delete | TextClause
Values = Mapping[str, Any]

LOCKED = "Another connection has held a lock for too long. End its transaction and try again."
FULL = "Free some disk space and try again."
READ_ONLY = "It is read-only. Give this process write access and try again."
DAMAGED = "Restore it from a backup."
_SCHEMA_LOCK = ""  # No session has this id.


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

    def __init__(self, engine: Engine, *, owned: bool, timeout: float) -> None:
        self.timeout = timeout
        self.dialect = engine.dialect.name
        self._engine = engine
        self._owned = owned
        self._prepared = False

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """A connection for one statement, to a database whose tables are up to date."""
        try:
            if not self._prepared:
                self._prepare()
            with self._engine.connect() as connection:
                yield connection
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
    def writing(self, *session_ids: str) -> Iterator[Connection]:
        """A transaction during which nobody else can write to these sessions."""
        with self.connect() as connection:
            self._begin_write(connection, session_ids)
            yield connection
            connection.commit()

    def run(self, connection: Connection, statement: Statement, *each: Values) -> Sequence[Any]:
        """Run one of the statements that every turn needs, once for each set of values."""
        result = connection.execute(statement, each)
        return result.all() if result.returns_rows else ()

    def disconnect(self) -> None:
        """Close idle connections. Whatever is there on the next call is checked afresh."""
        self._prepared = self.reads_never_wait = False
        if self._owned and not self.lives_in_connection:
            self._engine.dispose()

    def drop_inherited_connections(self) -> None:
        if self._owned:
            self._engine.dispose(close=False)

    def _prepare(self) -> None:
        with self._engine.connect() as connection:
            is_current = migrations.is_current(connection, self.name)
            connection.rollback()
            self._set_up(connection)
        if not is_current:
            with self._engine.connect() as connection:
                self._begin_write(connection, [_SCHEMA_LOCK])
                if not migrations.is_current(connection, self.name):
                    migrations.upgrade(connection)
                connection.commit()
        self._prepared = True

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
    def _begin_write(self, connection: Connection, locks: Sequence[str]) -> None: ...

    @abstractmethod
    def _remedy(self, error: BaseException) -> str: ...
