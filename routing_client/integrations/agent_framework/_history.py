"""A history provider on the client's log."""

from collections.abc import Sequence
from typing import Any

import agent_framework as af

from routing_client.client import RoutePersistingRoutingChatClient
from routing_client.integrations._errors import raised_as
from routing_client.integrations.agent_framework._errors import history_error
from routing_client.integrations.agent_framework._messages import read_messages, write_message
from routing_client.transcripts.envelopes import enveloped
from routing_client.transcripts.scope import incarnation_of, is_erased

_INCARNATION = "routing_client_incarnation"


class RoutingHistoryProvider(af.HistoryProvider):
    """Keeps an agent's messages in the client's log, under the `AgentSession`'s id.

    `settings` are those of the framework's `HistoryProvider`, such as `load_messages`.
    """

    def __init__(
        self,
        client: RoutePersistingRoutingChatClient,
        source_id: str = "routing_client",
        **settings: Any,
    ) -> None:
        super().__init__(source_id, **settings)
        self._client = client

    async def before_run(self, *, context: af.SessionContext, **run: Any) -> None:
        with raised_as(history_error):
            context.metadata[_INCARNATION] = await incarnation_of(self._client, context.session_id)
        await super().before_run(context=context, **run)

    async def after_run(self, *, context: af.SessionContext, **run: Any) -> None:
        """Store the run's messages, unless its session has been erased meanwhile."""
        incarnation = context.metadata.get(_INCARNATION)
        if not await is_erased(self._client, context.session_id, incarnation):
            await super().after_run(context=context, **run)

    async def get_messages(self, session_id: str | None, **kwargs: Any) -> list[af.Message]:
        with raised_as(history_error):
            log = await self._client.get_messages(session_id or "")
        return [write_message(entry) for entry in enveloped(log)]

    async def save_messages(
        self, session_id: str | None, messages: Sequence[af.Message], **kwargs: Any
    ) -> None:
        with raised_as(history_error):
            await self._client.add_messages(session_id or "", read_messages(messages))
