"""Whose text a request stores, and whether they have been erased while it ran."""

import logging
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from pydantic import JsonValue

from routing_client.client import RoutePersistingRoutingChatClient
from routing_history.errors import HistoryError
from routing_history.provider import Store
from routing_history.sessions import Owner

logger = logging.getLogger(__name__)

_LONGEST_REQUEST = 6 * 3600.0


@dataclass(frozen=True, slots=True)
class Scope:
    """Whose replies these are. They are erased with that session, or with that owner's."""

    session_id: str | None
    owner: Owner | None = None
    marker: str | None = field(default=None, compare=False)
    """The key of an empty value that stands in for a session: an erasure removes it too."""

    async def marked(self, store: Store) -> Self:
        """The scope of a request that begins now, and has no session to show an erasure."""
        marker = f"request:{secrets.token_hex(16)}"
        try:
            await store.put_values({marker: None}, ttl=_LONGEST_REQUEST, owner=self.owner)
        except HistoryError as error:  # A route can answer without the store.
            logger.warning("The start of a request could not be stored: %s", error)
            return self
        return replace(self, marker=marker)

    async def has_lost_marker(self, store: Store) -> bool:
        try:
            return self.marker is not None and not await store.get_values([self.marker])
        except HistoryError:  # The write that follows decides what a failing store costs.
            return False

    async def put(self, store: Store, values: Mapping[str, JsonValue], ttl: float) -> None:
        """Store values, and take them back if an erasure has come just before they landed."""
        await store.put_values(values, ttl=ttl, session_id=self.session_id, owner=self.owner)
        if any(values.values()) and await self.has_lost_marker(store):
            await store.put_values(dict.fromkeys(values), ttl=0, owner=self.owner)
            await store.put_values({}, ttl=0)  # This clears the text from the store's files.


async def incarnation_of(
    client: RoutePersistingRoutingChatClient, session_id: str | None
) -> str | None:
    """What tells a session from an erased one of the same id. None if it does not exist."""
    head = None if session_id is None else await client._store.load_head(session_id)
    return head.version.incarnation if head else None


async def is_erased(
    client: RoutePersistingRoutingChatClient, session_id: str | None, incarnation: str | None
) -> bool:
    """Whether a session that had this incarnation is gone, or has been made anew."""
    try:
        return incarnation is not None and incarnation != await incarnation_of(client, session_id)
    except HistoryError:  # The write that follows decides what a failing store costs.
        return False
