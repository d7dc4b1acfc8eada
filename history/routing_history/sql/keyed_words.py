"""SQLite's search index, whose terms depend on a secret for each block of sessions.

Copies of deleted terms stay in the unused parts of a table's pages, and a word's plain digest can
be found by guessing the word. So an erasure destroys the secret of its session's block, which
leaves those copies meaningless, and the block's other sessions are indexed again. FTS5 is no help:
its `secure-delete` needs SQLite 3.42, and it is slow to look up one term for each block.

The secrets' rows are only appended and overwritten at the same size, so SQLite never moves one.
"""

import hashlib
import json
import secrets
from collections.abc import Collection, Iterable, Sequence

from sqlalchemy import ColumnElement, Connection, column, func, select, table, text, update

from routing_history.sql.schema import awaits_indexing, is_session, sessions

BLOCK = 64
"""With larger blocks a search has fewer terms to look up, and an erasure more to index again."""
_NO_SECRET = bytes(16)
_LOST_ITS_SECRET = -2
"""As a session's `indexed_length`."""

_blocks = table("routing_client_words_secrets", column("block"), column("secret"))
_SECRET = text("SELECT secret FROM routing_client_words_secrets WHERE block = :block")
_ADD_BLOCK = text("INSERT INTO routing_client_words_secrets VALUES (:block, :secret)")
_SET_SECRET = text("UPDATE routing_client_words_secrets SET secret = :secret WHERE block = :block")
_ADD = text(
    "INSERT OR IGNORE INTO routing_client_words_keyed"
    " SELECT :block, value, :session FROM json_each(:terms)"
)
_REMOVE_BLOCK = text("DELETE FROM routing_client_words_keyed WHERE block = :block")
_REMOVE = text(f"{_REMOVE_BLOCK} AND session_key = :session")
_FIND = text(
    "SELECT session_key FROM json_each(:terms) AS wanted CROSS JOIN routing_client_words_keyed"
    " WHERE block = CAST(wanted.key AS INTEGER) AND term = wanted.value"
)
_ANY_LOST = select(sessions.c.key).where(
    awaits_indexing, sessions.c.indexed_length == _LOST_ITS_SECRET
)


def add(connection: Connection, session_key: int, words: Iterable[str], *, replace: bool) -> None:
    place = {"block": session_key // BLOCK, "session": session_key}
    if replace:
        connection.execute(_REMOVE, place)
    secret = _secret_for(connection, place["block"])
    terms = json.dumps([_term(word, secret) for word in words])
    connection.execute(_ADD, {**place, "terms": terms})


def erase(connection: Connection, session_keys: Iterable[int]) -> None:
    for block in {key // BLOCK for key in session_keys}:
        if connection.scalar(_SECRET, {"block": block}) not in (None, _NO_SECRET):
            connection.execute(_SET_SECRET, {"block": block, "secret": _NO_SECRET})
            connection.execute(_REMOVE_BLOCK, {"block": block})
            members = sessions.c.key.between(block * BLOCK, (block + 1) * BLOCK - 1) & is_session
            connection.execute(
                update(sessions).where(members).values(indexed_length=_LOST_ITS_SECRET)
            )


def has_words(
    connection: Connection, words: Collection[str], among: Sequence[ColumnElement[bool]]
) -> ColumnElement[bool] | None:
    """As `search.has_words`. A word is looked up only in the blocks that had the longer ones."""
    if connection.scalar(_ANY_LOST.limit(1)) is not None:
        return None
    query = select(_blocks).where(_blocks.c.secret != _NO_SECRET)
    if among:
        query = query.where(_blocks.c.block.in_(select(sessions.c.key // BLOCK).where(*among)))
    blocks = connection.execute(query).all()
    keys: set[int] = set()
    for number, word in enumerate(sorted(words, key=len, reverse=True)):
        terms = json.dumps({block: _term(word, secret) for block, secret in blocks})
        found = connection.scalars(_FIND, {"terms": terms}).all()
        keys = keys.intersection(found) if number else set(found)
        left = {key // BLOCK for key in keys}
        blocks = [row for row in blocks if row[0] in left]
    listed = func.json_each(json.dumps(list(keys))).table_valued("value")
    return sessions.c.key.in_(select(listed.c.value))


def _secret_for(connection: Connection, block: int) -> bytes:
    secret: bytes | None = connection.scalar(_SECRET, {"block": block})
    if secret is None:  # Any blocks before it get their rows too, so that none is inserted later.
        first = connection.scalar(select(func.max(_blocks.c.block) + 1)) or 0
        blank = [{"block": each, "secret": _NO_SECRET} for each in range(first, block + 1)]
        connection.execute(_ADD_BLOCK, blank)
    if secret is None or secret == _NO_SECRET:
        secret = secrets.token_bytes(len(_NO_SECRET))
        connection.execute(_SET_SECRET, {"block": block, "secret": secret})
    return secret


def _term(word: str, secret: bytes) -> int:
    digest = hashlib.blake2b(word.encode(), digest_size=6, key=secret).digest()
    return int.from_bytes(digest, signed=True)
