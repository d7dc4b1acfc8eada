"""PostgreSQL: writers wait only for others on the same session.

A pooler in transaction mode gives each transaction another server connection. So nothing here
outlasts a transaction: no prepared statement, no setting and no lock.
"""

import math
import re
import socket
import time
import zlib
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, Self

from sqlalchemy import URL, Connection, Engine, QueuePool, create_engine, event, text
from sqlalchemy.exc import DisconnectionError, SQLAlchemyError

from routing_history.errors import HistoryError
from routing_history.extras import requires_extra
from routing_history.sql.database import (
    FULL,
    LOCKED,
    READ_ONLY,
    Database,
    Values,
    WriteMode,
    driver_of,
)

_CONNECTIONS = 10
_LOCK_SPACE = 1919907188
"""This is "rout" in ASCII. It keeps our advisory locks apart from the application's."""
_MAX_IDLE_IN_TRANSACTION = "15s"
"""After this, the server takes its locks from a process that froze in the middle of a commit."""
_PATIENCE = 60
"""A statement on all sessions may take this many times the `timeout`."""
_REMEDIES = {
    "55P03": LOCKED,
    "53100": FULL,
    "25006": READ_ONLY,
    "42501": "Grant this user the right to create and use the routing_client_ tables.",
    "42P05": "Behind a pooler, give your engine `connect_args={'prepare_threshold': None}`.",
}


class PostgresDatabase(Database):
    drivers = ("psycopg", "psycopg2")

    def __init__(self, engine: Engine, *, owned: bool, timeout: float) -> None:
        super().__init__(engine, owned=owned, timeout=timeout)
        url = engine.url
        host = url.query.get("host", url.host)
        port = url.query.get("port", str(url.port or 5432))
        database = url.query.get("dbname", url.database or url.username)
        # The query is left out because it can hold a password too.
        self.name = url.set(drivername="postgresql", query={}).render_as_string()
        self.location = ("127.0.0.1" if host == "localhost" else host, port, database)
        pool_size = engine.pool.size() if isinstance(engine.pool, QueuePool) else 0
        # One connection is left for the thread that renews leases.
        self.threads = max((pool_size or _CONNECTIONS) - 1, 1)

    @classmethod
    def from_url(cls, url: URL, timeout: float) -> Self:
        defaults = {
            "client_encoding": "utf8",
            "connect_timeout": str(math.ceil(timeout)),
            # These two notice a server that vanished without closing its connections.
            "keepalives_idle": str(math.ceil(timeout)),
            "tcp_user_timeout": str(math.ceil(timeout * 1000)),
        }
        with requires_extra("postgres"):
            engine = create_engine(
                url.set(drivername="postgresql+psycopg", query={**defaults, **url.query}),
                connect_args={"prepare_threshold": None},
                isolation_level="AUTOCOMMIT",  # A lone read then takes one round trip, not three.
                pool_size=_CONNECTIONS,
                max_overflow=0,
                pool_timeout=timeout,
                hide_parameters=True,
            )
        # It comes first, because SQLAlchemy's own listener already queries the server.
        event.listen(engine, "connect", lambda new, _: _limit_waits(new, timeout), insert=True)
        event.listen(engine, "checkout", _refuse_if_closed)
        return cls(engine, owned=True, timeout=timeout)

    def clear_deleted(self) -> None:
        """The server vacuums its tables and recycles its log by itself."""

    def run_on_leases(self, statement: str, values: Values) -> tuple[int, Any]:
        with self.connect() as connection:
            if self._owned:
                result = driver_of(connection).execute(_for_psycopg(statement), values)
            else:
                connection.execution_options(isolation_level="AUTOCOMMIT")
                result = connection.exec_driver_sql(_for_psycopg(statement), dict(values))
            return result.rowcount, result.fetchone() if statement.startswith("SELECT") else None

    @contextmanager
    def patiently(self, connection: Connection) -> Iterator[None]:
        if self._engine.driver != "psycopg":
            yield
            return
        # A server that is already frozen is still noticed within the ordinary limit.
        connection.exec_driver_sql("SELECT 1")
        driver = driver_of(connection)
        _limit_waits(driver, self.timeout, _PATIENCE)
        try:
            yield
        finally:
            _limit_waits(driver, self.timeout)

    @contextmanager
    def _check_out(self) -> Iterator[Connection]:
        with self._engine.connect() as connection:
            driver = driver_of(connection)
            is_borrowed = not self._owned and self._engine.driver == "psycopg"
            if is_borrowed:
                _limit_waits(driver, self.timeout)
            try:
                yield connection
                connection.rollback()
            except (SQLAlchemyError, self._engine.dialect.loaded_dbapi.Error):
                # After a failover, it may lead to a server that will stay read-only.
                connection.invalidate()
                raise
            finally:
                if is_borrowed:
                    del driver.wait

    def _set_up(self, connection: Connection) -> None:
        encoding = connection.scalar(text("SHOW server_encoding"))
        if encoding not in ("UTF8", "SQL_ASCII"):
            raise HistoryError(
                f"The database {self.name} is encoded in {encoding}, which cannot hold all text. "
                "Use one created with ENCODING 'UTF8'."
            )

    def _begin_read(self, connection: Connection) -> None:
        self._begin(connection, "REPEATABLE READ", [])

    def _begin_write(self, connection: Connection, locks: Sequence[str], mode: WriteMode) -> None:
        keys = sorted(zlib.crc32(lock.encode()) >> 1 for lock in locks)
        statements = [
            f"SET LOCAL lock_timeout = {math.ceil(self.timeout * 1000)}",
            f"SET LOCAL idle_in_transaction_session_timeout = '{_MAX_IDLE_IN_TRANSACTION}'",
            *([] if mode == "synced" else ["SET LOCAL synchronous_commit = off"]),
            # Unlike a row lock, this covers a session that does not exist yet.
            *(f"SELECT pg_advisory_xact_lock({_LOCK_SPACE}, {key})" for key in keys),
        ]
        # A stricter level would read from before the wait for the lock.
        self._begin(connection, "READ COMMITTED", statements)

    def _begin(self, connection: Connection, level: str, statements: list[str]) -> None:
        if self._owned:
            connection.begin()
            driver_of(connection).execute(";".join([f"BEGIN ISOLATION LEVEL {level}", *statements]))
        else:
            connection.execution_options(isolation_level=level)
            for statement in statements:
                connection.exec_driver_sql(statement)

    def _remedy(self, error: BaseException) -> str:
        return _REMEDIES.get(
            getattr(getattr(error, "diag", None), "sqlstate", ""),
            "Check that the server is running and the URL is right, and try again.",
        )


@cache
def _for_psycopg(statement: str) -> str:
    now = "date_part('epoch', clock_timestamp())"
    return re.sub(r":(\w+)", r"%(\1)s", statement).format(now=now)


def _refuse_if_closed(driver: Any, *_: object) -> None:
    """Have the pool replace a connection that the server has closed, without a round trip.

    A server sends an idle connection nothing, except an error and the end of the stream.
    """
    probe = socket.socket(fileno=driver.fileno())
    try:
        probe.setblocking(False)
        probe.recv(1, socket.MSG_PEEK)
    except BlockingIOError:
        return
    except OSError:
        pass
    finally:
        probe.detach()
    raise DisconnectionError


def _limit_waits(driver: Any, timeout: float, times: int = 1) -> None:
    """Make a psycopg connection give up on a server that says nothing.

    Neither libpq nor psycopg has a setting for this, and a frozen server enforces no timeout of
    its own. All of psycopg's I/O passes through `Connection.wait`, which is not documented.
    """
    driver.wait = partial(_wait, driver, timeout, times)


def _wait(driver: Any, timeout: float, times: int, steps: Any, *args: Any, **kwargs: Any) -> Any:
    return type(driver).wait(driver, _until_silent(driver, timeout, times, steps), *args, **kwargs)


def _until_silent(driver: Any, timeout: float, times: int, steps: Any) -> Generator[Any, Any, Any]:
    # A little longer than `lock_timeout`, whose error says more.
    limit = timeout * times + min(timeout / 2, 0.25)
    heard_at = time.monotonic()
    try:
        wanted = next(steps)
        while True:
            if ready := (yield wanted):
                heard_at = time.monotonic()
            elif time.monotonic() - heard_at > limit:
                driver.pgconn.finish()
                within = f"{times} times the" if times > 1 else "the"
                raise driver.OperationalError(
                    f"no answer within {within} `timeout` of {timeout:g} s"
                )
            wanted = steps.send(ready)
    except StopIteration as end:
        return end.value
