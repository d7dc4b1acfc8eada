"""The tables as they are today. A change to them needs a migration."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import (
    BigInteger,
    Column,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    Integer,
    MetaData,
    Table,
    Text,
    TypeDecorator,
)

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


class _Microseconds(TypeDecorator[datetime]):
    """A time since 1970. SQLite has no type for times, and text takes three times the room."""

    impl = BigInteger
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> int | None:
        return None if value is None else (value.astimezone(UTC) - _EPOCH) // _MICROSECOND

    def process_result_value(self, value: int | None, dialect: Dialect) -> datetime | None:
        return None if value is None else _EPOCH + value * _MICROSECOND


class _UtcTime(TypeDecorator[datetime]):
    """PostgreSQL answers in the server's time zone."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)


_Moment = _UtcTime().with_variant(_Microseconds(), "sqlite")
_Key = BigInteger().with_variant(Integer(), "sqlite")  # SQLite numbers only an INTEGER key.
metadata = MetaData()

sessions = Table(
    "routing_client_sessions",
    metadata,
    Column("key", _Key, primary_key=True),
    Column(
        "id", Text().with_variant(Text(collation="C"), "postgresql"), nullable=False, unique=True
    ),
    Column("incarnation", Text, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("route", Text),
    Column("route_set_by", Text),
    Column("notes", Text, nullable=False),
    Column("message_count", Integer, nullable=False),
    Column("log_length", Integer, nullable=False),
    Column("appended_at", _Moment),
    Column("created_at", _Moment, nullable=False),
    Column("updated_at", _Moment, nullable=False),
)

messages = Table(
    "routing_client_messages",
    metadata,
    Column("session_key", _Key, ForeignKey(sessions.c.key), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("created_at", _Moment, nullable=False),
    Column("retracted_at", _Moment),
    # JSON as text, because PostgreSQL's jsonb refuses an escaped NUL and reorders keys.
    Column("body", Text, nullable=False),
)

usage = Table(
    "routing_client_usage",
    metadata,
    Column("key", _Key, primary_key=True),
    Column("session_key", _Key, ForeignKey(sessions.c.key), nullable=False, index=True),
    Column("route", Text),
    Column("model", Text, nullable=False),
    Column("task", Text, nullable=False),
    Column("input_tokens", BigInteger, nullable=False),
    Column("output_tokens", BigInteger, nullable=False),
    Column("cached_tokens", BigInteger, nullable=False),
    Column("cache_write_tokens", BigInteger, nullable=False),
    Column("reasoning_tokens", BigInteger, nullable=False),
    Column("cost", Double),
    Column("created_at", _Moment, nullable=False),
)
