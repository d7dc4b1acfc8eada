"""Small values that are kept for a time, under keys of the caller's."""

import time
from collections.abc import Mapping, Sequence

from pydantic import JsonValue
from pydantic_core import from_json
from sqlalchemy import ColumnElement, bindparam, delete, select, text

from routing_history.limits import check_storable
from routing_history.sessions import Owner, SessionFilter
from routing_history.sql import queries
from routing_history.sql.database import Database
from routing_history.sql.rows import digest, encode_json
from routing_history.sql.schema import has_no_session, values

_KEYS_PER_QUERY = 5000
_REMOVED_AT_ONCE = 500
_PUT = text(
    "INSERT INTO routing_client_values"
    " VALUES (:key, :session, :owner, :expires_at, :body, :stored_at)"
    ' ON CONFLICT ("key") DO UPDATE SET session = excluded.session, owner = excluded.owner,'
    " expires_at = excluded.expires_at, body = excluded.body, stored_at = excluded.stored_at"
)
_GET = select(values.c.key, values.c.body).where(
    values.c.key.in_(bindparam("keys", expanding=True)), values.c.expires_at > bindparam("now")
)
_expired = (
    select(values.c.key)
    .where(values.c.expires_at <= bindparam("now"))
    .order_by(values.c.expires_at)
    .limit(bindparam("limit"))
    .with_for_update(skip_locked=True)
    .correlate(None)
)
_REMOVE_EXPIRED = delete(values).where(values.c.key.in_(_expired))


class ValueStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def put(
        self, new: Mapping[str, JsonValue], ttl: float, session_id: str | None, owner: Owner | None
    ) -> None:
        check_storable(new.values(), "A value")
        now = time.time()
        shared = {
            "session": session_id and digest(session_id),
            "owner": owner and digest(owner),
            "expires_at": now + ttl,
            "stored_at": now,
        }
        # Sorted, so that two transactions lock the rows in the same order.
        bodies = sorted((digest(key), encode_json(value)) for key, value in new.items())
        with self._database.writing(*filter(None, [session_id])) as connection:
            if session_id is not None:
                found = self._database.run(connection, queries.SESSION, {"id": session_id})
                if not found or found[0].usage_of is not None:
                    return
            entries = ({**shared, "key": key, "body": body} for key, body in bodies)
            self._database.run(connection, _PUT, *entries)
            # Each write removes more than it adds, so expired values never pile up.
            connection.execute(_REMOVE_EXPIRED, {"now": now, "limit": 100 + len(new)})

    def get(self, keys: Sequence[str]) -> dict[str, JsonValue]:
        names = {digest(key): key for key in keys}
        digests, found = list(names), {}
        with self._database.connect() as connection:
            for start in range(0, len(digests), _KEYS_PER_QUERY):
                wanted = {"keys": digests[start : start + _KEYS_PER_QUERY], "now": time.time()}
                for key, body in connection.execute(_GET, wanted).all():
                    found[names[key]] = from_json(body)
        return found

    def remove_expired(self) -> bool:
        """Remove some of the values that have expired, and say whether there may be more."""
        with self._database.writing() as connection:
            limits = {"now": time.time(), "limit": _REMOVED_AT_ONCE}
            return connection.execute(_REMOVE_EXPIRED, limits).rowcount == _REMOVED_AT_ONCE

    def erase_batch(self, wanted: SessionFilter) -> bool:
        """Erase some of the values that a filter names by owner or age. Say if more may match."""
        if wanted.session_id is not None or len(wanted.where) > 1:  # A value has one owner.
            return False
        conditions: list[ColumnElement[bool]] = [
            values.c.owner == digest(owner) for owner in wanted.where.items()
        ]
        if wanted.before:
            conditions += [has_no_session, values.c.stored_at < wanted.before.timestamp()]
        batch = select(values.c.key).where(*conditions).limit(_REMOVED_AT_ONCE).correlate(None)
        with self._database.writing() as connection:
            # Not the count: another erasure may have taken some of this batch.
            return bool(connection.execute(delete(values).where(values.c.key.in_(batch))).rowcount)
