"""Running async work from blocking code, on one event loop with a thread of its own."""

import asyncio
import os
import sys
import threading
from collections.abc import AsyncIterator, Awaitable, Generator
from contextlib import suppress
from functools import cache
from typing import TypeVar

from routing_history.errors import InvalidInputError

T = TypeVar("T")

_THREAD_NAME = "routing-client-sync"
_starting = threading.Lock()


@cache
def _loop(process: int) -> asyncio.AbstractEventLoop:
    """Keyed by process, because a fork does not bring the thread along."""
    loop = asyncio.new_event_loop()

    def run() -> None:
        while True:
            with suppress(SystemExit, KeyboardInterrupt):  # One call's, which its caller gets.
                loop.run_forever()

    threading.Thread(target=run, name=_THREAD_NAME, daemon=True).start()
    return loop


def run_blocking(work: Awaitable[T]) -> T:
    """Wait for `work` on the background loop. Ctrl-C cancels it."""
    if threading.current_thread().name == _THREAD_NAME:
        if asyncio.iscoroutine(work):
            work.close()
        raise InvalidInputError(
            "A blocking call was made from async code inside another blocking call, which would "
            "wait for itself forever. In an async tool, await the client's own methods."
        )

    async def run() -> T:
        return await work

    with _starting:
        loop = _loop(os.getpid())
    future = asyncio.run_coroutine_threadsafe(run(), loop)
    try:
        while not future.done():
            with suppress(TimeoutError):  # An endless wait can sleep through Ctrl-C.
                future.exception(timeout=0.25)
        return future.result()
    finally:
        future.cancel()


def iterate_blocking(items: AsyncIterator[T]) -> Generator[T, None, None]:
    """Read an async iterator that has `aclose`, and close it when the reader leaves."""
    try:
        with suppress(StopAsyncIteration):
            while True:
                yield run_blocking(items.__anext__())
    finally:
        # A collector may run this on the loop's own thread, or after that thread has stopped.
        if threading.current_thread().name != _THREAD_NAME and not sys.is_finalizing():
            run_blocking(items.aclose())  # type: ignore[attr-defined]
