"""An HTTP server that speaks Chat Completions, Responses and Anthropic Messages for a client."""

from routing_history.extras import requires_extra

with requires_extra("gateway"):
    from routing_client.gateway.app import create_app

__all__ = ["create_app"]
