"""The tables as they are today. A change to them needs a migration."""

from sqlalchemy import BigInteger, Column, Double, ForeignKey, Integer, MetaData, Table, Text

from routing_history.sql.rows import TIMESTAMP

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
    Column("appended_at", TIMESTAMP),
    Column("created_at", TIMESTAMP, nullable=False),
    Column("updated_at", TIMESTAMP, nullable=False),
)

messages = Table(
    "routing_client_messages",
    metadata,
    Column("session_key", _Key, ForeignKey(sessions.c.key), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("created_at", TIMESTAMP, nullable=False),
    Column("retracted_at", TIMESTAMP),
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
    Column("created_at", TIMESTAMP, nullable=False),
)
