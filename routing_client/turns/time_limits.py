"""How long work may run: a turn's time limit, and the wait for all work when the client closes."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, Self, TypeVar

from routing_client.core.errors import TurnTimeoutError
from routing_history.forks import after_fork_in_child

T = TypeVar("T")

_TIME_TO_SAVE = 5.0


class Job(Future[None]):
    """A turn, or a tool that may outlive its turn. It is done once that has saved."""

    def __init__(self, stop: Callable[[], object] | None) -> None:
        super().__init__()
        self.loop, self.stop = asyncio.get_running_loop(), stop
        self.set_running_or_notify_cancel()  # So that a waiter who gives up cannot cancel it.

    def stop_if_running(self) -> None:
        if self.stop and not self.done():
            self.stop()


_inside: ContextVar[tuple[Job, ...]] = ContextVar("running_jobs", default=())


class RunningWork:
    def __init__(self) -> None:
        self._jobs: set[Job] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        after_fork_in_child(self._forget)

    @contextmanager
    def job(self, stop: Callable[[], object] | None = None) -> Iterator[None]:
        """Count the block as work. `stop` is called on its loop if closing cannot wait for it."""
        self._jobs.add(job := Job(stop))
        token = _inside.set((*_inside.get(), job))
        try:
            yield
        finally:
            self._jobs.discard(job)
            job.set_result(None)
            with suppress(ValueError):  # A collector is closing the turn from another context.
                _inside.reset(token)

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run work that may outlive its turn."""

        async def run() -> None:
            with self.job():
                await work

        self._tasks.add(task := asyncio.create_task(run()))  # The loop holds tasks only weakly.
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: work.close())  # It may be cancelled before it begins.
        return task

    async def finish(self, timeout: float) -> None:
        """Wait for the work. The turns that are left after `timeout` are stopped, and save."""
        await asyncio.sleep(0)  # A detached turn that was only just sent has yet to begin.
        if await self._wait(timeout, self._others):
            return
        turns = [job for job in self._others() if job.stop]
        for job in turns:
            job.loop.call_soon_threadsafe(job.stop_if_running)
        await self._wait(_TIME_TO_SAVE, lambda: [job for job in turns if not job.done()])

    async def _wait(self, seconds: float, jobs: Callable[[], list[Job]]) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while running := jobs():
                    await asyncio.wrap_future(running[0])
        return not jobs()

    def _forget(self) -> None:
        self._jobs = set()

    def _others(self) -> list[Job]:
        """A turn or a tool that closes the client cannot wait for itself."""
        own = _inside.get()
        return [job for job in self._jobs.copy() if job not in own and job.loop.is_running()]


class TimeLimit:
    """Ends a turn when its `timeout` has passed, or when the client cannot wait for it to close."""

    def __init__(self, seconds: float | None, running: RunningWork) -> None:
        self._seconds, self._timeout = seconds, asyncio.timeout(seconds)
        self._job = running.job(self._expire)
        self._is_lifted = False

    async def __aenter__(self) -> Self:
        self._cancellations = _cancellations()
        await self._timeout.__aenter__()
        self._job.__enter__()
        return self

    async def __aexit__(self, *error: Any) -> None:
        self._job.__exit__(None, None, None)
        try:
            await self._timeout.__aexit__(*error)
        except TimeoutError:
            raise TurnTimeoutError(self._seconds) from None

    def lift(self) -> None:
        """Let the turn's last commit end as it will."""
        self._is_lifted = True
        if not self._timeout.expired():
            self._timeout.reschedule(None)

    def cause_of(self, error: BaseException) -> BaseException:
        """A `TurnTimeoutError` for a cancellation that this limit alone has caused."""
        is_ours = self._timeout.expired() and _cancellations() <= self._cancellations + 1
        if is_ours and isinstance(error, asyncio.CancelledError):
            return TurnTimeoutError(self._seconds)
        return error

    def _expire(self) -> None:
        if not (self._is_lifted or self._timeout.expired()):
            self._seconds = None
            self._timeout.reschedule(0)


def _cancellations() -> int:
    task = asyncio.current_task()
    return task.cancelling() if task else 0


async def uninterrupted(write: Coroutine[Any, Any, T]) -> T:
    """Finish a write of several steps even if cancelled, so that the next turn sees all of it."""
    task = asyncio.create_task(write)
    cancelled: asyncio.CancelledError | None = None
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError as error:
            cancelled = error
    if cancelled is None:
        return task.result()
    if not task.cancelled():
        task.exception()  # The cancellation is what the caller needs to see.
    raise cancelled
