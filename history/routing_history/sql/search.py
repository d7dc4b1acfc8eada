"""Search, on SQLite's FTS5 or on a GIN index over PostgreSQL's tsvector.

A turn does not write to the index. Sessions whose rows show that they have changed are indexed in
batches: in the background, and before each search. That also covers what release 0.1 wrote.

The index holds a digest of each word. FTS5 keeps a deleted term on disk until it next merges its
segments, and a digest leaves no readable text of an erased session there.
"""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import suppress

from pydantic import ValidationError
from sqlalchemy import (
    ColumnElement,
    Connection,
    bindparam,
    column,
    false,
    intersect,
    select,
    table,
    text,
    update,
)

from routing_history.sql import queries, rows
from routing_history.sql.database import Database
from routing_history.sql.schema import awaits_indexing, sessions
from routing_history.words import said_words, text_words

BATCH = 64
"""The sessions that one transaction indexes. Other writers may be waiting for it."""
_WORDS_PER_ROW = 30_000  # A tsvector holds up to 1 MB.

_WAITING = (
    select(sessions).where(awaits_indexing).order_by(sessions.c.key).limit(BATCH).with_for_update()
)
_ANY_WAITING = select(sessions.c.key).where(awaits_indexing).order_by(sessions.c.key).limit(1)
_MARK_INDEXED = (
    update(sessions)
    .where(sessions.c.key == bindparam("session"))
    .values(indexed_length=sessions.c.log_length, indexed_count=sessions.c.message_count)
)
# Each batch adds a row for a session's new words. In FTS5, the row id holds the session's key in
# its upper half, and the row's position among that session's rows in its lower half.
_ADD = {
    "sqlite": text(
        "INSERT INTO routing_client_words (rowid, words)"
        " VALUES ((:session << 32) + :position, :words)"
    ),
    "postgresql": text(
        "INSERT INTO routing_client_words VALUES (:session, :position, CAST(:words AS tsvector))"
    ),
}
_REMOVE = {
    "sqlite": text(
        "DELETE FROM routing_client_words"
        " WHERE rowid >= (:session << 32) AND rowid < ((:session + 1) << 32)"
    ),
    "postgresql": text("DELETE FROM routing_client_words WHERE session_key = :session"),
}
_LAST_POSITION = {
    "sqlite": text(
        "SELECT rowid & 0xFFFFFFFF FROM routing_client_words WHERE rowid >= (:session << 32)"
        " AND rowid < ((:session + 1) << 32) ORDER BY rowid DESC LIMIT 1"
    ),
    "postgresql": text(
        "SELECT max(position) FROM routing_client_words WHERE session_key = :session"
    ),
}
_words = table("routing_client_words", column("rowid"), column("session_key"), column("words"))


def has_words(database: Database, words: Iterable[str]) -> ColumnElement[bool]:
    """The condition that a session has all of these words, in any of its rows."""
    each = [
        select(_words.c.rowid.bitwise_rshift(32)).where(column(_words.name).op("MATCH")(term))
        if database.dialect == "sqlite"
        else select(_words.c.session_key).where(
            _words.c.words.op("@@")(text(f"'{term}'::tsquery"))  # It is hexadecimal.
        )
        for term in map(_term, words)
    ]
    return sessions.c.key.in_(intersect(*each)) if each else false()


def is_behind(database: Database) -> bool:
    with database.connect() as connection:
        return connection.execute(_ANY_WAITING).first() is not None


def index_batch(database: Database) -> bool:
    """Index some of the sessions that have changed, and say whether more may be waiting."""
    with database.writing() as connection:
        waiting = connection.execute(_WAITING).all()
        for row in waiting:
            _index(database, connection, row)
    return len(waiting) == BATCH


def forget(database: Database, connection: Connection, keys: Sequence[int]) -> None:
    database.run(connection, _REMOVE[database.dialect], *({"session": key} for key in keys))


def _index(database: Database, connection: Connection, row: rows.AnyRow) -> None:
    start = row.indexed_length
    was_cut = row.log_length - row.message_count != start - row.indexed_count
    words = None if start < 0 or was_cut else _read_words(database, connection, row, start)
    if words is None:
        forget(database, connection, [row.key])
        start, words = -1, _read_words(database, connection, row, 0) or set()
        words |= text_words(row.title or "")
    terms = list(map(_term, words))
    first = 0 if start < 0 else _next_position(database, connection, row.key)
    for position, offset in enumerate(range(0, len(terms), _WORDS_PER_ROW), first):
        chunk = " ".join(terms[offset : offset + _WORDS_PER_ROW])
        values = {"session": row.key, "position": position, "words": chunk}
        database.run(connection, _ADD[database.dialect], values)
    database.run(connection, _MARK_INDEXED, {"session": row.key})


def _read_words(
    database: Database, connection: Connection, row: rows.AnyRow, start: int
) -> set[str] | None:
    """The words from a position on, or None if a refusal there may take back earlier ones."""
    found = database.run(connection, queries.LIVE_BODIES, {"session": row.key, "start": start})
    messages = []
    for (body,) in found:
        with suppress(ValidationError):  # One damaged row must not stop every search.
            messages.append(rows.decode_message(body))
    return None if start and any(each.refused for each in messages) else said_words(messages)


def _next_position(database: Database, connection: Connection, key: int) -> int:
    last = connection.scalar(_LAST_POSITION[database.dialect], {"session": key})
    return 0 if last is None else int(last) + 1


def _term(word: str) -> str:
    return hashlib.blake2b(word.encode(), digest_size=6).hexdigest()
