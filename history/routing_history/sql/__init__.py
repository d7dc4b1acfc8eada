"""Sessions in SQLite or PostgreSQL."""

from routing_history.sql.provider import SqlHistoryProvider

__all__ = ["SqlHistoryProvider"]
