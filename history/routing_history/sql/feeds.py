"""The buffered updates of detached turns."""

from sqlalchemy import bindparam, delete, select, text

from routing_history.sql.database import Database
from routing_history.sql.schema import updates

_APPEND = text(
    "INSERT INTO routing_client_updates (feed, position, session_key, body)"
    " SELECT :feed, :position, turn.session_key, :body FROM routing_client_turns AS turn"
    ' JOIN routing_client_sessions AS session ON session."key" = turn.session_key'
    " WHERE session.id = :session AND turn.id = :turn AND turn.status = 'running'"
    " ON CONFLICT DO NOTHING"
)
_of_feed = updates.c.feed == bindparam("feed")
_READ = (
    select(updates.c.body)
    .where(_of_feed, updates.c.position >= bindparam("start"))
    .order_by(updates.c.position)
)
REMOVE = delete(updates).where(_of_feed)


class FeedStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def append(self, session_id: str, turn_id: str, feed: str, position: int, chunk: str) -> None:
        values = {"session": session_id, "turn": turn_id, "feed": feed, "position": position}
        with self._database.writing(session_id, mode="unsynced") as connection:
            self._database.run(connection, _APPEND, values | {"body": chunk})

    def read(self, feed: str, start: int) -> list[str]:
        with self._database.connect() as connection:
            found = self._database.run(connection, _READ, {"feed": feed, "start": start})
        return [body for (body,) in found]
