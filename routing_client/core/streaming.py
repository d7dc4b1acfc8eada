"""A turn that runs as a task, read as a stream of updates."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import suppress
from typing import Any, Generic, Self

from routing_client.core.response import ChatResponse, ChatUpdate, T

READER_GRACE = 1.0
"""Seconds that a turn waits for a slow reader before it saves or runs a tool regardless."""

_running: set[asyncio.Task[Any]] = set()  # The event loop holds tasks only weakly.


class UpdateQueue:
    """Carries a turn's updates to the reader of its stream."""

    def __init__(self) -> None:
        self.queue: asyncio.Queue[ChatUpdate | None] = asyncio.Queue()
        self.send = self.queue.put_nowait

    async def let_reader_catch_up(self) -> None:
        """Give the reader its chance to stop the turn before a step that cannot be undone."""
        with suppress(TimeoutError):
            async with asyncio.timeout(READER_GRACE):
                await self.queue.join()


class ResponseStream(Generic[T]):
    """The updates of one turn. Leaving the loop over it, or closing it, stops the turn."""

    def __init__(self, run: Callable[[UpdateQueue], Coroutine[Any, Any, ChatResponse[T]]]) -> None:
        self._run = run
        self._queue: asyncio.Queue[ChatUpdate | None]
        self._task: asyncio.Task[ChatResponse] | None = None
        self._ended = False

    def __aiter__(self) -> AsyncIterator[ChatUpdate[T]]:
        return _Reader(self)

    async def __anext__(self) -> ChatUpdate[T]:
        if self._ended:
            raise StopAsyncIteration
        if self._task is None:
            self._task = self._start()
        else:
            self._queue.task_done()
        try:
            update = await self._queue.get()
        except asyncio.CancelledError:
            await self.aclose()
            raise
        if update is not None:
            return update
        if self._ended:
            raise StopAsyncIteration
        self._ended = True
        response = self._task.result()
        return ChatUpdate(route=response.route, response=response)

    async def aclose(self) -> None:
        """Stop the turn, and wait until its connection is closed and its session is free."""
        self._ended = True
        if self._task is not None and self._task.cancel():
            await asyncio.wait([self._task])

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    def __del__(self) -> None:
        self._abandon()

    def _start(self) -> asyncio.Task[ChatResponse]:
        updates = UpdateQueue()
        self._queue = updates.queue

        def finish(task: asyncio.Task[ChatResponse]) -> None:
            _running.discard(task)
            if not task.cancelled():
                task.exception()  # A reader who has left does not want it logged as unhandled.
            updates.send(None)

        task = asyncio.create_task(self._run(updates))
        task.add_done_callback(finish)
        _running.add(task)
        return task

    def _abandon(self) -> None:
        was_open, self._ended = not self._ended, True
        if was_open and self._task is not None:
            with suppress(RuntimeError):  # Its loop has closed, and the task with it.
                self._task.get_loop().call_soon_threadsafe(self._task.cancel)


class _Reader:
    """Held only by the `async for`, so `break` drops it even while a variable holds the stream."""

    def __init__(self, stream: ResponseStream) -> None:
        self._stream = stream

    def __aiter__(self) -> Self:
        return self

    def __anext__(self) -> Coroutine[Any, Any, ChatUpdate]:
        return self._stream.__anext__()

    async def aclose(self) -> None:
        await self._stream.aclose()

    def __del__(self) -> None:
        self._stream._abandon()
