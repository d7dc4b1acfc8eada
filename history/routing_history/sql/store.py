"""The provider's methods as blocking transactions."""

from collections.abc import Sequence
from datetime import datetime
from typing import cast

from sqlalchemy import Connection

from routing_history.errors import HistoryError, SessionExistsError
from routing_history.record import LogEntry, SessionRecord
from routing_history.sessions import Commit, SessionHead, Snapshot
from routing_history.sql import queries, rows
from routing_history.sql.cache import LogState, Transcript, TranscriptCache
from routing_history.sql.database import DAMAGED, Database
from routing_history.sql.rows import AnyRow
from routing_history.usage import Usage, UsageRecord, UsageTotal


class Store:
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
        if cached := self.load_cached(session_id):
            return cached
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
        session_id = commit.session_id
        bodies = [rows.encode_message(message) for message in commit.messages]
        with self._database.writing(session_id) as connection:
            row = self._find(connection, session_id)
            head = (rows.head_from(row) if row else SessionHead.new(session_id)).after(commit)
            before, now = _state_of(row) if row else LogState(), head.updated_at
            state = _state_at(
                head, before.log_length + len(bodies), now if bodies else before.appended_at
            )
            key = self._save_head(connection, row, head, state)
            if retract := min(commit.retract, before.message_count):
                connection.execute(
                    queries.RETRACT, {"session": key, "count": retract, "retracted_at": now}
                )
            self._append(connection, key, before.log_length, [(body, now, None) for body in bodies])
            self._add_usage(connection, key, commit.usage)
        known = self._cache.get(session_id) if before.message_count else Transcript(before)
        if known.state == before:
            self._cache.put(session_id, known.advanced(state, commit.messages, bodies))
        return head

    def list_heads(self, after: str | None, limit: int) -> Sequence[SessionHead]:
        page = {"after": after or "", "limit": max(limit, 0)}
        with self._database.connect() as connection:
            return [rows.head_from(row) for row in connection.execute(queries.SESSIONS_AFTER, page)]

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
                )
                for entry in connection.execute(queries.LOG, session).all()
            ]
            usage = map(rows.usage_from, connection.execute(queries.USAGE, session).all())
            return SessionRecord.of(rows.head_from(row), log, usage)

    def write_record(self, record: SessionRecord) -> SessionHead:
        head = record.new_head()
        log = [
            (rows.encode_message(entry.message), entry.created_at, entry.retracted_at)
            for entry in record.log
        ]
        state = _state_at(head, len(log), record.log[-1].created_at if log else None)
        with self._database.writing(record.id) as connection:
            if self._find(connection, record.id):
                raise SessionExistsError(record.id)
            key = self._save_head(connection, None, head, state)
            self._append(connection, key, 0, log)
            self._add_usage(connection, key, record.usage)
        return head

    def delete(self, session_id: str) -> bool:
        with self._database.writing(session_id) as connection:
            if row := self._find(connection, session_id):
                for statement in queries.DELETE_SESSION:
                    connection.execute(statement, {"session": row.key})
        self._cache.forget(session_id)
        return row is not None

    def total_usage(self, session_id: str | None) -> Sequence[UsageTotal]:
        query = queries.TOTALS if session_id is None else queries.SESSION_TOTALS
        with self._database.connect() as connection:
            totals = [
                UsageTotal(
                    route=row.route,
                    model=row.model,
                    calls=row.calls,
                    usage=Usage.model_validate(row, from_attributes=True),
                )
                for row in connection.execute(query, {"id": session_id}).all()
            ]
        return sorted(totals, key=lambda total: (total.route or "", total.model))

    def _catch_up(self, connection: Connection, row: AnyRow, known: Transcript) -> Transcript:
        """Read only the messages that were appended since `known`."""
        if not _log_passes_through(connection, row, known.state):
            known = Transcript()
        tail = {"session": row.key, "start": known.state.log_length}
        bodies = connection.scalars(queries.LIVE_BODIES, tail).all()
        transcript = known.advanced(_state_of(row), list(map(rows.decode_message, bodies)), bodies)
        if len(transcript.messages) != row.message_count:
            raise HistoryError(
                f"In the database {self._database.name}, messages of session {row.id!r} were "
                f"added or removed by another program. {DAMAGED}"
            )
        return transcript

    def _find(self, connection: Connection, session_id: str) -> AnyRow | None:
        return next(iter(self._database.run(connection, queries.SESSION, {"id": session_id})), None)

    def _save_head(
        self, connection: Connection, row: AnyRow | None, head: SessionHead, state: LogState
    ) -> int:
        """Update the session's row, or add one, and return its key."""
        columns = rows.head_columns(head) | state._asdict()
        if row:
            self._database.run(connection, queries.UPDATE_SESSION, {**columns, "session": row.key})
            return int(row.key)
        columns |= {"id": head.id, "created_at": head.created_at}
        added = connection.execute(queries.ADD_SESSION, columns).inserted_primary_key
        return cast(tuple[int], added)[0]

    def _append(
        self,
        connection: Connection,
        key: int,
        start: int,
        log: Sequence[tuple[str, datetime, datetime | None]],
    ) -> None:
        entries = [
            {
                "session_key": key,
                "position": position,
                "body": body,
                "created_at": created_at,
                "retracted_at": retracted_at,
            }
            for position, (body, created_at, retracted_at) in enumerate(log, start)
        ]
        if entries:
            self._database.run(connection, queries.ADD_MESSAGE, *entries)

    def _add_usage(self, connection: Connection, key: int, calls: Sequence[UsageRecord]) -> None:
        if calls:
            entries = [{"session_key": key, **rows.usage_columns(call)} for call in calls]
            self._database.run(connection, queries.ADD_USAGE, *entries)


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
