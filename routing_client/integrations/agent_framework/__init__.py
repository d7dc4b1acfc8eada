"""Microsoft Agent Framework: a chat client for `Agent`, and a history provider."""

from routing_history.extras import requires_extra

with requires_extra("agent-framework"):
    from routing_client.integrations.agent_framework._history import RoutingHistoryProvider
    from routing_client.integrations.agent_framework._model import RoutingChatClient

__all__ = ["RoutingChatClient", "RoutingHistoryProvider"]
