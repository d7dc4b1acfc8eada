"""Search, on a GIN index over PostgreSQL's tsvector, or on SQLite through `keyed_words`.

A turn does not write to the index. Sessions whose rows show that they have changed are indexed in
batches: in the background, and before each search.
"""

import hashlib
from collections.abc import Collection, Sequence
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

from routing_history.sql import keyed_words, queries, rows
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
# On PostgreSQL, each batch adds a row for the digests of a session's new words.
_ADD = text(
    "INSERT INTO routing_client_words VALUES (:session, :position, CAST(:words AS tsvector))"
)
_REMOVE = text("DELETE FROM routing_client_words WHERE session_key = :session")
_NEXT_POSITION = text(
    "SELECT max(position) + 1 FROM routing_client_words WHERE session_key = :session"
)
_words = table("routing_client_words", column("session_key"), column("words"))


def has_words(
    database: Database,
    connection: Connection,
    words: Collection[str],
    among: Sequence[ColumnElement[bool]],
) -> ColumnElement[bool] | None:
    """The condition that a session has all of these words, for those that meet `among`.

    None if an erasure has come between the indexing and this search.
    """
    if not words:
        return false()
    if database.dialect == "sqlite":
        return keyed_words.has_words(connection, words, among)
    each = [
        select(_words.c.session_key).where(
            _words.c.words.op("@@")(text(f"'{term}'::tsquery"))  # It is hexadecimal.
        )
        for term in map(_term, words)
    ]
    return sessions.c.key.in_(intersect(*each))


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


def erase(database: Database, connection: Connection, keys: Sequence[int]) -> None:
    if database.dialect == "sqlite":
        keyed_words.erase(connection, keys)
    else:
        database.run(connection, _REMOVE, *({"session": key} for key in keys))


def _index(database: Database, connection: Connection, row: rows.AnyRow) -> None:
    start = row.indexed_length
    was_cut = row.log_length - row.message_count != start - row.indexed_count
    words = None if start < 0 or was_cut else _read_words(database, connection, row, start)
    if words is None:
        start, words = -1, _read_words(database, connection, row, 0) or set()
        words |= text_words(row.title or "")
    if database.dialect == "sqlite":
        keyed_words.add(connection, row.key, words, replace=start < 0)
    else:
        _add_vectors(database, connection, row.key, words, replace=start < 0)
    database.run(connection, _MARK_INDEXED, {"session": row.key})


def _add_vectors(
    database: Database, connection: Connection, key: int, words: set[str], *, replace: bool
) -> None:
    session, terms = {"session": key}, list(map(_term, words))
    if replace:
        database.run(connection, _REMOVE, session)
    first = 0 if replace else connection.scalar(_NEXT_POSITION, session) or 0
    for position, offset in enumerate(range(0, len(terms), _WORDS_PER_ROW), first):
        chunk = " ".join(terms[offset : offset + _WORDS_PER_ROW])
        database.run(connection, _ADD, {**session, "position": position, "words": chunk})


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


def _term(word: str) -> str:
    return hashlib.blake2b(word.encode(), digest_size=6).hexdigest()
