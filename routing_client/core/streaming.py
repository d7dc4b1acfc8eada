"""A turn that runs as a task, read as a stream of updates."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Sequence
from contextlib import suppress
from typing import Any, Generic, Self

from routing_adapters.protocol import CallPiece, Completion
from routing_client.core.response import ChatResponse, ChatUpdate, T
from routing_history.messages import Message, Origin

READER_GRACE = 1.0
"""Seconds that a turn waits for a slow reader before it saves or runs a tool regardless."""

_running: set[asyncio.Task[Any]] = set()  # The event loop holds tasks only weakly.
_stopping: set[asyncio.Task[Any]] = set()


async def stopped_turns_saved() -> None:
    """`break` cannot wait for the turn that it stops, so what reads a session next waits here."""
    if _stopping:
        loop, current = asyncio.get_running_loop(), asyncio.current_task()
        if turns := [t for t in tuple(_stopping) if t.get_loop() is loop and t is not current]:
            await asyncio.wait(turns)


def updates_of(messages: Sequence[Message]) -> Iterator[ChatUpdate]:
    """Stored messages as the updates that they were, each text in one piece."""
    route = None
    for message in (message for message in messages if not message.private):
        if message.role == "assistant":
            route = message.origin.route if message.origin else None
            if message.reasoning:
                yield ChatUpdate(reasoning=message.reasoning, route=route)
            if message.text:
                yield ChatUpdate(text=message.text, route=route)
        yield from (ChatUpdate(route=route, tool_call=call) for call in message.tool_calls)
        yield from (ChatUpdate(route=route, tool_result=result) for result in message.tool_results)


class UpdateQueue:
    """Carries a turn's updates to the reader of its stream."""

    feed: str | None = None
    """For a detached turn, the name under which its updates are buffered in the store."""

    def __init__(self, *, is_detailed: bool = False) -> None:
        self.is_detailed = is_detailed
        self.queue: asyncio.Queue[ChatUpdate | None] = asyncio.Queue()
        self.reader_has_left = False
        self.speaker: Origin | None = None
        self.first_said_at: float | None = None
        self._unsaved: list[str] = []

    def send(self, update: ChatUpdate | None) -> None:
        """None says that the turn has ended."""
        self.queue.put_nowait(update)

    def mark_opened(self, turn_id: str, said_before: Sequence[Message]) -> None:
        """The turn's record is stored. An earlier try may have said something already."""

    def mark_closing(self) -> None:
        """The turn has its ending, so it is too late to stop it."""

    def say(
        self, speaker: Origin | None, text: str = "", reasoning: str = "", is_refusal: bool = False
    ) -> None:
        """Send a piece of an answer."""
        self.speaker = speaker
        self.first_said_at = self.first_said_at or time.monotonic()
        self._unsaved.append(text)
        route = speaker.route if speaker else None
        self.send(ChatUpdate(text, reasoning, route, is_refusal=is_refusal))

    def show_call(self, speaker: Origin, piece: CallPiece) -> None:
        self.first_said_at = self.first_said_at or time.monotonic()
        self.send(ChatUpdate(route=speaker.route, call_piece=piece))

    def say_whole(self, answer: Completion, speaker: Origin | None) -> None:
        if reasoning := answer.message.reasoning:
            self.say(speaker, reasoning=reasoning)
        if text := answer.message.text:
            self.say(speaker, text, is_refusal=answer.is_refusal)

    def mark_saved(self) -> None:
        self._unsaved.clear()

    def unsaved_text(self) -> str:
        """The text since the last save, without what the reader left unread."""
        text, unread = "".join(self._unsaved), 0
        while self.reader_has_left and not self.queue.empty():
            update = self.queue.get_nowait()
            unread += len(update.text) if update else 0
        return text[: max(len(text) - unread, 0)]

    async def let_reader_catch_up(self) -> None:
        """Give the reader its chance to stop the turn before a step that cannot be undone."""
        with suppress(TimeoutError):
            async with asyncio.timeout(READER_GRACE):
                await self.queue.join()


class ResponseStream(Generic[T]):
    """The updates of one turn. Leaving the loop over it, or closing it, stops the turn."""

    def __init__(
        self,
        run: Callable[[UpdateQueue], Coroutine[Any, Any, ChatResponse[T]]],
        updates: UpdateQueue | None = None,
    ) -> None:
        self._run = run
        self._updates = updates or UpdateQueue()
        self._has_read = False
        self._queue = self._updates.queue
        self._task: asyncio.Task[ChatResponse] | None = None
        self._ended = False

    def __aiter__(self) -> AsyncIterator[ChatUpdate[T]]:
        return _Reader(self)

    async def __anext__(self) -> ChatUpdate[T]:
        if self._ended:
            raise StopAsyncIteration
        self._task = self._task or self._start()
        if self._has_read:
            self._queue.task_done()
        self._has_read = True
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
        self._ended = self._updates.reader_has_left = True
        if self._task is not None and self._task.cancel():
            await asyncio.wait([self._task])

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    def __del__(self) -> None:
        self._abandon()

    def _start(self) -> asyncio.Task[ChatResponse]:
        updates = self._updates

        def finish(task: asyncio.Task[ChatResponse]) -> None:
            _running.discard(task)
            _stopping.discard(task)
            if not task.cancelled():
                task.exception()  # A reader who has left does not want it logged as unhandled.
            updates.send(None)

        task = asyncio.create_task(self._run(updates))
        task.add_done_callback(finish)
        _running.add(task)
        return task

    def _abandon(self) -> None:
        was_open, self._ended = not self._ended, True
        if was_open and self._task is not None and not self._task.done():
            self._updates.reader_has_left = True
            with suppress(RuntimeError):  # Its loop has closed, and the task with it.
                self._task.get_loop().call_soon_threadsafe(self._task.cancel)
                _stopping.add(self._task)
                if self._task.done():  # It has ended meanwhile, on another thread.
                    _stopping.discard(self._task)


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
