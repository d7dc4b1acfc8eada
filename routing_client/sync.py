"""The blocking view of a client. Its calls run on one event loop, on a thread of its own."""

from __future__ import annotations

import asyncio
import os
import sys
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Generator
from contextlib import suppress
from functools import cache, wraps
from typing import TYPE_CHECKING, ParamSpec, Self, TypeVar

from routing_history.errors import InvalidInputError

if TYPE_CHECKING:
    from routing_client.client import RoutePersistingRoutingChatClient

P = ParamSpec("P")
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


def _blocking(method: Callable[P, Awaitable[T]]) -> Callable[P, T]:
    @wraps(method)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        return run_blocking(method(*args, **kwargs))

    return call


def _iterating(method: Callable[P, AsyncIterator[T]]) -> Callable[P, Generator[T, None, None]]:
    @wraps(method)
    def call(*args: P.args, **kwargs: P.kwargs) -> Generator[T, None, None]:
        return iterate_blocking(method(*args, **kwargs))

    return call


class SyncClient:
    """Every method of the client, blocking."""

    def __init__(self, client: RoutePersistingRoutingChatClient) -> None:
        self.get_response = _blocking(client.get_response)
        self.get_streaming_response = _iterating(client.get_streaming_response)
        self.dispatch = _blocking(client.dispatch)
        self.dispatch_streaming = _iterating(client.dispatch_streaming)
        self._client = client
        self.routes = client.routes
        self.add_route = client.add_route
        self.remove_route = client.remove_route
        self.get_active_route = _blocking(client.get_active_route)
        self.set_active_route = _blocking(client.set_active_route)
        self.reset_active_route = _blocking(client.reset_active_route)
        self.preview_route = _blocking(client.preview_route)
        self.get_messages = _blocking(client.get_messages)
        self.add_messages = _blocking(client.add_messages)
        self.retract_messages = _blocking(client.retract_messages)
        self.get_session = _blocking(client.get_session)
        self.list_sessions = _blocking(client.list_sessions)
        self.get_usage = _blocking(client.get_usage)
        self.fork_session = _blocking(client.fork_session)
        self.delete_session = _blocking(client.delete_session)
        self.export_session = _blocking(client.export_session)
        self.import_session = _blocking(client.import_session)
        self.import_openai_conversation = _blocking(client.import_openai_conversation)
        self.close = _blocking(client.aclose)

    @property
    def default_route(self) -> str:
        return self._client.default_route

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
