"""The client."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from os import PathLike
from typing import Any, Self

from routing_adapters.capabilities import SupportsClose, SupportsRouteCheck, offers
from routing_adapters.options import ChatOptions
from routing_adapters.protocol import ChatAdapter
from routing_client.core.budget import Budget
from routing_client.core.contracts import (
    Responder,
    Router,
    RoutingRequest,
    SupportsRespondersCheck,
    SupportsRoutesCheck,
)
from routing_client.core.hooks import Hooks
from routing_client.core.response import ChatResponse, RoutePreview, T
from routing_client.core.retry import RetryPolicy
from routing_client.core.routes import Route, RouteTable
from routing_client.core.streaming import ResponseStream, stopped_turns_saved
from routing_client.core.tools import ToolLike
from routing_client.sessions.methods import SessionMethods
from routing_client.sync import SyncClient
from routing_client.turns.approvals import pending_calls
from routing_client.turns.budgets import check_budgets
from routing_client.turns.deciding import FunctionRouter, move_note
from routing_client.turns.hook_runner import hook_methods
from routing_client.turns.preview import preview
from routing_client.turns.spec import (
    CallSpec,
    Input,
    OutputType,
    TurnRequest,
    read_input,
    read_spec,
)
from routing_client.turns.state import Setup
from routing_client.turns.turn import Turn
from routing_history.errors import ConfigurationError, SessionConflictError
from routing_history.limits import check_session_id
from routing_history.memory import InMemoryHistoryProvider
from routing_history.messages import ToolCallPart
from routing_history.provider import ChatHistoryProvider, require_extended
from routing_history.sessions import Commit, RouteChange
from routing_history.sql import SqlHistoryProvider


class RoutePersistingRoutingChatClient(SessionMethods):
    """A chat client whose sessions each have a route, stored with their history.

    Args:
        routes: Adapters, model strings or pools, by name.
        default_route: Where a session starts; else the first route.
        history: A database URL or a provider; else history is kept in memory.
        fallbacks: For a route, the others that may answer when it fails.
        instructions: Sent with every request, and never stored.
        router: Chooses the route of a session that has none of its own.
        responders: May answer a user's turn before any route sees it.
        summarizer: The route that summarises turns that no longer fit a context window.
        retry: How long to keep trying a failing route.
        max_tool_rounds: How often one turn may run tools.
        budgets: Limits on what a session or its owner may spend.
        hooks: See, and may change, each input, request, answer and tool result.

    Raises:
        ConfigurationError: A setting is malformed, or does not fit the others.
        UnknownRouteError: A setting names a route that is not among `routes`.
        ServiceManagedHistoryError: A route would leave the history with its provider.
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
        budgets: Iterable[Budget] = (),
        hooks: Iterable[Hooks] = (),
    ) -> None:
        _check_type("fallbacks", fallbacks or {}, Mapping, "a mapping such as {'deep': ['fast']}")
        _check_type("instructions", instructions or "", str, "text")
        _check_type("responders", responders, Iterable, "a list")
        _check_type("retry", retry, RetryPolicy | None, "a `RetryPolicy`")
        _check_type("max_tool_rounds", max_tool_rounds, int, "a whole number")
        _check_type("budgets", budgets, Iterable, "a list")
        _check_type("hooks", hooks, Iterable, "a list")
        self._instructions = instructions
        self._router, self._responders = _as_router(router), tuple(map(_as_responder, responders))
        self._budgets, self._hooks = tuple(budgets), tuple(hooks)
        for budget in self._budgets:
            _check_type("budgets", budget, Budget, "a list of `Budget`")
        self._routes = RouteTable(routes, default_route, fallbacks or {}, self._check_routes)
        if summarizer is not None:
            self._routes.get(summarizer, "It is named as the summarizer.")
        self._history = _open_history(history)
        if self._budgets:
            require_extended(self._history, "A budget")
        self._setup = Setup(
            routes=self._routes,
            history=self._history,
            router=self._router,
            responders=self._responders,
            summarizer=summarizer,
            retry=retry or RetryPolicy(),
            max_tool_rounds=max_tool_rounds,
            hooks=hook_methods(self._hooks),
            budgets=self._budgets,
        )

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
        input: Input | None = None,
        *,
        session_id: str,
        route: str | None = None,
        tools: Iterable[ToolLike] = (),
        options: ChatOptions | None = None,
        output_type: OutputType[T] | None = None,
        instructions: str | None = None,
        timeout: float | None = None,
        regenerate: bool = False,
        replace_from: int | None = None,
        approvals: Mapping[str, bool | str] | None = None,
        max_tool_rounds: int | None = None,
        metadata: Mapping[str, str] | None = None,
    ) -> ChatResponse[T]:
        """Run one turn of a session: load it, answer, run any tools, and save.

        Args:
            input: Text, a message, or a list of either. With None, the model goes on from where
                the log ends, and no finished tool runs again.
            session_id: The session, which is created by its first turn.
            route: Overrides the session's route for this turn alone.
            tools: Functions and `Tool`s, which the client runs, and declarations, which you run.
            options: Go on top of the route's own.
            output_type: A pydantic model for `reply.value`, or an `OutputSchema`.
            instructions: Follow the client's, and are never stored.
            timeout: Seconds for the whole turn, with its wait for the session.
            regenerate: Answer the last user message again. Calls that have run for it stay.
            replace_from: Put `input` in place of the messages from this position on.
            approvals: For each call of `pending_calls`, by id: True, False or a reason to deny it.
            max_tool_rounds: In place of the client's.
            metadata: Whose turn it is, for usage and budgets. It is merged into the session's.

        Raises:
            InvalidInputError: An argument is malformed, or the route cannot read the input.
            ProviderError: The route and its fallbacks failed. The subclass names the cause.
            TurnTimeoutError: `timeout` has passed.
            BudgetExceededError: A budget is spent.
            ToolLimitError: The model kept calling tools.
            StructuredOutputError: The answer is not a valid `output_type`.
            HistoryError: The store failed.
        """
        request = TurnRequest(
            spec=self._spec(instructions, tools, options, output_type),
            input=[] if input is None else read_input(input),
            session_id=session_id,
            route=route,
            timeout=timeout,
            regenerate=regenerate,
            replace_from=replace_from,
            approvals=approvals,
            max_tool_rounds=max_tool_rounds,
            metadata=metadata,
        )
        return await Turn(self._setup, request).run()

    def get_streaming_response(
        self,
        input: Input | None = None,
        *,
        session_id: str,
        route: str | None = None,
        tools: Iterable[ToolLike] = (),
        options: ChatOptions | None = None,
        output_type: OutputType[T] | None = None,
        instructions: str | None = None,
        timeout: float | None = None,
        regenerate: bool = False,
        replace_from: int | None = None,
        approvals: Mapping[str, bool | str] | None = None,
        max_tool_rounds: int | None = None,
        metadata: Mapping[str, str] | None = None,
        keep_partial: bool = False,
    ) -> ResponseStream[T]:
        """`get_response` as a stream of updates, the last of which carries the reply.

        Leaving the stream stops the turn. With `keep_partial`, what had been said by then is saved
        as a message that is marked `interrupted`, as it is when the provider's stream breaks.
        """
        request = TurnRequest(
            spec=self._spec(instructions, tools, options, output_type),
            input=[] if input is None else read_input(input),
            session_id=session_id,
            route=route,
            timeout=timeout,
            regenerate=regenerate,
            replace_from=replace_from,
            approvals=approvals,
            max_tool_rounds=max_tool_rounds,
            metadata=metadata,
            keep_partial=keep_partial,
        )
        return ResponseStream(Turn(self._setup, request).run)

    async def pending_calls(self, session_id: str) -> list[ToolCallPart]:
        """The tool calls that wait for `approvals`."""
        check_session_id(session_id)
        await stopped_turns_saved()
        head, messages = await self._history.load(session_id)
        return pending_calls(head.notes, messages) if head else []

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
        timeout: float | None = None,
        side_call: bool = False,
        metadata: Mapping[str, str] | None = None,
    ) -> ChatResponse[T]:
        """Make one model call on a transcript that you hold.

        It stores the session's route and usage but no messages, and it runs no tools. The other
        arguments and the errors are those of `get_response`.

        Args:
            messages: The whole conversation.
            side_call: The call is no part of the conversation, as one for a title is not. Its usage
                is stored, and it does not decide the session's route.
        """
        request = TurnRequest(
            spec=self._spec(instructions, tools, options, output_type),
            input=read_input(messages),
            session_id=session_id,
            stores="usage" if side_call or session_id is None else "route",
            route=route,
            timeout=timeout,
            metadata=metadata,
        )
        return await Turn(self._setup, request).run()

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
        timeout: float | None = None,
        side_call: bool = False,
        metadata: Mapping[str, str] | None = None,
    ) -> ResponseStream[T]:
        """`dispatch` as a stream of updates, the last of which carries the reply."""
        request = TurnRequest(
            spec=self._spec(instructions, tools, options, output_type),
            input=read_input(messages),
            session_id=session_id,
            stores="usage" if side_call or session_id is None else "route",
            route=route,
            timeout=timeout,
            metadata=metadata,
        )
        return ResponseStream(Turn(self._setup, request).run)

    # Routes

    @property
    def routes(self) -> Mapping[str, ChatAdapter]:
        """The adapters by name, read-only."""
        return self._routes.adapters

    @property
    def default_route(self) -> str:
        """Where a session starts."""
        return self._routes.default

    def add_route(self, name: str, adapter: ChatAdapter | str, *, replace: bool = False) -> None:
        """Add a route, or with `replace` give a name another adapter."""
        self._routes.add(name, adapter, replace=replace)

    def remove_route(self, name: str) -> None:
        """Remove a route. A session that is stored on it raises until it is moved."""
        self._routes.get(name)
        if name == self._setup.summarizer:
            raise ConfigurationError(f"Route {name!r} is the summarizer, so it cannot be removed.")
        self._routes.remove(name)

    async def get_active_route(self, session_id: str) -> str:
        """The session's own route, else the default."""
        check_session_id(session_id)
        head = await self._history.load_head(session_id)
        return self._routes.stored_route(head) or self._routes.default

    async def set_active_route(
        self, session_id: str, route: str, *, immediately: bool = False
    ) -> None:
        """Move a session. A turn that is under way finishes on its old route.

        With `immediately`, a running tool loop moves too, at its next model call and in whichever
        process it runs.

        Raises:
            UnknownRouteError: There is no such route.
        """
        check_session_id(session_id)
        self._routes.get(route)
        change, notes = RouteChange(route, "application"), move_note(route) if immediately else {}
        await self._history.commit(Commit(session_id=session_id, route=change, notes=notes))

    async def reset_active_route(self, session_id: str) -> None:
        """Clear a session's route, so that the router or the default decides again."""
        check_session_id(session_id)
        if head := await self._history.load_head(session_id):
            change = RouteChange(None, "application")
            commit = Commit(
                session_id=session_id, route=change, expected=head.version, keep_if_late=True
            )
            with suppress(SessionConflictError):  # It was erased meanwhile.
                await self._history.commit(commit)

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

    async def aclose(self, timeout: float = 20) -> None:
        """Let running turns and tools finish, then close connections. A later call reopens them.

        Args:
            timeout: Seconds to wait. A turn that is not done by then is stopped, saves what a
                stopped turn saves, and raises `TurnTimeoutError`.
        """
        await stopped_turns_saved()
        await self._setup.running.finish(timeout)
        for part in (*self.routes.values(), *self._policies, self._history):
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

    @property
    def _policies(self) -> tuple[object, ...]:
        return self._router, *self._responders, *self._hooks

    def _check_routes(self, routes: Mapping[str, Route]) -> None:
        check_budgets(self._budgets, routes)
        adapters = {name: route.adapter for name, route in routes.items()}
        for policy in self._policies:
            if offers(policy, SupportsRoutesCheck):
                policy.check_routes(adapters)
        for responder in self._responders:
            if offers(responder, SupportsRespondersCheck):
                responder.check_responders(self._responders)
        for name, adapter in adapters.items():
            if offers(adapter, SupportsRouteCheck):
                adapter.check_as_route(name, adapters)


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
