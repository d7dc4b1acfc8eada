"""Doing the slow loading before the first request, which would otherwise wait for it."""

import asyncio
import logging

from routing_adapters.providers.local import LocalAdapter
from routing_client.client import RoutePersistingRoutingChatClient
from routing_client.core.routes import warm_up
from routing_history.errors import HistoryError

logger = logging.getLogger("routing_client.gateway")


class Readiness:
    def __init__(self, client: RoutePersistingRoutingChatClient) -> None:
        self._client = client
        self._is_ready = False
        self._lock = asyncio.Lock()

    async def wait(self) -> None:
        """Load each route's SDK and open the store, once. A request meets any failure again."""
        async with self._lock:
            if not self._is_ready:
                await self._load()
                self._is_ready = True

    async def _load(self) -> None:
        for name, adapter in list(self._client.routes.items()):
            if isinstance(adapter, LocalAdapter):
                continue  # It may be gigabytes to download and to hold, and never be asked.
            try:
                await warm_up(adapter)
            except Exception as error:
                logger.warning("Route %r failed to load with %s", name, type(error).__name__)
        try:
            await self._client._store.load_head("readiness")
        except HistoryError as error:
            logger.warning("The store could not be opened: %s", error)
