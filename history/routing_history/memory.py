"""A store that lasts as long as the process."""

import heapq
import json
import random
import threading
import time
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from itertools import islice
from typing import NamedTuple

from cachetools import TLRUCache
from pydantic import JsonValue

from routing_history import holders, totals
from routing_history.erasures import announce_erasure
from routing_history.errors import SessionExistsError
from routing_history.forks import fork_safe
from routing_history.limits import check_description, check_names, check_storable
from routing_history.messages import Message
from routing_history.provider import BeforeWaiting
from routing_history.record import LogEntry, SessionRecord
from routing_history.sessions import (
    Commit,
    ListPosition,
    Owner,
    RouteMove,
    SessionFilter,
    SessionHead,
    SessionOrder,
    Snapshot,
)
from routing_history.turns import TurnRecord
from routing_history.usage import Spending, Usage, UsageRecord, UsageTotal, in_order
from routing_history.words import said_words, search_words, text_words


@dataclass(slots=True)
class _Session:
    head: SessionHead
    messages: tuple[Message, ...] = ()
    log: list[LogEntry] = field(default_factory=list)
    usage: list[UsageRecord] = field(default_factory=list)
    turns: dict[str, TurnRecord] = field(default_factory=dict)
    feeds: dict[str, dict[int, str]] = field(default_factory=dict)
    words: set[str] | None = None

    def apply(self, commit: Commit) -> None:
        head = self.head.after(commit)
        added = [
            LogEntry(message=each, created_at=head.updated_at, turn_id=commit.turn_id)
            for each in commit.messages
        ]
        taken_from = self._retract(commit.retracted(len(self.messages)), head.updated_at)
        if turn := commit.turn:
            replaced = {"status": "replaced", "regenerated": turn.regenerates}
            for other in filter(None, map(self.turns.get, taken_from)):
                if other.status not in ("failed", "replaced"):
                    self.turns[other.id] = other.model_copy(update=replaced)
            if (stored := self.turns.get(turn.id)) is None:
                self.turns[turn.id] = turn.without_logged_input()
            elif commit.may_overwrite(stored):
                scores = {"scores": stored.scores}
                self.turns[turn.id] = turn.without_logged_input().model_copy(update=scores)
            if turn.feed and turn.status != "running":
                self.feeds.pop(turn.feed, None)
        self.messages += tuple(commit.messages)
        self.log += added
        self.head, self.words = head, None

    def matches(self, sessions: SessionFilter) -> bool:
        return sessions.where.items() <= self.head.metadata.items() and (
            sessions.before is None or self.head.updated_at < sessions.before
        )

    def has_words(self, words: set[str]) -> bool:
        if self.words is None:
            self.words = said_words(self.messages) | text_words(self.head.title or "")
        return bool(words) and words <= self.words

    def _retract(self, count: int, now: datetime) -> set[str]:
        """Take back the last messages, and give the ids of their turns."""
        live = (i for i in reversed(range(len(self.log))) if self.log[i].retracted_at is None)
        taken = list(islice(live, count))
        for index in taken:
            self.log[index] = self.log[index].model_copy(update={"retracted_at": now})
        self.messages = self.messages[: len(self.messages) - count]
        return {turn_id for index in taken if (turn_id := self.log[index].turn_id)}


class _KeptValue(NamedTuple):
    body: str
    ttl: float
    session_id: str | None
    owner: Owner | None
    stored_at: float

    def matches(self, sessions: SessionFilter) -> bool:
        """Whether a filter names it by its owner or its age."""
        if sessions.session_id is not None or any(o != self.owner for o in sessions.where.items()):
            return False
        before = sessions.before
        return before is None or (self.session_id is None and self.stored_at < before.timestamp())


class InMemoryHistoryProvider:
    """Keeps sessions in this process until they are deleted. Nothing survives a restart.

    Its methods are those of `ChatHistoryProvider` and `ExtendedHistoryProvider`.
    """

    def __init__(self) -> None:
        self._sessions: dict[str, _Session] = {}
        self._unstarted: dict[str, _Session] = {}
        """The usage of first turns that failed. It joins the session once that exists."""
        self._kept: defaultdict[str, list[_Session]] = defaultdict(list)
        """The usage of sessions that were erased."""
        self._spending: defaultdict[str | Owner, dict[date, Spending]] = defaultdict(dict)
        self._values: TLRUCache[str, _KeptValue] = TLRUCache(
            float("inf"), lambda _, value, now: now + value.ttl, time.time
        )
        self._rolled_back: set[str] = set()
        self._lock = fork_safe(threading.Lock())

    @property
    def location(self) -> Hashable:
        return id(self)

    def hold_session(
        self,
        session_id: str,
        max_wait: float | None = None,
        before_waiting: BeforeWaiting | None = None,
    ) -> AbstractAsyncContextManager[str]:
        return holders.holding()

    async def is_held(self, session_id: str, holder: str) -> bool:
        return holder in holders.active

    async def find_turn(self, session_id: str, turn_id: str | None = None) -> TurnRecord | None:
        with self._lock:
            turns = session.turns if (session := self._sessions.get(session_id)) else {}
            return turns.get(turn_id) if turn_id else next(reversed(turns.values()), None)

    async def append_updates(
        self, session_id: str, turn_id: str, feed: str, position: int, chunk: str
    ) -> None:
        with self._lock:
            session = self._sessions.get(session_id)
            if session and (turn := session.turns.get(turn_id)) and turn.status == "running":
                session.feeds.setdefault(feed, {}).setdefault(position, chunk)

    async def read_updates(self, session_id: str, feed: str, start: int) -> Sequence[str]:
        with self._lock:
            chunks = (
                session.feeds.get(feed, {}) if (session := self._sessions.get(session_id)) else {}
            )
            return [chunks[position] for position in range(start, len(chunks))]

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
            before = session.head
            session.apply(commit)
            self._sessions[session_id] = session
            if unstarted := self._unstarted.pop(session_id, None):
                session.usage += unstarted.usage
            self._charge(before.first_owners(commit), session.usage)
            self._add_usage(session, commit.usage)
            return session.head

    async def list_heads(self, *, after: str | None, limit: int) -> Sequence[SessionHead]:
        position = None if after is None else ListPosition(after)
        return await self.find_heads(SessionFilter(), after=position, limit=limit)

    async def find_heads(
        self,
        sessions: SessionFilter,
        *,
        search: str | None = None,
        order: SessionOrder = "id",
        after: ListPosition | None = None,
        limit: int = 100,
    ) -> Sequence[SessionHead]:
        words = None if search is None else search_words(search)
        with self._lock:
            found = self._matching(self._sessions, sessions)
            heads = [each.head for each in found if words is None or each.has_words(words)]
        if order == "id":
            later = (head for head in heads if after is None or head.id > after.id)
            return heapq.nsmallest(limit, later, key=lambda head: head.id)
        older = (
            h for h in heads if not after or (h.updated_at, h.id) < (after.updated_at, after.id)
        )
        return heapq.nlargest(limit, older, key=lambda head: (head.updated_at, head.id))

    async def read_record(self, session_id: str) -> SessionRecord | None:
        with self._lock:
            session = self._sessions.get(session_id)
            if session is None:
                return None
            turns = session.turns.values()
            return SessionRecord.of(session.head, session.log, session.usage, turns)

    async def write_record(self, record: SessionRecord) -> SessionHead:
        session = _Session(record.new_head(), record.messages, [*record.log], [*record.usage])
        session.turns = {turn.id: turn for turn in record.turns}
        with self._lock:
            if self._sessions.setdefault(record.id, session) is not session:
                raise SessionExistsError(record.id)
            if unstarted := self._unstarted.pop(record.id, None):
                session.usage[:0] = unstarted.usage
            return session.head

    async def delete(self, session_id: str) -> bool:
        return bool(await self.erase(SessionFilter(session_id=session_id)))

    async def erase(self, sessions: SessionFilter, *, keep_usage: bool = False) -> int:
        with self._lock:
            found = self._matching(self._sessions, sessions)
            for session in found:
                del self._sessions[session.head.id]
                if keep_usage and session.usage:
                    head = replace(session.head, title=None, notes={})
                    self._kept[head.id].append(_Session(head, usage=session.usage))
            if not keep_usage:
                for session in self._matching(self._unstarted, sessions):
                    del self._unstarted[session.head.id]
                for session_id in {each.head.id for each in self._matching_kept(sessions)}:
                    rest = [
                        kept for kept in self._kept.pop(session_id) if not kept.matches(sessions)
                    ]
                    self._kept.update({session_id: rest} if rest else {})
            ids = {sessions.session_id, *(session.head.id for session in found)} - {None}
            self._values.expire()
            for key, value in list(self._values.items()):
                if value.session_id in ids or value.matches(sessions):
                    self._values.pop(key, None)
        announce_erasure(self)
        return len(found)

    async def add_usage(
        self, session_id: str, usage: Sequence[UsageRecord], metadata: Mapping[str, str]
    ) -> None:
        check_names(usage, session_id)
        check_description(None, metadata)
        holder = _Session(replace(SessionHead.new(session_id), metadata=dict(metadata)))
        with self._lock:
            if session_id in self._sessions:
                holder = self._sessions[session_id]
            elif metadata:
                self._kept[session_id].append(holder)
            else:
                holder = self._unstarted.setdefault(session_id, holder)
            self._add_usage(holder, usage)

    async def total_usage(self, session_id: str | None) -> Sequence[UsageTotal]:
        return await self.sum_usage(SessionFilter(session_id=session_id))

    async def sum_usage(
        self,
        sessions: SessionFilter,
        *,
        since: datetime | None = None,
        until: datetime | None = None,
        by_day: bool = False,
    ) -> Sequence[UsageTotal]:
        groups: defaultdict[tuple[date | None, str | None, str], list[Usage]] = defaultdict(list)
        with self._lock:
            found = [
                *self._matching(self._sessions, sessions),
                *self._matching(self._unstarted, sessions),
                *self._matching_kept(sessions),
            ]
            calls = [call for session in found for call in session.usage]
        for call in calls:
            if _is_within(call.created_at, since, until):
                groups[call.day if by_day else None, call.route, call.model].append(call.usage)
        return in_order(
            UsageTotal(day=day, route=route, model=model, calls=len(each), usage=sum(each, Usage()))
            for (day, route, model), each in groups.items()
        )

    async def read_spending(self, spender: str | Owner, since: date | None = None) -> Spending:
        with self._lock:
            days = self._spending.get(spender, {})
            spent = [each for day, each in days.items() if since is None or day >= since]
        return Spending(sum((each.usd for each in spent), 0.0), sum(each.tokens for each in spent))

    async def put_values(
        self,
        values: Mapping[str, JsonValue],
        *,
        ttl: float,
        session_id: str | None = None,
        owner: Owner | None = None,
    ) -> None:
        check_storable(values.values(), "A value")
        with self._lock:
            self._values.expire()
            if session_id is not None and session_id not in self._sessions:
                return
            for key, value in values.items():
                self._values.pop(key, None)
                self._values[key] = _KeptValue(
                    json.dumps(value), ttl, session_id, owner, time.time()
                )

    async def get_values(self, keys: Sequence[str]) -> dict[str, JsonValue]:
        with self._lock:
            return {key: json.loads(value.body) for key in keys if (value := self._values.get(key))}

    async def set_score(
        self, session_id: str, turn_id: str, name: str, value: float | None
    ) -> bool:
        with self._lock:
            turns = session.turns if (session := self._sessions.get(session_id)) else {}
            if turn := turns.get(turn_id):
                scores = {k: v for k, v in (turn.scores | {name: value}).items() if v is not None}
                turns[turn_id] = turn.model_copy(update={"scores": scores})
            return turn is not None

    async def sum_turns(
        self, sessions: SessionFilter, since: datetime | None, until: datetime | None
    ) -> totals.TurnTotals:
        return totals.sum_turns(
            (turn for turn in turns if _is_within(turn.started_at, since, until))
            for turns in self._turns(sessions).values()
        )

    async def sample_turns(
        self, sessions: SessionFilter, limit: int, except_routes: Collection[str]
    ) -> Sequence[tuple[str, str]]:
        found = [
            (session_id, turn.id)
            for session_id, turns in self._turns(sessions).items()
            for turn in turns
            if turn.replay
            and turn.status == "completed"
            and turn.route not in (None, *except_routes)
        ]
        return random.sample(found, min(limit, len(found)))

    async def sum_trial(self, trial: str, score: str) -> totals.TrialTotals:
        return totals.sum_trial(self._turns(SessionFilter()).values(), trial, score)

    async def is_rolled_back(self, trial: str) -> bool:
        return trial in self._rolled_back

    async def roll_back(self, trial: str) -> None:
        self._rolled_back.add(trial)

    async def move_sessions(self, sessions: SessionFilter, moves: Sequence[RouteMove]) -> int:
        moved = 0
        with self._lock:
            for session in self._matching(self._sessions, sessions):
                if commit := next(filter(None, (m.commit_for(session.head) for m in moves)), None):
                    session.head, moved = session.head.after(commit), moved + 1
        return moved

    async def aclose(self) -> None:
        """Nothing is open, and the sessions stay."""

    def _turns(self, sessions: SessionFilter) -> dict[str, list[TurnRecord]]:
        with self._lock:
            found = self._matching(self._sessions, sessions)
            return {session.head.id: list(session.turns.values()) for session in found}

    def _matching(self, among: Mapping[str, _Session], sessions: SessionFilter) -> list[_Session]:
        ids = among if sessions.session_id is None else among.keys() & {sessions.session_id}
        return [among[each] for each in ids if among[each].matches(sessions)]

    def _matching_kept(self, sessions: SessionFilter) -> list[_Session]:
        ids = self._kept if sessions.session_id is None else [sessions.session_id]
        return [kept for each in ids for kept in self._kept.get(each, ()) if kept.matches(sessions)]

    def _add_usage(self, session: _Session, calls: Sequence[UsageRecord]) -> None:
        session.usage += calls
        self._charge([session.head.id, *session.head.metadata.items()], calls)
        for call in calls:
            self._charge(call.shared_spenders, [call])

    def _charge(self, spenders: Iterable[str | Owner], calls: Sequence[UsageRecord]) -> None:
        for spender in spenders:
            for call in calls:
                days = self._spending[spender]
                days[call.day] = days.get(call.day, Spending()).plus(call.usage)


def _is_within(moment: datetime, since: datetime | None, until: datetime | None) -> bool:
    return not (since and moment < since) and not (until and moment >= until)
