"""Sessions, their messages and their usage."""

import sqlalchemy as sa
from alembic.operations import Operations

revision = "0001"
down_revision = None


def upgrade(op: Operations) -> None:
    key = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    by_code_point = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    moment = sa.DateTime(timezone=True).with_variant(sa.BigInteger(), "sqlite")
    op.create_table(
        "routing_client_sessions",
        sa.Column("key", key, primary_key=True),
        sa.Column("id", by_code_point, nullable=False, unique=True),
        sa.Column("incarnation", sa.Text, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("route", sa.Text),
        sa.Column("route_set_by", sa.Text),
        sa.Column("notes", sa.Text, nullable=False),
        sa.Column("message_count", sa.Integer, nullable=False),
        sa.Column("log_length", sa.Integer, nullable=False),
        sa.Column("appended_at", moment),
        sa.Column("created_at", moment, nullable=False),
        sa.Column("updated_at", moment, nullable=False),
    )
    session = "routing_client_sessions.key"
    op.create_table(
        "routing_client_messages",
        sa.Column("session_key", key, sa.ForeignKey(session), primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("created_at", moment, nullable=False),
        sa.Column("retracted_at", moment),
        sa.Column("body", sa.Text, nullable=False),
    )
    op.create_table(
        "routing_client_usage",
        sa.Column("key", key, primary_key=True),
        sa.Column("session_key", key, sa.ForeignKey(session), nullable=False, index=True),
        sa.Column("route", sa.Text),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("task", sa.Text, nullable=False),
        sa.Column("input_tokens", sa.BigInteger, nullable=False),
        sa.Column("output_tokens", sa.BigInteger, nullable=False),
        sa.Column("cached_tokens", sa.BigInteger, nullable=False),
        sa.Column("cache_write_tokens", sa.BigInteger, nullable=False),
        sa.Column("reasoning_tokens", sa.BigInteger, nullable=False),
        sa.Column("cost", sa.Double),
        sa.Column("created_at", moment, nullable=False),
    )
