"""A store such as a user would write from the docs. It knows nothing of turns."""

import threading
from datetime import UTC, datetime

from routing_client import InMemoryHistoryProvider, SessionExistsError
from routing_history import ExtendedHistoryProvider, LogEntry, SessionHead, SessionRecord, Snapshot


class PlainStore:
    def __init__(self):
        self.sessions, self.lock = {}, threading.Lock()

    async def load(self, session_id):
        head, log, _ = self.sessions.get(session_id, (None, [], []))
        return Snapshot(head, tuple(entry.message for entry in log if not entry.retracted_at))

    async def load_head(self, session_id):
        return (await self.load(session_id)).head

    async def commit(self, commit):
        with self.lock:
            new = SessionHead.new(commit.session_id), [], []
            head, log, usage = self.sessions.get(commit.session_id, new)
            head, log, now = head.after(commit), list(log), datetime.now(UTC)
            live = [index for index, entry in enumerate(log) if not entry.retracted_at]
            for index in live[len(live) - commit.retract :]:
                log[index] = log[index].model_copy(update={"retracted_at": now})
            log += [LogEntry(message=message, created_at=now) for message in commit.messages]
            self.sessions[head.id] = head, log, [*usage, *commit.usage]
            return head

    async def list_heads(self, *, after, limit):
        ids = sorted(each for each in self.sessions if after is None or each > after)
        return [self.sessions[each][0] for each in ids[:limit]]

    async def read_record(self, session_id):
        return SessionRecord.of(*self.sessions[session_id]) if session_id in self.sessions else None

    async def write_record(self, record):
        if record.id in self.sessions:
            raise SessionExistsError(record.id)
        self.sessions[record.id] = record.new_head(), list(record.log), list(record.usage)
        return self.sessions[record.id][0]

    async def delete(self, session_id):
        return self.sessions.pop(session_id, None) is not None

    async def total_usage(self, session_id):
        return []

    async def aclose(self):
        pass


class ExtendedStore:
    """It has the documented methods alone, and does not know that a budget can be shared."""

    def __init__(self):
        self.inner = InMemoryHistoryProvider()

    def __getattr__(self, name):
        if not hasattr(ExtendedHistoryProvider, name):
            raise AttributeError(name)
        return getattr(self.inner, name)
