"""The threads on which a database is called, so that no event loop waits for it."""

from __future__ import annotations

import asyncio
import os
import threading
import time
import weakref
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from routing_history.errors import HistoryError
from routing_history.forks import after_fork_in_child, fork_safe

if TYPE_CHECKING:
    from routing_history.sql.database import Database

T = TypeVar("T")


class _SlowFailure(NamedTuple):
    """A call that waited for the database and then failed."""

    ended_at: float
    message: str


class _Queue:
    """Calls that take turns on a few threads."""

    def __init__(self, threads: int, slow_after: float) -> None:
        self.executor = ThreadPoolExecutor(threads, thread_name_prefix="routing-history")
        self._slow_after = slow_after
        self._slow_failure: _SlowFailure | None = None
        self._last_call: weakref.ref[Future[Any]] | None = None

    @property
    def is_idle(self) -> bool:
        call = self._last_call() if self._last_call else None
        return call is None or call.done()

    def submit(self, work: Callable[..., T], *args: Any) -> Future[T]:
        call = self.executor.submit(self._run, time.monotonic(), work, *args)
        self._last_call = weakref.ref(call)  # Its result may be a conversation.
        return call

    def _run(self, queued_at: float, work: Callable[..., T], *args: Any) -> T:
        # Otherwise each of 200 calls behind a locked database would wait out a timeout in turn.
        failure = self._slow_failure
        if failure and failure.ended_at - queued_at > self._slow_after:
            raise HistoryError(failure.message)
        started_at = time.monotonic()
        try:
            result = work(*args)
        except HistoryError as error:
            if (now := time.monotonic()) - started_at > self._slow_after:
                self._slow_failure = _SlowFailure(now, str(error))
            raise
        self._slow_failure = None
        return result


class Workers:
    """Runs blocking calls for any event loop. Threads start when they are needed."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = fork_safe(threading.RLock())
        self._open_queues()
        after_fork_in_child(self._notice_fork)

    def may_read_in_place(self) -> bool:
        self._notice_fork()
        return self._database.reads_never_wait

    def may_write_in_place(self) -> bool:
        """Not while the writer's thread has work, for it would have to poll for the lock."""
        return self.may_read_in_place() and self._writes.is_idle

    def start(self, work: Callable[..., T], *args: Any, writes: bool = False) -> Future[T]:
        self._notice_fork()
        with self._lock:
            return (self._writes if writes else self._reads).submit(work, *args)

    async def read(self, work: Callable[..., T], *args: Any) -> T:
        return await asyncio.wrap_future(self.start(work, *args))

    async def write(self, work: Callable[..., T], *args: Any) -> T:
        job = self.start(work, *args, writes=True)
        try:
            return await asyncio.wrap_future(job)
        except asyncio.CancelledError:
            # A write that has begun must not land in the middle of the session's next turn.
            job.cancel()
            while not job.done():
                with suppress(Exception, asyncio.CancelledError):
                    await asyncio.wrap_future(job)
            raise

    def close(self) -> None:
        """Wait for the calls under way, then end the threads and the connections."""
        self._notice_fork()
        if self._database.lives_in_connection:
            return
        with self._lock:
            queues = self._reads, self._writes
            self._open_queues()
        for queue in queues:
            queue.executor.shutdown()
        self._database.disconnect()

    def _open_queues(self) -> None:
        database, slow_after = self._database, self._database.timeout / 2
        self._pid = os.getpid()
        self._reads = self._writes = _Queue(database.threads, slow_after)
        if database.has_writer_thread:
            self._writes = _Queue(1, slow_after)

    def _notice_fork(self) -> None:
        """A forked process inherits no threads, and must not share its parent's connections.

        Each call checks too, because a server that forks from C may run none of Python's hooks.
        """
        if self._pid != os.getpid():
            with self._lock:
                if self._pid != os.getpid():
                    self._database.drop_inherited_connections()
                    self._open_queues()
