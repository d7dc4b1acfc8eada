"""Real `openai` SDK clients whose `chat.completions` is served in this process."""

import httpx2
from openai import AsyncOpenAI, OpenAI

from routing_client.client import RoutePersistingRoutingChatClient
from routing_client.integrations.openai._shortcut import with_shortcut
from routing_client.integrations.openai._transport import Transport

__all__ = ["async_openai_client", "openai_client"]

_NOWHERE = "http://127.0.0.1:0/v1"  # Websockets bypass the transport, and cannot connect to this.


def openai_client(client: RoutePersistingRoutingChatClient, session_id: str) -> OpenAI:
    """An `OpenAI` for one session. `model="auto"` follows it, and a route's name overrides it."""
    http = httpx2.Client(transport=Transport(client, session_id))
    sdk = OpenAI(base_url=_NOWHERE, api_key="unused", max_retries=0, http_client=http)
    return with_shortcut(sdk)


def async_openai_client(client: RoutePersistingRoutingChatClient, session_id: str) -> AsyncOpenAI:
    """`openai_client`, as an `AsyncOpenAI`."""
    http = httpx2.AsyncClient(transport=Transport(client, session_id))
    sdk = AsyncOpenAI(base_url=_NOWHERE, api_key="unused", max_retries=0, http_client=http)
    return with_shortcut(sdk)
