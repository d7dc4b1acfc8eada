"""Lists of sessions, and the filters that lists, totals and erasure share."""

import json
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, time

from routing_history.errors import HistoryError, InvalidInputError
from routing_history.limits import check_description, check_session_id
from routing_history.provider import Store
from routing_history.sessions import ListPosition, SessionFilter, SessionHead, SessionOrder

_POSITION_SECONDS = 24 * 60 * 60


def read_filter(
    session_id: str | None = None,
    where: Mapping[str, str] | None = None,
    before: date | None = None,
) -> SessionFilter:
    """A caller's arguments, checked."""
    if session_id is not None:
        check_session_id(session_id)
    where = {} if where is None else where
    check_description(None, where)
    moment = read_moment("before", before)
    return SessionFilter(session_id=session_id, where=dict(where), before=moment)


def read_moment(name: str, moment: date | None) -> datetime | None:
    """A time with a zone, or the start of a day in UTC."""
    if isinstance(moment, datetime):
        if moment.utcoffset() is None:
            raise InvalidInputError(
                f"`{name}` has no time zone, so it could mean any of several moments. "
                "Give one, as in `datetime.now(UTC)`."
            )
        return moment
    if isinstance(moment, date):
        return datetime.combine(moment, time(), UTC)
    if moment is not None:
        raise InvalidInputError(f"`{name}` must be a datetime or a date, not {moment!r}.")
    return None


async def find_page(
    history: Store,
    sessions: SessionFilter,
    search: str | None,
    order: SessionOrder,
    after: str | None,
    limit: int,
) -> list[SessionHead]:
    """One page of a list. It goes on from where the page that ended with `after` left off."""

    def position_key(session_id: str) -> str:
        return json.dumps(["list position", session_id, sorted(sessions.where.items()), search])

    position = None if after is None else ListPosition(after)
    if after is not None and order == "recent":
        position = await _recall_position(history, position_key(after), after)
    page = await history.find_heads(
        sessions, search=search, order=order, after=position, limit=limit
    )
    # The caller comes back with only an id. By then that session may have moved to the top of the
    # list or been deleted, and the request may reach another process.
    if page and order == "recent":
        key, seen_at = position_key(page[-1].id), page[-1].updated_at.isoformat()
        if await history.get_values([key]) != {key: seen_at}:
            with suppress(HistoryError):  # A store that cannot be written can still be listed.
                await history.put_values({key: seen_at}, ttl=_POSITION_SECONDS)
    return list(page)


async def _recall_position(history: Store, key: str, after: str) -> ListPosition:
    if seen_at := (await history.get_values([key])).get(key):
        return ListPosition(after, datetime.fromisoformat(str(seen_at)))
    if head := await history.load_head(after):
        return ListPosition(after, head.updated_at)
    raise InvalidInputError(
        f"There is no session {after!r} for the list to go on from. Start at the first page."
    )
