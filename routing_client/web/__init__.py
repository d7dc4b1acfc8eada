"""A web chat to mount: the endpoints that the AI SDK's `useChat` speaks, and a page."""

from routing_history.extras import requires_extra

with requires_extra("gateway"):
    from routing_client.web.app import create_app

__all__ = ["create_app"]
