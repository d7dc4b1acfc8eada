"""The HTTP clients of one route, kept for each event loop."""

import asyncio
import threading
import weakref
from collections.abc import AsyncGenerator, Callable
from typing import Any

from routing_adapters.threads import call_function
from routing_history.forks import MAX_WAIT, fork_safe

# httpx2's pool walks all of its connections whenever a request starts or ends. With 200 calls
# under way, a call took 1.4 ms of CPU on one client and 0.9 ms on clients of 16 calls each.
CALLS_PER_CLIENT = 16
_MAX_CLIENTS = 16

# Two threads that import the SDKs at once can see each other's half-loaded modules.
_BUILDING = fork_safe(threading.Lock(), wait=MAX_WAIT)


class PooledClient:
    """One client of a pool. Entering it gives the client, and counts a call until the exit."""

    def __init__(self, client: Any) -> None:
        self.client, self.calls = client, 0

    def __enter__(self) -> Any:
        self.calls += 1
        return self.client

    def __exit__(self, *error: object) -> None:
        self.calls -= 1


class _LoopClients:
    def __init__(self) -> None:
        self.clients: list[PooledClient] = []
        self.building = asyncio.Lock()
        self.closer: AsyncGenerator[None, None] | None = None

    def available(self) -> PooledClient | None:
        for client in self.clients:
            if client.calls < CALLS_PER_CLIENT:
                return client
        if len(self.clients) < _MAX_CLIENTS:
            return None
        return min(self.clients, key=lambda client: client.calls)


class ClientPool:
    """Builds clients as calls need them, and closes them with their event loop or on `aclose`.

    Each loop has its own, because a connection belongs to the loop that opened it. `build` runs
    on a thread, and returns an object whose async method `close` names.
    """

    def __init__(self, build: Callable[[], Any], close: str = "close") -> None:
        self._build, self._close = build, close
        self._by_loop: dict[asyncio.AbstractEventLoop, _LoopClients] = {}
        # Otherwise a dropped adapter's sockets would be collected before asyncio closes them.
        weakref.finalize(self, self._by_loop.clear).atexit = False

    async def take(self) -> PooledClient:
        loop = asyncio.get_running_loop()
        while True:
            own = self._by_loop.get(loop) or await self._start(loop)
            if client := own.available():
                return client
            async with own.building:
                if own.closer and not own.available():
                    # Importing an SDK takes seconds, which must not block the loop.
                    own.clients.append(PooledClient(await call_function(self._build_alone)))

    async def aclose(self) -> None:
        """Clients that are in use stay open, since a call that is cut would be sent again."""
        for loop, own in self._by_loop.copy().items():
            if not any(client.calls for client in own.clients):
                self._by_loop.pop(loop, None)
                closer, own.closer = own.closer, None
                # Another loop's generator is only dropped, and asyncio closes it on that loop.
                if closer and loop is asyncio.get_running_loop():
                    await closer.aclose()

    async def _start(self, loop: asyncio.AbstractEventLoop) -> _LoopClients:
        for other in self._by_loop.copy():
            if other.is_closed():
                self._by_loop.pop(other, None)
        own = self._by_loop[loop] = _LoopClients()
        own.closer = _close_at_shutdown(own.clients, self._close)
        await anext(own.closer)
        return own

    def _build_alone(self) -> Any:
        with _BUILDING:
            return self._build()


async def _close_at_shutdown(clients: list[PooledClient], close: str) -> AsyncGenerator[None, None]:
    """A suspended generator is the one thing that `asyncio.run` finalises before its loop ends."""
    try:
        yield
    finally:
        while clients:
            await getattr(clients.pop().client, close)()
