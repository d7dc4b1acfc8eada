"""Work on many sessions at once: lists, searches, totals and erasure."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Connection,
    Update,
    bindparam,
    case,
    delete,
    exists,
    func,
    literal,
    literal_column,
    or_,
    select,
    tuple_,
    update,
)

from routing_history.sessions import (
    ListPosition,
    RouteMove,
    SessionFilter,
    SessionHead,
    SessionOrder,
)
from routing_history.sql import rows, search
from routing_history.sql.database import Database
from routing_history.sql.schema import (
    is_session,
    messages,
    owners,
    scores,
    sessions,
    turns,
    updates,
    usage,
    values,
)
from routing_history.usage import Usage, UsageTotal, in_order

Condition = ColumnElement[bool]

_ERASED_AT_ONCE = 50
"""Each takes one of PostgreSQL's locks, which has room for 64 in a transaction by default."""
_MANY_SESSIONS = 1000
_HAS_MANY_SESSIONS = (
    select(owners.c.session_key)
    .where(owners.c.owner == bindparam("owner"))
    .offset(_MANY_SESSIONS)
    .limit(1)
)
_is_unpriced = usage.c.cost.is_(None) & (usage.c.input_tokens + usage.c.output_tokens > 0)
_TOTALS = select(
    usage.c.route,
    usage.c.model,
    func.count().label("calls"),
    *(func.sum(usage.c[name]).label(name) for name in Usage.model_fields if "tokens" in name),
    case((func.count().filter(_is_unpriced) == 0, func.sum(usage.c.cost))).label("cost"),
    func.count().filter(usage.c.estimated).label("estimated"),
).group_by(usage.c.route, usage.c.model)
_KEEP_ONLY_USAGE = (
    update(sessions)
    .where(sessions.c.key == bindparam("session"))
    .values(
        usage_of=sessions.c.id,
        id=bindparam("unused_id"),
        notes="{}",
        **dict.fromkeys(["title", "route", "route_set_by"]),
        **dict.fromkeys(["message_count", "log_length", "indexed_count", "indexed_length"], 0),
    )
)


class Catalog:
    def __init__(self, database: Database) -> None:
        self._database = database

    def find(
        self,
        wanted: SessionFilter,
        words: Collection[str] | None,
        order: SessionOrder,
        after: ListPosition | None,
        limit: int,
    ) -> Sequence[SessionHead] | None:
        """A page of sessions, or None if the search index must first catch up."""
        query = select(sessions).where(is_session).limit(min(max(limit, 0), 2**62))
        if order == "id":
            query = query.order_by(sessions.c.id)
            query = query.where(sessions.c.id > after.id) if after else query
        else:
            query = query.order_by(sessions.c.updated_at.desc(), sessions.c.id.desc())
            if after:
                position = tuple_(literal(after.updated_at, rows.TIMESTAMP), literal(after.id))
                query = query.where(tuple_(sessions.c.updated_at, sessions.c.id) < position)
        with self._database.reading() if words else self._database.connect() as connection:
            if words is not None:
                has_words = search.has_words(
                    self._database, connection, words, conditions_of(wanted)
                )
                if has_words is None:
                    return None
                query = query.where(has_words)
            query = query.where(*conditions_of(wanted, _common_owners(connection, wanted)))
            return [rows.head_from(row) for row in connection.execute(query).all()]

    def sum_usage(
        self, wanted: SessionFilter, since: datetime | None, until: datetime | None, by_day: bool
    ) -> Sequence[UsageTotal]:
        query: Any = _TOTALS
        if conditions := conditions_of(wanted):
            query = query.where(usage.c.session_key.in_(select(sessions.c.key).where(*conditions)))
        if since:
            query = query.where(usage.c.created_at >= since)
        if until:
            query = query.where(usage.c.created_at < until)
        if by_day:
            day = day_of(self._database, usage.c.created_at)
            query = query.add_columns(day.label("day")).group_by(day)
        with self._database.connect() as connection, self._database.patiently(connection):
            return in_order(
                UsageTotal(
                    day=rows.day_from(row.day) if by_day else None,
                    route=row.route,
                    model=row.model,
                    calls=row.calls,
                    usage=rows.counts_from(row),
                )
                for row in connection.execute(query).all()
            )

    def erase_batch(self, wanted: SessionFilter, keep_usage: bool) -> tuple[list[str], bool]:
        """Erase some of the sessions. Returns their ids, and whether more may match."""
        has_usage = exists().where(usage.c.session_key == sessions.c.key).label("has_usage")
        query = select(sessions.c.id, sessions.c.key, sessions.c.usage_of, has_usage)
        query = query.where(*conditions_of(wanted), *([is_session] if keep_usage else []))
        with self._database.connect() as connection:
            ids = connection.scalars(query.limit(_ERASED_AT_ONCE)).all()
        with self._database.writing(*ids) as connection:
            # A session may have changed while we waited for its lock.
            query = query.where(sessions.c.id.in_(ids)).order_by(sessions.c.key).with_for_update()
            found = connection.execute(query).all()
            if keys := [row.key for row in found]:
                search.erase(self._database, connection, keys)
                for table in (messages, turns, scores, updates):
                    connection.execute(delete(table).where(table.c.session_key.in_(keys)))
            kept = [row.key for row in found if keep_usage and row.has_usage]
            for key in kept:
                connection.execute(
                    _KEEP_ONLY_USAGE, {"session": key, "unused_id": rows.unused_id()}
                )
            if keys := [key for key in keys if key not in kept]:
                for table in (usage, owners):
                    connection.execute(delete(table).where(table.c.session_key.in_(keys)))
                connection.execute(delete(sessions).where(sessions.c.key.in_(keys)))
            erased = [row.id for row in found if row.usage_of is None]
            names = [rows.digest(each) for each in (*erased, wanted.session_id) if each]
            connection.execute(delete(values).where(values.c.session.in_(names)))
        return erased, len(ids) == _ERASED_AT_ONCE

    def move_sessions(self, wanted: SessionFilter, moves: Sequence[RouteMove]) -> int:
        moved = 0
        with self._database.writing() as connection, self._database.patiently(connection):
            for move in moves:
                statement = _moving(move).where(is_session, *conditions_of(wanted))
                moved += connection.execute(statement).rowcount
        return moved

    def index_is_behind(self) -> bool:
        return search.is_behind(self._database)

    def index_batch(self) -> bool:
        return search.index_batch(self._database)


def _moving(move: RouteMove) -> Update:
    statement = update(sessions).where(or_(*(sessions.c.route == route for route in move.routes)))
    if move.note:
        # As text, in the one statement, so that a turn's own change to the notes is not undone.
        key, value = move.note
        old, new = (rows.encode_json({key: each})[1:-1] for each in (value, move.new_note))
        notes = func.replace(sessions.c.notes, old, new)
        statement = statement.where(notes != sessions.c.notes).values(notes=notes)
    if change := move.change:
        statement = statement.values(route=change.route, route_set_by=change.route and change.by)
    return statement


def day_of(database: Database, time: Column[datetime]) -> ColumnElement[int]:
    """The days since 1970, in UTC."""
    name = f"{time.table.name}.{time.name}"
    if database.dialect == "sqlite":
        return literal_column(f"{name} / 86400000000", BigInteger)
    return literal_column(f"floor(extract(epoch FROM {name}) / 86400)", BigInteger)


def conditions_of(wanted: SessionFilter, common_owners: Collection[str] = ()) -> list[Condition]:
    """The filter in SQL. It also matches the rows that only hold such sessions' usage."""
    conditions: list[Condition] = []
    if (session_id := wanted.session_id) is not None:
        conditions.append((sessions.c.id == session_id) | (sessions.c.usage_of == session_id))
    if wanted.before:
        conditions.append(sessions.c.updated_at < wanted.before)
    for owner in map(rows.digest, wanted.where.items()):
        theirs = select(owners.c.session_key).where(owners.c.owner == owner)
        conditions.append(
            theirs.where(owners.c.session_key == sessions.c.key).exists()
            if owner in common_owners
            else sessions.c.key.in_(theirs)
        )
    return conditions


def _common_owners(connection: Connection, wanted: SessionFilter) -> list[str]:
    """The owners with so many sessions that it is faster to walk the list than to sort them all.

    SQLite has no statistics by which to choose between the two itself.
    """
    digests = map(rows.digest, wanted.where.items())
    return [each for each in digests if connection.scalar(_HAS_MANY_SESSIONS, {"owner": each})]
