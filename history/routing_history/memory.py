"""A store that lasts as long as the process."""

import heapq
import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from routing_history.errors import SessionExistsError
from routing_history.messages import Message
from routing_history.record import LogEntry, SessionRecord
from routing_history.sessions import Commit, SessionHead, Snapshot
from routing_history.usage import Usage, UsageRecord, UsageTotal


@dataclass(slots=True)
class _Session:
    head: SessionHead
    messages: tuple[Message, ...] = ()
    log: list[LogEntry] = field(default_factory=list)
    usage: list[UsageRecord] = field(default_factory=list)

    def apply(self, commit: Commit) -> None:
        head = self.head.after(commit)
        added = [LogEntry(message=each, created_at=head.updated_at) for each in commit.messages]
        self._retract(commit.retract, head.updated_at)
        self.messages += tuple(commit.messages)
        self.log += added
        self.usage += commit.usage
        self.head = head

    def _retract(self, count: int, now: datetime) -> None:
        live = (i for i in reversed(range(len(self.log))) if self.log[i].retracted_at is None)
        for _, index in zip(range(count), live, strict=False):
            self.log[index] = self.log[index].model_copy(update={"retracted_at": now})
        self.messages = self.messages[: max(len(self.messages) - count, 0)]


class InMemoryHistoryProvider:
    """Keeps sessions in this process until they are deleted. Nothing survives a restart."""

    def __init__(self) -> None:
        self._sessions: dict[str, _Session] = {}
        self._lock = threading.Lock()

    async def load(self, session_id: str) -> Snapshot:
        with self._lock:
            session = self._sessions.get(session_id)
            return Snapshot(session.head, session.messages) if session else Snapshot()

    async def load_head(self, session_id: str) -> SessionHead | None:
        return (await self.load(session_id)).head

    async def commit(self, commit: Commit) -> SessionHead:
        session_id = commit.session_id
        with self._lock:
            session = self._sessions.get(session_id) or _Session(SessionHead.new(session_id))
            session.apply(commit)
            self._sessions[session_id] = session
            return session.head

    async def list_heads(self, *, after: str | None, limit: int) -> Sequence[SessionHead]:
        with self._lock:
            ids = (each for each in self._sessions if after is None or each > after)
            return [self._sessions[each].head for each in heapq.nsmallest(limit, ids)]

    async def read_record(self, session_id: str) -> SessionRecord | None:
        with self._lock:
            session = self._sessions.get(session_id)
            return SessionRecord.of(session.head, session.log, session.usage) if session else None

    async def write_record(self, record: SessionRecord) -> SessionHead:
        session = _Session(record.new_head(), record.messages, [*record.log], [*record.usage])
        with self._lock:
            if self._sessions.setdefault(record.id, session) is not session:
                raise SessionExistsError(record.id)
            return session.head

    async def delete(self, session_id: str) -> bool:
        with self._lock:
            return self._sessions.pop(session_id, None) is not None

    async def total_usage(self, session_id: str | None) -> Sequence[UsageTotal]:
        calls: defaultdict[tuple[str | None, str], list[Usage]] = defaultdict(list)
        with self._lock:
            ids = self._sessions.keys() & {session_id} if session_id else self._sessions.keys()
            for each in ids:
                for call in self._sessions[each].usage:
                    calls[call.route, call.model].append(call.usage)
        totals = [
            UsageTotal(route=route, model=model, calls=len(usages), usage=sum(usages, Usage()))
            for (route, model), usages in calls.items()
        ]
        return sorted(totals, key=lambda total: (total.route or "", total.model))

    async def aclose(self) -> None:
        """Nothing is open, and the sessions stay."""
