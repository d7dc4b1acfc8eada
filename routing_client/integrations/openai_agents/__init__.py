"""The OpenAI Agents SDK: a `Model` and a `Session`."""

from routing_history.extras import requires_extra

with requires_extra("openai-agents"):
    from routing_client.integrations.openai_agents._model import RoutingModel
    from routing_client.integrations.openai_agents._session import RoutingSession

__all__ = ["RoutingModel", "RoutingSession"]
