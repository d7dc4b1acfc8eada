"""The SDK clients of one route. Each event loop has its own, as connections belong to a loop."""

import asyncio
import threading
import weakref
from collections.abc import AsyncGenerator, Callable
from typing import Any

from routing_adapters.threads import call_function

# A connection pool walks all its connections twice for each request. With 200 in one pool that
# doubles the cost of a call, so busy times are spread over several clients.
CALLS_PER_LANE = 16
_MAX_LANES = 16

# Two threads that import the SDKs at once can see each other's half-loaded modules.
_BUILDING = threading.Lock()


class Lane:
    """One SDK client. Entering it gives the client, and counts a call until the block ends."""

    def __init__(self, client: Any) -> None:
        self.client, self.calls = client, 0

    def __enter__(self) -> Any:
        self.calls += 1
        return self.client

    def __exit__(self, *error: object) -> None:
        self.calls -= 1


class _LoopLanes:
    def __init__(self) -> None:
        self.lanes: list[Lane] = []
        self.building = asyncio.Lock()
        self.keeper: AsyncGenerator[None, None] | None = None

    def free_lane(self) -> Lane | None:
        for lane in self.lanes:
            if lane.calls < CALLS_PER_LANE:
                return lane
        if len(self.lanes) < _MAX_LANES:
            return None
        return min(self.lanes, key=lambda lane: lane.calls)


class Lanes:
    """Builds clients as calls need them, and closes them with their loop or on `aclose`."""

    def __init__(self, build: Callable[[], Any]) -> None:
        self._build = build
        self._by_loop: dict[asyncio.AbstractEventLoop, _LoopLanes] = {}
        # Otherwise a dropped adapter's sockets would be collected before asyncio closes them.
        weakref.finalize(self, self._by_loop.clear).atexit = False

    async def take(self) -> Lane:
        loop = asyncio.get_running_loop()
        while True:
            own = self._by_loop.get(loop) or await self._start(loop)
            if lane := own.free_lane():
                return lane
            async with own.building:
                if own.keeper and not own.free_lane():
                    # On a thread, because importing an SDK takes seconds.
                    own.lanes.append(Lane(await call_function(self._build_alone)))

    async def aclose(self) -> None:
        for loop in self._by_loop.copy():
            if own := self._by_loop.pop(loop, None):
                keeper, own.keeper = own.keeper, None
                if keeper and loop is asyncio.get_running_loop():
                    await keeper.aclose()
                # Otherwise asyncio closes the dropped generator on its own loop.

    async def _start(self, loop: asyncio.AbstractEventLoop) -> _LoopLanes:
        for other in self._by_loop.copy():
            if other.is_closed():
                self._by_loop.pop(other, None)
        own = self._by_loop[loop] = _LoopLanes()
        own.keeper = _keep(own.lanes)
        await anext(own.keeper)
        return own

    def _build_alone(self) -> Any:
        with _BUILDING:
            return self._build()


async def _keep(lanes: list[Lane]) -> AsyncGenerator[None, None]:
    """A suspended generator is the one thing that `asyncio.run` finalises before its loop ends."""
    try:
        yield
    finally:
        while lanes:
            await lanes.pop().client.close()
