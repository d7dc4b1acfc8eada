"""A session on the client's log."""

import sys
from itertools import takewhile
from typing import Any, cast

from agents import AgentsException, SessionABC, SessionSettings, TResponseInputItem, UserError
from agents.memory.session_settings import resolve_session_limit

from routing_client.client import RoutePersistingRoutingChatClient
from routing_client.integrations._errors import MISTAKES, by_class, raised_as
from routing_client.integrations.openai_agents._reading import is_input, read_items
from routing_client.integrations.openai_agents._writing import write_log
from routing_client.transcripts.scope import incarnation_of, is_erased
from routing_history.errors import RoutingClientError
from routing_history.limits import check_session_id
from routing_history.messages import Message

sdk_error = by_class({**dict.fromkeys(MISTAKES, UserError), RoutingClientError: AgentsException})


class RoutingSession(SessionABC):
    """Keeps a run's items in the client's log, as ordinary messages."""

    def __init__(
        self,
        client: RoutePersistingRoutingChatClient,
        session_id: str,
        *,
        session_settings: SessionSettings | None = None,
    ) -> None:
        check_session_id(session_id)
        self.session_id = session_id
        self.session_settings = session_settings
        self._client = client
        self._incarnation: str | None = None
        """The session's, when it was last given input."""

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        with raised_as(sdk_error):
            items: list[Any] = write_log(await self._client.get_messages(self.session_id))
        limit = resolve_session_limit(limit, self.session_settings)
        return items if limit is None else items[max(len(items) - limit, 0) :]

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        """Append items. Input that a failed run has left unanswered is not stored again.

        Nor is the output of a run whose session has been erased since its input.
        """
        with raised_as(sdk_error):
            messages = read_items(items)
            has_input = any(map(is_input, messages))
            if not has_input and await is_erased(self._client, self.session_id, self._incarnation):
                return
            opening = _perhaps_stored(messages)
            if opening and await _ends_with(self._client, self.session_id, opening):
                del messages[: len(opening)]
            await self._client.add_messages(self.session_id, messages)
            if has_input:
                self._incarnation = await incarnation_of(self._client, self.session_id)

    async def pop_item(self) -> TResponseInputItem | None:
        """Take back the last item. Its message stays in the session's export."""
        with raised_as(sdk_error):
            while retracted := await self._client.retract_messages(self.session_id):
                if items := write_log(retracted):  # A private message has none.
                    await self._client.add_messages(self.session_id, read_items(items[:-1]))
                    return cast(TResponseInputItem, items[-1])
        return None

    async def clear_session(self) -> None:
        """Take back every message. A route that the router chose from them goes with them."""
        with raised_as(sdk_error):
            await self._client.retract_messages(self.session_id, sys.maxsize)
            session = await self._client.get_session(self.session_id)
            if session and session.route_set_by == "router":
                await self._client.reset_active_route(self.session_id)


async def store_refusal(
    client: RoutePersistingRoutingChatClient, session_id: str, asked: Message, refusal: Message
) -> None:
    """Answer the input, if a `RoutingSession` has stored it.

    The SDK raises on a refusal without storing it, and whatever continues the log needs it.
    """
    if await _ends_with(client, session_id, [asked]):
        await client.add_messages(session_id, refusal)


def _perhaps_stored(messages: list[Message]) -> list[Message]:
    """The input, by an earlier try of the run, or else a responder's reply, by `store_refusal`."""
    replies = [m for m in messages[:1] if m.origin is not None and m.origin.route is None]
    return replies or list(takewhile(is_input, messages))


async def _ends_with(
    client: RoutePersistingRoutingChatClient, session_id: str, messages: list[Message]
) -> bool:
    return (await client.get_messages(session_id))[-len(messages) :] == messages
