"""The client as a Pydantic AI model."""

from routing_history.extras import requires_extra

with requires_extra("pydantic-ai"):
    from routing_client.integrations.pydantic_ai._model import RoutingModel

__all__ = ["RoutingModel"]
