"""The OpenAI Agents SDK: a `Model` and a `Session`."""

from routing_history.extras import requires_extra

with requires_extra("openai-agents"):
    from routing_client.integrations.openai_agents._history import RoutingSession
    from routing_client.integrations.openai_agents._model import RoutingModel

__all__ = ["RoutingModel", "RoutingSession"]
