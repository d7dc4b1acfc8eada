"""Turns, the age of each value, and on SQLite a search index whose terms depend on secrets."""

import json
import time

import sqlalchemy as sa
from alembic.operations import Operations

revision = "0003"
down_revision = "0002"

_VALUES = "routing_client_values"
_MONTH = 30 * 86_400
# Release 0.2 kept the gateway's stored responses for two months, and its other values for one.
_IS_RESPONSE = r"""substr(body, 1, 11) = '"{\"body\"' || ':'"""


def upgrade(op: Operations) -> None:
    _add_turns(op)
    _date_values(op)
    if op.get_bind().dialect.name == "sqlite":
        for statement in _SQLITE:
            op.execute(statement)


_SQLITE = [
    "DROP TRIGGER routing_client_forget_owners",
    "DROP TABLE routing_client_words",
    "CREATE TABLE routing_client_words_keyed (block INTEGER, term INTEGER, session_key INTEGER,"
    " PRIMARY KEY (block, term, session_key)) WITHOUT ROWID",
    "CREATE TABLE routing_client_words_secrets (block INTEGER PRIMARY KEY, secret BLOB NOT NULL)",
    "UPDATE routing_client_sessions SET indexed_length = -1 WHERE usage_of IS NULL",
]


def _add_turns(op: Operations) -> None:
    is_sqlite = op.get_bind().dialect.name == "sqlite"
    key = sa.Integer() if is_sqlite else sa.BigInteger()
    moment = sa.BigInteger() if is_sqlite else sa.DateTime(timezone=True)
    for table in ("routing_client_messages", "routing_client_usage"):
        op.add_column(table, sa.Column("turn_id", sa.Text))
    op.create_table(
        "routing_client_turns",
        sa.Column("key", key, primary_key=True),
        sa.Column("session_key", key, sa.ForeignKey("routing_client_sessions.key"), nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("holder", sa.Text, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("started_at", moment, nullable=False),
        sa.Column("regenerated", sa.Boolean, nullable=False),
        sa.Column("route", sa.Text),
        sa.Column("is_dispatch", sa.Boolean, nullable=False),
        sa.Column("is_answered", sa.Boolean, nullable=False),
        sa.Column("has_failed", sa.Boolean, nullable=False),
        sa.Column("setbacks", sa.Text),
        sa.Column("cost", sa.Double),
        sa.Column("seconds", sa.Double),
        sa.Column("first_token_seconds", sa.Double),
        sa.Column("trial", sa.Text),
        sa.Column("is_candidate", sa.Boolean),
        sa.Column("side_failed", sa.Boolean),
        sa.Column("body", sa.Text, nullable=False),
        sa.Index("ix_routing_client_turns_id", "session_key", "id", unique=True),
    )
    op.execute(
        "CREATE INDEX ix_routing_client_turns_trial ON routing_client_turns (trial, session_key)"
        " WHERE trial IS NOT NULL"
    )
    op.create_table(
        "routing_client_scores",
        sa.Column(
            "session_key", key, sa.ForeignKey("routing_client_sessions.key"), primary_key=True
        ),
        sa.Column("turn_id", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("value", sa.Double, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table("routing_client_rollbacks", sa.Column("trial", sa.Text, primary_key=True))
    op.create_table(
        "routing_client_updates",
        sa.Column("feed", sa.Text, primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("session_key", key, sa.ForeignKey("routing_client_sessions.key"), nullable=False),
        sa.Column("body", sa.Text, nullable=False),
        sa.Index("ix_routing_client_updates_session_key", "session_key"),
    )


def _date_values(op: Operations) -> None:
    connection = op.get_bind()
    op.add_column(_VALUES, sa.Column("stored_at", sa.Double, nullable=False, server_default="0"))
    months = f"CASE WHEN {_IS_RESPONSE} THEN 2 ELSE 1 END"
    connection.exec_driver_sql(f"UPDATE {_VALUES} SET stored_at = expires_at - {_MONTH} * {months}")
    op.execute(
        f"CREATE INDEX ix_{_VALUES}_sessionless ON {_VALUES} (stored_at) WHERE session IS NULL"
    )

    # A response holds the start of later ones' conversations, so it stays for their month too.
    keys: dict[str, str] = {}
    needed_until: dict[str, float] = {}
    responses = sa.text(f'SELECT "key", stored_at, body FROM {_VALUES} WHERE {_IS_RESPONSE}')
    for key, stored_at, body in connection.execute(responses.execution_options(yield_per=100)):
        response = json.loads(json.loads(body))
        keys[response["body"]["id"]] = key
        for part in (*response["earlier"], response["body"]["id"]):
            needed_until[part] = max(needed_until.get(part, 0), stored_at + _MONTH)
    if expiries := [{"key": key, "at": needed_until[part]} for part, key in keys.items()]:
        shorten = sa.text(f'UPDATE {_VALUES} SET expires_at = :at WHERE "key" = :key')
        connection.execute(shorten, expiries)
    connection.execute(
        sa.text(f"DELETE FROM {_VALUES} WHERE expires_at <= :now"), {"now": time.time()}
    )
