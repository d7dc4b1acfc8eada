"""Small values that are kept for a time, under keys of the caller's."""

import time
from collections.abc import Mapping, Sequence

from pydantic import JsonValue
from pydantic_core import from_json
from sqlalchemy import bindparam, delete, select, text

from routing_history.limits import check_storable
from routing_history.sessions import Owner
from routing_history.sql.database import Database
from routing_history.sql.rows import digest, encode_json
from routing_history.sql.schema import values

_KEYS_PER_QUERY = 5000
_PUT = text(
    "INSERT INTO routing_client_values VALUES (:key, :session, :owner, :expires_at, :body)"
    ' ON CONFLICT ("key") DO UPDATE SET session = excluded.session, owner = excluded.owner,'
    " expires_at = excluded.expires_at, body = excluded.body"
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
        if not new:
            return
        check_storable(new.values(), "A value")
        now = time.time()
        shared = {
            "session": session_id and digest(session_id),
            "owner": owner and digest(owner),
            "expires_at": now + ttl,
        }
        # Sorted, so that two transactions lock the rows in the same order.
        bodies = sorted((digest(key), encode_json(value)) for key, value in new.items())
        with self._database.writing() as connection:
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
