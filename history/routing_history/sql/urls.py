"""From what the user gave to a database. No error repeats a URL, which may hold a password."""

from sqlalchemy import URL, Engine, make_url
from sqlalchemy.exc import ArgumentError

from routing_history.errors import ConfigurationError, RoutingClientError
from routing_history.sql.database import Database
from routing_history.sql.postgres import PostgresDatabase
from routing_history.sql.sqlite import SqliteDatabase
from routing_history.sql.sqlite_file import open_sqlite

_EXAMPLES = "such as sqlite:///chats.db or postgresql://user:password@host/database"
_DIALECTS: dict[str, type[SqliteDatabase | PostgresDatabase]] = {
    "sqlite": SqliteDatabase,
    "postgresql": PostgresDatabase,
    "postgres": PostgresDatabase,
}


def open_database(target: object, timeout: float) -> Database:
    """Check a URL or an engine. Nothing connects yet."""
    if isinstance(target, Engine):
        kind = _kind_of(target.dialect.name, "async" if target.dialect.is_async else target.driver)
        return kind(target, owned=False, timeout=timeout)
    if not isinstance(target, str | URL):
        raise ConfigurationError(
            f"A history database cannot be of type {type(target).__name__}. Give a blocking "
            f"SQLAlchemy Engine or a URL, {_EXAMPLES}."
        )
    try:
        url = make_url(target.strip() if isinstance(target, str) else target)
        dialect, _, driver = url.drivername.lower().partition("+")
        kind = _kind_of(dialect, driver)
        if kind is PostgresDatabase and "@" in f"{url.host}{url.database}":
            raise ConfigurationError("The history URL has a stray @. In a password, write %40.")
        return (open_sqlite if kind is SqliteDatabase else PostgresDatabase.from_url)(url, timeout)
    except RoutingClientError:
        raise
    except (ArgumentError, ValueError):
        raise ConfigurationError(f"The history URL is malformed. Give one {_EXAMPLES}.") from None


def _kind_of(dialect: str, driver: str) -> type[SqliteDatabase | PostgresDatabase]:
    if dialect not in _DIALECTS:
        raise ConfigurationError(
            f"History cannot be stored in {dialect}: only SQLite and PostgreSQL are supported. "
            "Use one of them, or write a ChatHistoryProvider."
        )
    kind = _DIALECTS[dialect]
    if driver and driver not in kind.drivers:
        raise ConfigurationError(
            f"The {driver} driver is not supported: history uses a blocking driver "
            f"on threads of its own. Give a URL that starts with {dialect}://."
        )
    return kind
