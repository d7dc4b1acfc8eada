"""Reading and writing one session, in blocking transactions."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime
from typing import cast

from sqlalchemy import Connection

from routing_history.errors import HistoryError, SessionExistsError
from routing_history.garbage import collection_paused
from routing_history.limits import check_description, check_names, message_size
from routing_history.record import LogEntry, SessionRecord
from routing_history.sessions import Commit, Owner, SessionHead, Snapshot
from routing_history.sql import feeds, queries, rows
from routing_history.sql.cache import LogState, Transcript, TranscriptCache
from routing_history.sql.database import DAMAGED, Database, WouldWait, WriteMode
from routing_history.sql.rows import AnyRow
from routing_history.turns import TurnRecord
from routing_history.usage import Spending, UsageRecord

_SHARDS = 8
"""An owner's counter is split over this many rows, so that its sessions seldom wait for one."""
_MAX_MESSAGES_IN_PLACE, _MAX_BYTES_IN_PLACE = 16, 32 * 1024


class SessionStore:
    def __init__(self, database: Database, cache_bytes: int) -> None:
        self._database = database
        self._cache = TranscriptCache(cache_bytes)

    def load_cached(self, session_id: str) -> Snapshot | None:
        """The session, if it is cached and its one row shows that the cache is current."""
        known = self._cache.get(session_id)
        if known.messages:
            with self._database.connect() as connection:
                row = self._find(connection, session_id)
                if row and _state_of(row) == known.state:
                    return Snapshot(rows.head_from(row), known.messages)
        return None

    def load(self, session_id: str) -> Snapshot:
        return self.load_cached(session_id) or self.load_changes(session_id)

    def load_changes(self, session_id: str) -> Snapshot:
        """The session, of which only the messages that are not cached are read."""
        known = self._cache.get(session_id)
        with self._database.reading() as connection:
            row = self._find(connection, session_id)
            if row is None:
                self._cache.forget(session_id)
                return Snapshot()
            transcript = self._catch_up(connection, row, known)
            self._cache.put(session_id, transcript)
            return Snapshot(rows.head_from(row), transcript.messages)

    def load_head(self, session_id: str) -> SessionHead | None:
        with self._database.connect() as connection:
            row = self._find(connection, session_id)
            return rows.head_from(row) if row else None

    def commit(self, commit: Commit) -> SessionHead:
        return self._commit(commit, "synced" if commit.is_durable else "unsynced")

    def commit_in_place(self, commit: Commit) -> SessionHead | None:
        """An unsynced commit, or None if it is too large for an event loop or would wait."""
        messages = (*commit.messages, *(commit.turn.input if commit.turn else ()))
        if len(messages) > _MAX_MESSAGES_IN_PLACE:
            return None
        if sum(map(message_size, messages)) > _MAX_BYTES_IN_PLACE:
            return None
        try:
            return self._commit(commit, "in_place")
        except WouldWait:
            return None

    def _commit(self, commit: Commit, mode: WriteMode) -> SessionHead:
        session_id = commit.session_id
        with self._database.writing(session_id, mode=mode) as connection:
            row = self._find_any(connection, session_id)
            if row and row.usage_of is None:
                old_head, before = rows.head_from(row), _state_of(row)
            else:
                old_head, before = SessionHead.new(session_id), LogState()
            head = old_head.after(commit)
            bodies = [rows.encode_message(message) for message in commit.messages]
            now = head.updated_at
            state = _state_at(
                head, before.log_length + len(bodies), now if bodies else before.appended_at
            )
            key = self._save_head(connection, row, head, state)
            if count := commit.retracted(before.message_count):
                last = {"session": key, "count": count}
                if commit.turn:
                    how = {"is_regenerated": commit.turn.regenerates}
                    connection.execute(queries.MARK_REPLACED, last | how)
                connection.execute(queries.RETRACT, last | {"retracted_at": now})
            log = [(body, now, None, commit.turn_id) for body in bodies]
            self._append(connection, key, before.log_length, log)
            if commit.turn:
                self._save_turns(connection, key, [commit.turn], is_late=commit.keep_if_late)
                if commit.turn.feed and commit.turn.status != "running":
                    self._database.run(connection, feeds.REMOVE, {"feed": commit.turn.feed})
            if row and commit.metadata and (first_owners := old_head.first_owners(commit)):
                self._charge(connection, key, first_owners, self._read_usage(connection, key))
            if commit.usage:
                self._add_usage(connection, key, commit.usage)
                self._charge(connection, key, [session_id, *head.metadata.items()], commit.usage)
        if state != before:
            known = self._cache.get(session_id) if before.message_count else Transcript(before)
            if known.state == before:
                self._cache.put(session_id, known.advanced(state, commit.messages, bodies))
        return head

    def add_usage(
        self, session_id: str, calls: Sequence[UsageRecord], metadata: Mapping[str, str]
    ) -> None:
        check_names(calls, session_id)
        check_description(None, metadata)
        with self._database.writing(session_id) as connection:
            row = self._find_any(connection, session_id)
            if row and (row.usage_of is None or not metadata):
                key, metadata = row.key, rows.metadata_from(row)
            else:
                # Without metadata the row takes the session's id, and becomes that session if it
                # is created later. With metadata, it belongs to a session that has been erased.
                head = SessionHead.new(rows.unused_id() if metadata else session_id)
                head = replace(head, metadata=metadata)
                key = self._save_head(connection, None, head, _state_at(head, 0, None), session_id)
            self._add_usage(connection, key, calls)
            self._charge(connection, key, [session_id, *metadata.items()], calls)

    def read_spending(self, spender: str | Owner, since: date | None) -> Spending:
        wanted = {"spender": rows.digest(spender), "since": rows.day_number(since or date.min)}
        with self._database.connect() as connection:
            [(usd, tokens)] = self._database.run(connection, queries.SPENDING, wanted)
        return Spending(usd or 0.0, int(tokens or 0))

    def read_record(self, session_id: str) -> SessionRecord | None:
        with self._database.reading() as connection:
            row = self._find(connection, session_id)
            if row is None:
                return None
            session = {"session": row.key}
            log = [
                LogEntry(
                    message=rows.decode_message(entry.body),
                    created_at=entry.created_at,
                    retracted_at=entry.retracted_at,
                    turn_id=entry.turn_id,
                )
                for entry in connection.execute(queries.LOG, session).all()
            ]
            usage = self._read_usage(connection, row.key)
            scores: dict[str, dict[str, float]] = {}
            for score in connection.execute(queries.SCORES, session).all():
                scores.setdefault(score.turn_id, {})[score.name] = score.value
            found = connection.execute(queries.TURNS, session).all()
            turns = [rows.turn_from(each, scores.get(each.id)) for each in found]
            return SessionRecord.of(rows.head_from(row), log, usage, turns)

    def find_turn(self, session_id: str, turn_id: str | None) -> TurnRecord | None:
        with self._database.connect() as connection:
            if turn_id is None:
                found: Sequence[AnyRow] = connection.execute(
                    queries.LATEST_TURN, {"id": session_id}
                ).all()
            else:
                wanted = {"id": session_id, "turn": turn_id}
                found = self._database.run(connection, queries.TURN, wanted)
            return rows.turn_from(found[0]) if found else None

    def write_record(self, record: SessionRecord) -> SessionHead:
        head = record.new_head()
        log = [
            (
                rows.encode_message(entry.message),
                entry.created_at,
                entry.retracted_at,
                entry.turn_id,
            )
            for entry in record.log
        ]
        state = _state_at(head, len(log), record.log[-1].created_at if log else None)
        with self._database.writing(record.id) as connection:
            row = self._find_any(connection, record.id)
            if row and row.usage_of is None:
                raise SessionExistsError(record.id)
            key = self._save_head(connection, row, head, state)
            self._append(connection, key, 0, log)
            self._save_turns(connection, key, record.turns)
            if scores := [
                {"session_key": key, "turn_id": turn.id, "name": name, "value": value}
                for turn in record.turns
                for name, value in turn.scores.items()
            ]:
                self._database.run(connection, queries.ADD_SCORE, *scores)
            self._add_usage(connection, key, record.usage)
        return head

    def forget(self, session_ids: Iterable[str]) -> None:
        for session_id in session_ids:
            self._cache.forget(session_id)

    def _catch_up(self, connection: Connection, row: AnyRow, known: Transcript) -> Transcript:
        """Read only the messages that were appended since `known`."""
        if not _log_passes_through(connection, row, known.state):
            known = Transcript()
        tail = {"session": row.key, "start": known.state.log_length}
        bodies = connection.scalars(queries.LIVE_BODIES, tail).all()
        with collection_paused(len(bodies)):
            messages = list(map(rows.decode_message, bodies))
        transcript = known.advanced(_state_of(row), messages, bodies)
        if len(transcript.messages) != row.message_count:
            raise HistoryError(
                f"In the database {self._database.name}, messages of session {row.id!r} were "
                f"added or removed by another program. {DAMAGED}"
            )
        return transcript

    def _find(self, connection: Connection, session_id: str) -> AnyRow | None:
        row = self._find_any(connection, session_id)
        return row if row and row.usage_of is None else None

    def _find_any(self, connection: Connection, session_id: str) -> AnyRow | None:
        """The session's row, or the one that holds its usage until it is created."""
        return next(iter(self._database.run(connection, queries.SESSION, {"id": session_id})), None)

    def _save_head(
        self,
        connection: Connection,
        row: AnyRow | None,
        head: SessionHead,
        state: LogState,
        usage_of: str | None = None,
    ) -> int:
        """Update the session's row, or add one, and return its key."""
        columns = rows.head_columns(head) | state._asdict()
        if row and row.usage_of is None and (row.title, row.metadata) == rows.description(head):
            # Setting a column rewrites its indexes, even if its value stays.
            if new := {
                name: value for name, value in columns.items() if value != getattr(row, name)
            }:
                self._database.run(connection, queries.UPDATE_SESSION, {**new, "session": row.key})
            return int(row.key)
        columns["title"], columns["metadata"] = rows.description(head)
        columns |= {"id": head.id, "created_at": head.created_at, "usage_of": usage_of}
        if row is None:
            added = connection.execute(queries.ADD_SESSION, columns).inserted_primary_key
            key = cast(tuple[int], added)[0]
        else:
            key = row.key
            if row.title != head.title:
                columns["indexed_length"] = -1
            connection.execute(queries.UPDATE_SESSION, {**columns, "session": key})
            connection.execute(queries.REMOVE_OWNERS, {"session": key})
        if owners := [{"owner": rows.digest(o), "session_key": key} for o in head.metadata.items()]:
            self._database.run(connection, queries.ADD_OWNER, *owners)
        return key

    def _append(
        self,
        connection: Connection,
        key: int,
        start: int,
        log: Sequence[tuple[str, datetime, datetime | None, str | None]],
    ) -> None:
        entries = [
            {
                "session_key": key,
                "position": position,
                "body": body,
                "created_at": created_at,
                "retracted_at": retracted_at,
                "turn_id": turn_id,
            }
            for position, (body, created_at, retracted_at, turn_id) in enumerate(log, start)
        ]
        if entries:
            self._database.run(connection, queries.ADD_MESSAGE, *entries)

    def _save_turns(
        self,
        connection: Connection,
        key: int,
        turns: Sequence[TurnRecord],
        *,
        is_late: bool = False,
    ) -> None:
        if turns:
            entries = [
                {"session_key": key, "is_late": is_late} | rows.turn_columns(t) for t in turns
            ]
            self._database.run(connection, queries.SAVE_TURN, *entries)

    def _add_usage(self, connection: Connection, key: int, calls: Sequence[UsageRecord]) -> None:
        if calls:
            entries = [{"session_key": key, **rows.usage_columns(call)} for call in calls]
            self._database.run(connection, queries.ADD_USAGE, *entries)

    def _read_usage(self, connection: Connection, key: int) -> list[UsageRecord]:
        return list(map(rows.usage_from, connection.execute(queries.USAGE, {"session": key}).all()))

    def _charge(
        self,
        connection: Connection,
        key: int,
        spenders: Sequence[str | Owner],
        calls: Iterable[UsageRecord],
    ) -> None:
        totals: dict[tuple[str, date], Spending] = {}
        for call in calls:
            for spender in (*spenders, *call.shared_spenders):
                counter = rows.digest(spender), call.day
                totals[counter] = totals.get(counter, Spending()).plus(call.usage)
        counters = [
            {"spender": spender, "day": rows.day_number(day), "shard": key % _SHARDS}
            | spent._asdict()
            # Sorted, so that two transactions lock the counters in the same order.
            for (spender, day), spent in sorted(totals.items())
            if any(spent)
        ]
        if counters:
            self._database.run(connection, queries.ADD_SPENDING, *counters)


def _state_of(row: AnyRow) -> LogState:
    return LogState(row.incarnation, row.log_length, row.message_count, row.appended_at)


def _state_at(head: SessionHead, log_length: int, appended_at: datetime | None) -> LogState:
    return LogState(head.version.incarnation, log_length, head.message_count, appended_at)


def _log_passes_through(connection: Connection, row: AnyRow, state: LogState) -> bool:
    """False if the session has been recreated, or restored from a backup, since that state."""
    retracted_since = (row.log_length - row.message_count) - (
        state.log_length - state.message_count
    )
    if state.incarnation != row.incarnation or retracted_since < 0:
        return False
    last = {"session": row.key, "at": state.log_length - 1}
    return bool(connection.scalar(queries.APPENDED_AT, last) == state.appended_at)
