"""Titles, metadata, search, budgets' counters, values with an expiry, and leases.

A process of release 0.1 may still be running, so nothing here gets in the way of its statements.
"""

import hashlib
import json

import sqlalchemy as sa
from alembic.operations import Operations

revision = "0002"
down_revision = "0001"

_SESSIONS = "routing_client_sessions"


def upgrade(op: Operations) -> None:
    is_sqlite = op.get_bind().dialect.name == "sqlite"
    key = sa.Integer() if is_sqlite else sa.BigInteger()
    for name in ("title", "metadata", "usage_of"):
        op.add_column(_SESSIONS, sa.Column(name, sa.Text))
    for name in ("indexed_length", "indexed_count"):
        op.add_column(_SESSIONS, sa.Column(name, sa.Integer, nullable=False, server_default="-1"))
    op.add_column("routing_client_usage", sa.Column("estimated", sa.Boolean))
    for name, columns, condition in [
        ("recent", "updated_at, id", "usage_of IS NULL"),
        ("usage_of", "usage_of", "usage_of IS NOT NULL"),
        ("unindexed", '"key"', "indexed_length != log_length OR indexed_count != message_count"),
    ]:
        op.execute(
            f"CREATE INDEX ix_{_SESSIONS}_{name} ON {_SESSIONS} ({columns}) WHERE {condition}"
        )
    session = sa.ForeignKey(f"{_SESSIONS}.key", ondelete="CASCADE")
    op.create_table(
        "routing_client_owners",
        sa.Column("owner", sa.Text, primary_key=True),
        sa.Column("session_key", key, session, primary_key=True, index=True),
        sqlite_with_rowid=False,
    )
    spending = op.create_table(
        "routing_client_spending",
        sa.Column("spender", sa.Text, primary_key=True),
        sa.Column("day", sa.Integer, primary_key=True),
        sa.Column("shard", sa.Integer, primary_key=True),
        sa.Column("usd", sa.Double, nullable=False),
        sa.Column("tokens", sa.BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "routing_client_values",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("session", sa.Text, index=True),
        sa.Column("owner", sa.Text, index=True),
        sa.Column("expires_at", sa.Double, nullable=False, index=True),
        sa.Column("body", sa.Text, nullable=False),
    )
    for statement in _SQLITE if is_sqlite else _POSTGRES:
        op.execute(statement)
    _count_past_spending(op.get_bind(), spending, is_sqlite)


_SQLITE = [
    "CREATE VIRTUAL TABLE routing_client_words"
    " USING fts5(words, tokenize = 'ascii', detail = none, columnsize = 0)",
    # SQLite enforces no foreign keys by default, and gives a deleted session's key to the next.
    f"CREATE TRIGGER routing_client_forget_owners AFTER DELETE ON {_SESSIONS}"
    ' BEGIN DELETE FROM routing_client_owners WHERE session_key = old."key"; END',
]
_POSTGRES = [
    "CREATE TABLE routing_client_words ("
    f" session_key bigint NOT NULL REFERENCES {_SESSIONS} ON DELETE CASCADE,"
    " position integer NOT NULL, words tsvector NOT NULL, PRIMARY KEY (session_key, position))",
    "CREATE INDEX ix_routing_client_words ON routing_client_words USING gin (words)"
    " WITH (fastupdate = off)",
    # Unlogged, so that taking a lease waits for no disk. A crash of the server empties it.
    "CREATE UNLOGGED TABLE routing_client_leases ("
    " session text PRIMARY KEY, holder text NOT NULL, waiter text,"
    " expires_at double precision NOT NULL)",
]


def _count_past_spending(connection: sa.Connection, spending: sa.Table, is_sqlite: bool) -> None:
    days_since_1970 = (
        "u.created_at / 86400000000"
        if is_sqlite
        else "floor(extract(epoch FROM u.created_at) / 86400)"
    )
    totals = connection.exec_driver_sql(
        f"SELECT s.id, {days_since_1970}, sum(u.cost), sum(u.input_tokens + u.output_tokens)"
        f' FROM routing_client_usage u JOIN {_SESSIONS} s ON s."key" = u.session_key GROUP BY 1, 2'
    )
    for batch in totals.partitions(10_000):
        counters = [
            {
                "spender": hashlib.blake2b(json.dumps(id).encode(), digest_size=12).hexdigest(),
                "day": int(day),
                "shard": 0,
                "usd": usd or 0.0,
                "tokens": int(tokens),
            }
            for id, day, usd, tokens in batch
        ]
        connection.execute(spending.insert(), counters)
