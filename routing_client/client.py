"""The client."""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from os import PathLike
from typing import Any, Self

from routing_adapters.capabilities import SupportsClose, SupportsRouteCheck, offers
from routing_adapters.options import ChatOptions
from routing_adapters.protocol import ChatAdapter
from routing_adapters.registry import resolve_adapter
from routing_client.core.contracts import (
    Responder,
    Router,
    RoutingRequest,
    SupportsRespondersCheck,
    SupportsRoutesCheck,
)
from routing_client.core.response import ChatResponse, RoutePreview, T
from routing_client.core.retry import RetryPolicy
from routing_client.core.routes import RouteTable
from routing_client.core.streaming import ResponseStream
from routing_client.core.tools import ToolLike
from routing_client.sessions.methods import SessionMethods
from routing_client.sync import SyncClient
from routing_client.turns.deciding import FunctionRouter
from routing_client.turns.preview import preview
from routing_client.turns.spec import (
    CallSpec,
    Input,
    OutputType,
    read_input,
    read_spec,
)
from routing_client.turns.state import Setup
from routing_client.turns.turn import Turn
from routing_history.errors import ConfigurationError
from routing_history.limits import check_session_id
from routing_history.memory import InMemoryHistoryProvider
from routing_history.provider import ChatHistoryProvider
from routing_history.sessions import Commit, RouteChange
from routing_history.sql import SqlHistoryProvider


class RoutePersistingRoutingChatClient(SessionMethods):
    """A chat client whose sessions each have a route, stored with their history.

    Args:
        routes: Adapters or model strings, by name.
        default_route: Where a session starts; else the first route.
        history: A database URL or a provider; else history is kept in memory.
        fallbacks: For a route, the others that may answer when it fails.
        instructions: Sent with every request, and never stored.
        router: Chooses the route of a session that has none of its own.
        responders: May answer a user's turn before any route sees it.
        summarizer: The route that summarises turns that no longer fit a context window.
        retry: How long to keep trying a failing route.
        max_tool_rounds: How often one turn may run tools.
    """

    def __init__(
        self,
        routes: Mapping[str, ChatAdapter | str],
        *,
        default_route: str | None = None,
        history: ChatHistoryProvider | str | None = None,
        fallbacks: Mapping[str, Sequence[str]] | None = None,
        instructions: str | None = None,
        router: Router | Callable[[RoutingRequest], Any] | None = None,
        responders: Iterable[Responder] = (),
        summarizer: str | None = None,
        retry: RetryPolicy | None = None,
        max_tool_rounds: int = 20,
    ) -> None:
        _check_type("fallbacks", fallbacks or {}, Mapping, "a mapping such as {'deep': ['fast']}")
        _check_type("instructions", instructions or "", str, "text")
        _check_type("responders", responders, Iterable, "a list")
        _check_type("retry", retry, RetryPolicy | None, "a `RetryPolicy`")
        _check_type("max_tool_rounds", max_tool_rounds, int, "a whole number")
        self._routes = RouteTable(routes, default_route, fallbacks or {})
        if summarizer is not None:
            self._routes.get(summarizer, "It is named as the summarizer.")
        self._instructions = instructions
        self._history = _open_history(history)
        self._setup = Setup(
            routes=self._routes,
            history=self._history,
            router=_as_router(router),
            responders=tuple(map(_as_responder, responders)),
            summarizer=summarizer,
            retry=retry or RetryPolicy(),
            max_tool_rounds=max_tool_rounds,
        )
        self._check_routes(self.routes)

    @classmethod
    def from_config(cls, path: str | PathLike[str] = "routing.toml") -> Self:
        """Build a client from a TOML file."""
        from routing_client.config import read_config

        return cls(**read_config(path))

    def __repr__(self) -> str:
        return f"{type(self).__name__}(routes={list(self.routes)})"

    @cached_property
    def sync(self) -> SyncClient:
        """The same methods, blocking. They work from any thread, and in a notebook."""
        return SyncClient(self)

    # Turns

    async def get_response(
        self,
        input: Input,
        *,
        session_id: str,
        route: str | None = None,
        tools: Iterable[ToolLike] = (),
        options: ChatOptions | None = None,
        output_type: OutputType[T] | None = None,
        instructions: str | None = None,
    ) -> ChatResponse[T]:
        """Run one turn of a session.

        `route` overrides the session's for this turn alone. `instructions` follow the client's.
        """
        check_session_id(session_id)
        spec = self._spec(instructions, tools, options, output_type)
        return await self._turn(spec, input, session_id, route).with_history()

    def get_streaming_response(
        self,
        input: Input,
        *,
        session_id: str,
        route: str | None = None,
        tools: Iterable[ToolLike] = (),
        options: ChatOptions | None = None,
        output_type: OutputType[T] | None = None,
        instructions: str | None = None,
    ) -> ResponseStream[T]:
        """`get_response` as a stream of updates, the last of which carries the reply."""
        check_session_id(session_id)
        spec = self._spec(instructions, tools, options, output_type)
        return ResponseStream(self._turn(spec, input, session_id, route).with_history)

    async def dispatch(
        self,
        messages: Input,
        *,
        session_id: str | None = None,
        route: str | None = None,
        tools: Iterable[ToolLike] = (),
        options: ChatOptions | None = None,
        output_type: OutputType[T] | None = None,
        instructions: str | None = None,
    ) -> ChatResponse[T]:
        """Make one model call on a transcript that you hold.

        It stores the session's route and usage but no messages, and it runs no tools.
        """
        spec = self._spec(instructions, tools, options, output_type)
        return await self._turn(spec, messages, session_id, route).on_transcript()

    def dispatch_streaming(
        self,
        messages: Input,
        *,
        session_id: str | None = None,
        route: str | None = None,
        tools: Iterable[ToolLike] = (),
        options: ChatOptions | None = None,
        output_type: OutputType[T] | None = None,
        instructions: str | None = None,
    ) -> ResponseStream[T]:
        """`dispatch` as a stream of updates, the last of which carries the reply."""
        spec = self._spec(instructions, tools, options, output_type)
        return ResponseStream(self._turn(spec, messages, session_id, route).on_transcript)

    # Routes

    @property
    def routes(self) -> Mapping[str, ChatAdapter]:
        """The adapters by name, read-only."""
        return self._routes.adapters

    @property
    def default_route(self) -> str:
        return self._routes.default

    def add_route(self, name: str, adapter: ChatAdapter | str, *, replace: bool = False) -> None:
        adapter = resolve_adapter(adapter)
        self._check_routes({**self.routes, name: adapter})
        self._routes.add(name, adapter, replace=replace)

    def remove_route(self, name: str) -> None:
        """Remove a route. A session that is stored on it raises until it is moved."""
        self._routes.get(name)
        if name == self._setup.summarizer:
            raise ConfigurationError(f"Route {name!r} is the summarizer, so it cannot be removed.")
        self._check_routes({other: a for other, a in self.routes.items() if other != name})
        self._routes.remove(name)

    async def get_active_route(self, session_id: str) -> str:
        """The session's own route, else the default."""
        check_session_id(session_id)
        head = await self._history.load_head(session_id)
        return self._routes.stored_route(head) or self._routes.default

    async def set_active_route(self, session_id: str, route: str) -> None:
        """Move a session. A turn that is under way finishes on its old route."""
        check_session_id(session_id)
        self._routes.get(route)
        change = RouteChange(route, "application")
        await self._history.commit(Commit(session_id=session_id, route=change))

    async def reset_active_route(self, session_id: str) -> None:
        """Clear a session's route, so that the router or the default decides again."""
        if await self.get_session(session_id):
            change = RouteChange(None, "application")
            await self._history.commit(Commit(session_id=session_id, route=change))

    async def preview_route(
        self,
        session_id: str,
        route: str,
        *,
        tools: Iterable[ToolLike] = (),
        options: ChatOptions | None = None,
        instructions: str | None = None,
    ) -> RoutePreview:
        """What the session's next turn would change on `route`. Nothing is sent or stored."""
        check_session_id(session_id)
        spec = self._spec(instructions, tools, options, None)
        return await preview(self._setup, session_id, self._routes.get(route), spec)

    # Lifetime

    async def aclose(self) -> None:
        """Wait for running tools, then close connections. A later call opens them again."""
        setup, loop = self._setup, asyncio.get_running_loop()
        if tools := [task for task in tuple(setup.running_tools) if task.get_loop() is loop]:
            await asyncio.wait(tools)
        for part in (*self.routes.values(), setup.router, *setup.responders, self._history):
            if offers(part, SupportsClose):
                await part.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    def _spec(
        self,
        instructions: str | None,
        tools: Iterable[ToolLike],
        options: ChatOptions | None,
        output_type: OutputType[Any] | None,
    ) -> CallSpec:
        _check_type("instructions", instructions or "", str, "text")
        joined = "\n\n".join(filter(None, (self._instructions, instructions)))
        return read_spec(joined, tools, options, output_type)

    def _turn(
        self, spec: CallSpec, input: Input, session_id: str | None, route: str | None
    ) -> Turn:
        if session_id is not None:
            check_session_id(session_id)
        if route is not None:
            self._routes.get(route)
        return Turn(self._setup, spec, read_input(input), session_id, route)

    def _check_routes(self, routes: Mapping[str, ChatAdapter]) -> None:
        for decider in (self._setup.router, *self._setup.responders):
            if offers(decider, SupportsRoutesCheck):
                decider.check_routes(routes)
        for responder in self._setup.responders:
            if offers(responder, SupportsRespondersCheck):
                responder.check_responders(self._setup.responders)
        for name, adapter in routes.items():
            if offers(adapter, SupportsRouteCheck):
                adapter.check_as_route(name, routes)


def _check_type(name: str, value: object, kind: Any, wanted: str) -> None:
    if not isinstance(value, kind):
        raise ConfigurationError(f"`{name}` is a {type(value).__name__}. It must be {wanted}.")


def _open_history(history: ChatHistoryProvider | str | None) -> ChatHistoryProvider:
    if history is None:
        return InMemoryHistoryProvider()
    if isinstance(history, str):
        return SqlHistoryProvider(history)
    if not hasattr(history, "load_head"):
        raise ConfigurationError(
            f"`history` is a {type(history).__name__}. Give a URL such as 'sqlite:///chats.db', "
            "`SqlHistoryProvider(engine)` or another `ChatHistoryProvider`."
        )
    return history


def _as_router(router: Any) -> Router | None:
    if router is None or offers(router, Router):
        checked: Router | None = router
        return checked
    if callable(router):
        return FunctionRouter(router)
    raise ConfigurationError("`router` must be one function, or one object with a `choose` method.")


def _as_responder(responder: Responder) -> Responder:
    if not offers(responder, Responder):
        raise ConfigurationError(f"A {type(responder).__name__} has no `respond` method.")
    return responder
