"""The record: messages, sessions and the stores that keep them. It knows no providers.

What is exported here is for people who write a store of their own.
"""

from routing_history.record import LogEntry, SessionRecord
from routing_history.sessions import Commit, RouteChange, SessionHead, Snapshot, Version
from routing_history.usage import UsageRecord

__all__ = [
    "Commit",
    "LogEntry",
    "RouteChange",
    "SessionHead",
    "SessionRecord",
    "Snapshot",
    "UsageRecord",
    "Version",
]
