"""What all turns of one client share."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from routing_adapters.handoff.rendering import Renderer
from routing_client.core.contracts import Responder, Router
from routing_client.core.retry import RetryPolicy
from routing_client.core.routes import RouteTable
from routing_history.provider import ChatHistoryProvider


@dataclass(frozen=True, kw_only=True)
class Setup:
    routes: RouteTable
    history: ChatHistoryProvider
    router: Router | None
    responders: Sequence[Responder]
    summarizer: str | None
    retry: RetryPolicy
    max_tool_rounds: int
    renderer: Renderer = field(default_factory=Renderer)
    running_tools: set[asyncio.Task[None]] = field(default_factory=set)
    """A blocking tool outlives a cancelled turn, and closing the client waits for its result."""
