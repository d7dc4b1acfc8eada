"""The client as a LangChain chat model."""

from routing_history.extras import requires_extra

with requires_extra("langchain"):
    from routing_client.integrations.langchain._model import RoutingChatModel

__all__ = ["RoutingChatModel"]
