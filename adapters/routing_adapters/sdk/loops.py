"""One SDK client for each event loop, since a connection belongs to the loop that opened it."""

import asyncio
import threading
from collections.abc import AsyncGenerator, Callable
from typing import Any

from routing_adapters.threads import call_function

# Two threads that import the SDKs at once can see each other's half-loaded modules.
_BUILDING = threading.Lock()


class _Slot:
    def __init__(self) -> None:
        self.lock = asyncio.Lock()
        self.client: Any = None
        self.keeper: AsyncGenerator[None, None] | None = None


_Slots = dict[asyncio.AbstractEventLoop, _Slot]


class LoopClients:
    """Builds a client on a loop's first call, and closes it with that loop or on `aclose`."""

    def __init__(self, build: Callable[[], Any]) -> None:
        self._build = build
        self._slots: _Slots = {}

    async def get(self) -> Any:
        loop = asyncio.get_running_loop()
        slot = self._slots.get(loop)
        if slot is None:
            self._forget_closed_loops()
            slot = self._slots[loop] = _Slot()
        if slot.client is None:
            async with slot.lock:
                if slot.client is None:
                    # On a thread, because importing an SDK takes seconds.
                    slot.client = await call_function(self._build_alone)
                    slot.keeper = _keep(self._slots, loop, slot.client)
                    await anext(slot.keeper)
        return slot.client

    async def aclose(self) -> None:
        for loop, slot in self._slots.copy().items():
            keeper, slot.keeper = slot.keeper, None
            if keeper is None:
                continue
            self._slots.pop(loop, None)
            if loop is asyncio.get_running_loop():
                await keeper.aclose()
            # Otherwise asyncio closes the dropped generator on its own loop.

    def _build_alone(self) -> Any:
        with _BUILDING:
            return self._build()

    def _forget_closed_loops(self) -> None:
        for loop in self._slots.copy():
            if loop.is_closed():
                self._slots.pop(loop, None)


async def _keep(
    slots: _Slots, loop: asyncio.AbstractEventLoop, client: Any
) -> AsyncGenerator[None, None]:
    """A suspended generator is the one thing that `asyncio.run` finalises before its loop ends."""
    try:
        yield
    finally:
        if (slot := slots.get(loop)) and slot.client is client:
            slots.pop(loop, None)
        await client.close()
