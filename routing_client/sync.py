"""The blocking view of a client."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable, Generator
from functools import wraps
from typing import TYPE_CHECKING, ParamSpec, Self, TypeVar

from routing_client.core.blocking import iterate_blocking, run_blocking

if TYPE_CHECKING:
    from routing_client.client import RoutePersistingRoutingChatClient

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(method: Callable[P, Awaitable[T]]) -> Callable[P, T]:
    @wraps(method)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        return run_blocking(method(*args, **kwargs))

    return call


def _iterating(method: Callable[P, AsyncIterator[T]]) -> Callable[P, Generator[T, None, None]]:
    @wraps(method)
    def call(*args: P.args, **kwargs: P.kwargs) -> Generator[T, None, None]:
        async def start() -> AsyncIterator[T]:  # A detached turn starts at once, on that loop.
            return method(*args, **kwargs)

        return iterate_blocking(run_blocking(start()))

    return call


class SyncClient:
    """Every method of the client, blocking."""

    def __init__(self, client: RoutePersistingRoutingChatClient) -> None:
        self.get_response = _blocking(client.get_response)
        self.get_streaming_response = _iterating(client.get_streaming_response)
        self.follow = _iterating(client.follow)
        self.stop = _blocking(client.stop)
        self.pending_calls = _blocking(client.pending_calls)
        self.dispatch = _blocking(client.dispatch)
        self.dispatch_streaming = _iterating(client.dispatch_streaming)
        self._client = client
        self.routes = client.routes
        self.add_route = client.add_route
        self.remove_route = client.remove_route
        self.get_active_route = _blocking(client.get_active_route)
        self.set_active_route = _blocking(client.set_active_route)
        self.reset_active_route = _blocking(client.reset_active_route)
        self.move_sessions = _blocking(client.move_sessions)
        self.score = _blocking(client.score)
        self.get_report = _blocking(client.get_report)
        self.compare = _blocking(client.compare)
        self.preview_route = _blocking(client.preview_route)
        self.get_messages = _blocking(client.get_messages)
        self.get_turns = _blocking(client.get_turns)
        self.get_log = _blocking(client.get_log)
        self.add_messages = _blocking(client.add_messages)
        self.retract_messages = _blocking(client.retract_messages)
        self.get_session = _blocking(client.get_session)
        self.update_session = _blocking(client.update_session)
        self.list_sessions = _blocking(client.list_sessions)
        self.get_usage = _blocking(client.get_usage)
        self.fork_session = _blocking(client.fork_session)
        self.delete_session = _blocking(client.delete_session)
        self.delete_sessions = _blocking(client.delete_sessions)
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
