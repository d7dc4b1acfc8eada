"""PostgreSQL: writers wait only for others on the same session."""

import math
import zlib
from collections.abc import Sequence
from typing import Any, Self

from sqlalchemy import URL, Connection, Engine, QueuePool, create_engine, event, text

from routing_history.errors import HistoryError
from routing_history.extras import requires_extra
from routing_history.sql.database import FULL, LOCKED, READ_ONLY, Database

_CONNECTIONS = 10
# Unlike a row lock, this covers a session that does not exist yet. The first key, "rout" in
# ASCII, keeps our locks apart from the application's.
_LOCK = text("SELECT pg_advisory_xact_lock(1919907188, CAST(:key AS integer))")
_REMEDIES = {
    "55P03": LOCKED,
    "53100": FULL,
    "25006": READ_ONLY,
    "42501": "Grant this user the right to create and use the routing_client_ tables.",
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
        self.threads = pool_size or _CONNECTIONS

    @classmethod
    def from_url(cls, url: URL, timeout: float) -> Self:
        milliseconds = math.ceil(timeout * 1000)
        defaults = {
            "client_encoding": "utf8",
            "connect_timeout": str(math.ceil(timeout)),
            # These two notice a server that vanished without closing its connections.
            "keepalives_idle": str(math.ceil(timeout)),
            "tcp_user_timeout": str(milliseconds),
        }
        with requires_extra("postgres"):
            engine = create_engine(
                url.set(drivername="postgresql+psycopg", query={**defaults, **url.query}),
                isolation_level="AUTOCOMMIT",  # A lone read then takes one round trip, not three.
                pool_size=_CONNECTIONS,
                pool_pre_ping=True,
                hide_parameters=True,
            )

        @event.listens_for(engine, "connect")
        def limit_waits(driver: Any, _: object) -> None:
            driver.cursor().execute(f"SET lock_timeout = {milliseconds}")
            driver.commit()

        return cls(engine, owned=True, timeout=timeout)

    def _set_up(self, connection: Connection) -> None:
        encoding = connection.scalar(text("SHOW server_encoding"))
        if encoding not in ("UTF8", "SQL_ASCII"):
            raise HistoryError(
                f"The database {self.name} is encoded in {encoding}, which cannot hold all text. "
                "Use one created with ENCODING 'UTF8'."
            )

    def _begin_read(self, connection: Connection) -> None:
        connection.execution_options(isolation_level="REPEATABLE READ")

    def _begin_write(self, connection: Connection, locks: Sequence[str]) -> None:
        # A stricter level would read from before the wait for the lock.
        connection.execution_options(isolation_level="READ COMMITTED")
        for key in sorted(zlib.crc32(lock.encode()) >> 1 for lock in locks):
            connection.execute(_LOCK, {"key": key})

    def _remedy(self, error: BaseException) -> str:
        return _REMEDIES.get(
            getattr(getattr(error, "diag", None), "sqlstate", ""),
            "Check that the server is running and the URL is right, and try again.",
        )
