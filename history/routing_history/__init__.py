"""The record: messages, sessions and the stores that keep them. It knows no providers.

What is exported here is for people who write a store of their own.
"""

from routing_history.provider import ExtendedHistoryProvider
from routing_history.record import LogEntry, SessionRecord
from routing_history.sessions import (
    Commit,
    ListPosition,
    RouteChange,
    SessionFilter,
    SessionHead,
    Snapshot,
    Version,
)
from routing_history.usage import Spending, UsageRecord

__all__ = [
    "Commit",
    "ExtendedHistoryProvider",
    "ListPosition",
    "LogEntry",
    "RouteChange",
    "SessionFilter",
    "SessionHead",
    "SessionRecord",
    "Snapshot",
    "Spending",
    "UsageRecord",
    "Version",
]
