"""The tables as they are today. A change to them needs a migration.

The search index and the leases differ by database, and their own modules describe them.
"""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
)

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
    Column("title", Text),
    Column("metadata", Text),
    # Set in a row that is no session, and only holds the usage of the session with this id.
    Column("usage_of", Text),
    # The `log_length` and `message_count` that the search index has seen, or below 0.
    Column("indexed_length", Integer, nullable=False, server_default="-1"),
    Column("indexed_count", Integer, nullable=False, server_default="-1"),
)
is_session = sessions.c.usage_of.is_(None)
awaits_indexing = (sessions.c.indexed_length != sessions.c.log_length) | (
    sessions.c.indexed_count != sessions.c.message_count
)
for _name, _columns, _condition in [
    ("recent", [sessions.c.updated_at, sessions.c.id], is_session),
    ("usage_of", [sessions.c.usage_of], ~is_session),
    ("unindexed", [sessions.c.key], awaits_indexing),
]:
    Index(
        f"ix_routing_client_sessions_{_name}",
        *_columns,
        sqlite_where=_condition,
        postgresql_where=_condition,
    )

# Each pair of a session's metadata, by its digest.
owners = Table(
    "routing_client_owners",
    metadata,
    Column("owner", Text, primary_key=True),
    Column(
        "session_key",
        _Key,
        ForeignKey(sessions.c.key, ondelete="CASCADE"),
        primary_key=True,
        index=True,
    ),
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
    Column("turn_id", Text),
)

turns = Table(
    "routing_client_turns",
    metadata,
    Column("key", _Key, primary_key=True),
    Column("session_key", _Key, ForeignKey(sessions.c.key), nullable=False),
    Column("id", Text, nullable=False),
    Column("holder", Text, nullable=False),
    Column("status", Text, nullable=False),
    # These repeat what reports and rollouts sum up. Only `regenerated` is not in `body`.
    Column("started_at", TIMESTAMP, nullable=False),
    Column("regenerated", Boolean, nullable=False),
    Column("route", Text),
    Column("is_dispatch", Boolean, nullable=False),
    Column("is_answered", Boolean, nullable=False),
    Column("has_failed", Boolean, nullable=False),
    Column("setbacks", Text),
    Column("cost", Double),
    Column("seconds", Double),
    Column("first_token_seconds", Double),
    Column("trial", Text),
    Column("is_candidate", Boolean),
    Column("side_failed", Boolean),
    # The record's other fields, as JSON.
    Column("body", Text, nullable=False),
    Index("ix_routing_client_turns_id", "session_key", "id", unique=True),
)
Index(
    "ix_routing_client_turns_trial",
    turns.c.trial,
    turns.c.session_key,
    sqlite_where=turns.c.trial.is_not(None),
    postgresql_where=turns.c.trial.is_not(None),
)

scores = Table(
    "routing_client_scores",
    metadata,
    Column("session_key", _Key, ForeignKey(sessions.c.key), primary_key=True),
    Column("turn_id", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("value", Double, nullable=False),
)

rollbacks = Table("routing_client_rollbacks", metadata, Column("trial", Text, primary_key=True))

# What the detached turns that are running have said so far.
updates = Table(
    "routing_client_updates",
    metadata,
    Column("feed", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("session_key", _Key, ForeignKey(sessions.c.key), nullable=False, index=True),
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
    Column("estimated", Boolean),
    Column("turn_id", Text),
)

# Counters for budgets. They outlive the sessions, so the spender is only a digest.
spending = Table(
    "routing_client_spending",
    metadata,
    Column("spender", Text, primary_key=True),
    Column("day", Integer, primary_key=True),
    Column("shard", Integer, primary_key=True),
    Column("usd", Double, nullable=False),
    Column("tokens", BigInteger, nullable=False),
)

# The key, the session and the owner are digests.
values = Table(
    "routing_client_values",
    metadata,
    Column("key", Text, primary_key=True),
    Column("session", Text, index=True),
    Column("owner", Text, index=True),
    Column("expires_at", Double, nullable=False, index=True),
    Column("body", Text, nullable=False),
    Column("stored_at", Double, nullable=False, server_default="0"),
)
has_no_session = values.c.session.is_(None)
Index(
    "ix_routing_client_values_sessionless",
    values.c.stored_at,
    sqlite_where=has_no_session,
    postgresql_where=has_no_session,
)
