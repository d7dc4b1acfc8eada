"""Running async work from blocking code, on one event loop with a thread of its own."""

import asyncio
import sys
import threading
from collections.abc import AsyncIterator, Awaitable, Generator
from contextlib import suppress
from typing import TypeVar

from routing_history.errors import InvalidInputError
from routing_history.forks import after_fork_in_child, fork_safe

T = TypeVar("T")


class _BackgroundLoop:
    """An event loop whose thread starts on first use, and again in a forked child."""

    def __init__(self) -> None:
        self.thread: threading.Thread | None = None
        # A child keeps its parent's loop, whose sockets would be disturbed if it were collected.
        self._loops: list[asyncio.AbstractEventLoop] = []
        self._starting = fork_safe(threading.Lock())
        after_fork_in_child(self._forget_thread)

    def get(self) -> asyncio.AbstractEventLoop:
        with self._starting:
            if self.thread is None:
                self._loops.append(asyncio.new_event_loop())
                thread = threading.Thread(target=self._run, name="routing-client-sync", daemon=True)
                thread.start()
                self.thread = thread
            return self._loops[-1]

    def _run(self) -> None:
        while True:
            # These belong to one call, whose caller gets them.
            with suppress(SystemExit, KeyboardInterrupt):
                self._loops[-1].run_forever()

    def _forget_thread(self) -> None:
        self.thread = None


_background = _BackgroundLoop()


def run_blocking(work: Awaitable[T]) -> T:
    """Wait for `work` on the background loop. Ctrl-C cancels it."""
    if threading.current_thread() is _background.thread:
        if asyncio.iscoroutine(work):
            work.close()
        raise InvalidInputError(
            "A blocking call was made from async code inside another blocking call, which would "
            "wait for itself forever. In an async tool, await the client's own methods."
        )

    async def run() -> T:
        return await work

    future = asyncio.run_coroutine_threadsafe(run(), _background.get())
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
        if threading.current_thread() is not _background.thread and not sys.is_finalizing():
            run_blocking(items.aclose())  # type: ignore[attr-defined]
