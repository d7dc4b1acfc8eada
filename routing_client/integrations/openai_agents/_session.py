"""A session on the client's log."""

import sys
from itertools import takewhile
from typing import Any, cast

from agents import SessionABC, SessionSettings, TResponseInputItem
from agents.memory.session_settings import resolve_session_limit

from routing_client.client import RoutePersistingRoutingChatClient
from routing_client.integrations._dual_errors import raised_as
from routing_client.integrations.openai_agents._errors import ERRORS
from routing_client.integrations.openai_agents._reading import is_input, read_items
from routing_client.integrations.openai_agents._writing import write_log
from routing_history.limits import check_session_id


class RoutingSession(SessionABC):
    """Keeps a run's items in the client's log, as ordinary messages."""

    def __init__(
        self,
        client: RoutePersistingRoutingChatClient,
        session_id: str,
        *,
        session_settings: SessionSettings | None = None,
    ) -> None:
        with raised_as(ERRORS):
            check_session_id(session_id)
        self.session_id = session_id
        self.session_settings = session_settings
        self._client = client

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        with raised_as(ERRORS):
            items: list[Any] = write_log(await self._client.get_messages(self.session_id))
        limit = resolve_session_limit(limit, self.session_settings)
        return items if limit is None else items[max(len(items) - limit, 0) :]

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        """Append items. Input that a failed run has left unanswered is not stored again."""
        with raised_as(ERRORS):
            messages = read_items(items)
            if new_input := list(takewhile(is_input, messages)):
                log = await self._client.get_messages(self.session_id)
                if log[-len(new_input) :] == new_input:
                    del messages[: len(new_input)]
            await self._client.add_messages(self.session_id, messages)

    async def pop_item(self) -> TResponseInputItem | None:
        """Take back the last item. Its message stays in the session's export."""
        with raised_as(ERRORS):
            while retracted := await self._client.retract_messages(self.session_id):
                if items := write_log(retracted):  # A private message has none.
                    await self._client.add_messages(self.session_id, read_items(items[:-1]))
                    return cast(TResponseInputItem, items[-1])
        return None

    async def clear_session(self) -> None:
        """Take back every message. A route that the router chose from them goes with them."""
        with raised_as(ERRORS):
            await self._client.retract_messages(self.session_id, sys.maxsize)
            session = await self._client.get_session(self.session_id)
            if session and session.route_set_by == "router":
                await self._client.reset_active_route(self.session_id)
