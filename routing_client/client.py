"""The client."""

from collections.abc import AsyncGenerator, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from os import PathLike
from typing import Any, Self, Unpack

from routing_adapters.capabilities import SupportsClose, SupportsRouteCheck, offers
from routing_adapters.options import ChatOptions
from routing_adapters.protocol import Change, ChatAdapter
from routing_client.calls.describing import check_describer
from routing_client.calls.preview import preview
from routing_client.calls.scope import CallSetup, ConversationView
from routing_client.calls.spec import OutputType, read_spec
from routing_client.core.budget import Budget
from routing_client.core.contracts import (
    Responder,
    Router,
    RoutingRequest,
    SupportsRespondersCheck,
    SupportsRoutesCheck,
)
from routing_client.core.hooks import Hooks
from routing_client.core.inputs import Input
from routing_client.core.response import ChatResponse, ChatUpdate, RoutePreview, T
from routing_client.core.retry import RetryPolicy
from routing_client.core.routes import Route, RouteTable
from routing_client.core.streaming import ResponseStream, UpdateQueue, stopped_turns_saved
from routing_client.core.tools import ToolLike
from routing_client.evaluation.methods import EvaluationMethods
from routing_client.sessions import following
from routing_client.sessions.listing import read_filter
from routing_client.sessions.methods import SessionMethods
from routing_client.sessions.moving import moves_for
from routing_client.sync import SyncClient
from routing_client.turns.approvals import pending_calls
from routing_client.turns.budgets import check_budgets
from routing_client.turns.deciding import FunctionRouter, move_note
from routing_client.turns.descriptions import RecentDescriptions, SessionDescriptions
from routing_client.turns.detached import DetachedStream
from routing_client.turns.hooks import hook_methods
from routing_client.turns.request import (
    DispatchArguments,
    DispatchRequest,
    TurnArguments,
    TurnRequest,
)
from routing_client.turns.rollouts import RolloutWatch
from routing_client.turns.run import run_turn
from routing_client.turns.time_limits import RunningWork
from routing_client.turns.turn import Setup
from routing_history.adapting import as_store, require_all_turns, require_extended
from routing_history.errors import ConfigurationError, InvalidInputError, SessionConflictError
from routing_history.limits import check_session_id, check_turn_id
from routing_history.memory import InMemoryHistoryProvider
from routing_history.messages import ToolCallPart
from routing_history.provider import ChatHistoryProvider
from routing_history.record import HELD_ELSEWHERE
from routing_history.sessions import Commit, RouteChange
from routing_history.sql import SqlHistoryProvider


class RoutePersistingRoutingChatClient(SessionMethods, EvaluationMethods):
    """A chat client whose sessions each have a route, stored with their history.

    Args:
        routes: Adapters, model strings, or routes made of routes, by name.
        default_route: Where a session starts; else the first route.
        history: A database URL or a provider; else history is kept in memory.
        fallbacks: For a route, the others that may answer when it fails.
        instructions: Sent with every request, and never stored.
        router: Chooses the route of a session that has none of its own.
        responders: May answer a user's turn before any route sees it.
        summarizer: The route that summarises turns that no longer fit a context window.
        describer: The route that describes images and scanned PDFs for routes that cannot see them.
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
        describer: str | None = None,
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
        self._instructions, self._describer = instructions, describer
        self._router, self._responders = _as_router(router), tuple(map(_as_responder, responders))
        self._budgets, self._hooks = tuple(budgets), tuple(hooks)
        for budget in self._budgets:
            _check_type("budgets", budget, Budget, "a list of `Budget`")
        self._store = as_store(_open_history(history))
        if self._budgets:
            require_extended(self._store, "A budget")
        self._routes = RouteTable(routes, default_route, fallbacks or {}, self._check_routes)
        if summarizer is not None:
            self._routes.get(summarizer, "It is named as the summarizer.")
        running = RunningWork()
        self._setup = Setup(
            running=running,
            descriptions=RecentDescriptions(self._store),
            rollouts=RolloutWatch(self._store, running),
            calls=CallSetup(
                routes=self._routes,
                retry=retry or RetryPolicy(),
                summarizer=summarizer,
                describer=describer,
            ),
            store=self._store,
            router=self._router,
            responders=self._responders,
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
        output_type: OutputType[T] | None = None,
        **arguments: Unpack[TurnArguments],
    ) -> ChatResponse[T]:
        """Run one turn of a session: load it, answer, run any tools, and save.

        Args:
            input: Text, a message, or a list of either. With None, the turn answers a question
                whose own turn failed, or else goes on from where the log ends.
            session_id: The session, which is created by its first turn.
            output_type: A pydantic model for `reply.value`, or an `OutputSchema`.
            **arguments: See `TurnArguments`.

        Raises:
            InvalidInputError: An argument is malformed, or the route cannot read the input.
            ProviderError: The route and its fallbacks failed. The subclass names the cause.
            TurnTimeoutError: `timeout` has passed.
            BudgetExceededError: A budget is spent.
            ToolLimitError: The model kept calling tools.
            StructuredOutputError: The answer is not a valid `output_type`.
            HistoryError: The store failed.
        """
        request = self._turn(input, session_id, output_type, arguments)
        if request.detach:
            return await DetachedStream[T](self._setup, request).reply()
        return await run_turn(self._setup, request)

    def get_streaming_response(
        self,
        input: Input | None = None,
        *,
        session_id: str,
        output_type: OutputType[T] | None = None,
        keep_partial: bool = False,
        **arguments: Unpack[TurnArguments],
    ) -> ResponseStream[T]:
        """`get_response` as a stream of updates, the last of which carries the reply.

        Leaving the stream stops the turn. With `keep_partial`, what had been said by then is saved
        as a message that is marked `interrupted`, as it is when the provider's stream breaks. With
        `detach`, the turn starts at once, outlives the stream, and always keeps what was said.
        """
        request = self._turn(input, session_id, output_type, arguments, keep_partial=keep_partial)
        if request.detach:
            return DetachedStream(self._setup, request)
        return ResponseStream(partial(run_turn, self._setup, request))

    def follow(self, session_id: str, turn_id: str | None = None) -> AsyncGenerator[ChatUpdate]:
        """The updates of a turn from its first word, in any process. The last carries the reply.

        A turn that is not detached gives them when it ends. One that was stopped has the
        `finish_reason` "interrupted".

        Args:
            session_id: The session.
            turn_id: By default, its latest turn.

        Raises:
            InvalidInputError: There is no such turn.
            ProviderError: The turn has failed with this class of error.
            TurnFailedError: It has failed for another cause, or its process has died.
        """
        _check_ids(session_id, turn_id)
        return following.follow(self._setup, session_id, turn_id)

    async def stop(self, session_id: str, turn_id: str | None = None) -> bool:
        """Stop a detached turn from any process, and say whether it did. What was said is kept.

        Args:
            session_id: The session.
            turn_id: By default, its latest turn.
        """
        _check_ids(session_id, turn_id)
        return await following.stop(self._setup, session_id, turn_id)

    async def pending_calls(self, session_id: str) -> list[ToolCallPart]:
        """The tool calls that wait for `approvals`."""
        check_session_id(session_id)
        await stopped_turns_saved()
        head, messages = await self._store.load(session_id)
        return pending_calls(head.notes, messages) if head else []

    async def dispatch(
        self,
        messages: Input,
        *,
        output_type: OutputType[T] | None = None,
        **arguments: Unpack[DispatchArguments],
    ) -> ChatResponse[T]:
        """Make one model call on a transcript that you hold.

        It stores the session's route, usage and a record of the turn, but no messages, and it runs
        no tools. Its errors are those of `get_response`.

        Args:
            messages: The whole conversation.
            output_type: A pydantic model for `reply.value`, or an `OutputSchema`.
            **arguments: See `DispatchArguments`.
        """
        return await run_turn(self._setup, self._dispatch(messages, output_type, arguments))

    def dispatch_streaming(
        self,
        messages: Input,
        *,
        output_type: OutputType[T] | None = None,
        detailed: bool = False,
        **arguments: Unpack[DispatchArguments],
    ) -> ResponseStream[T]:
        """`dispatch` as a stream of updates, the last of which carries the reply.

        A `detailed` stream also has the input's size, and each call as it is written. A call that
        has begun then ends the retries and the failover, as text does.
        """
        request = self._dispatch(messages, output_type, arguments)
        updates = UpdateQueue(is_detailed=detailed)
        return ResponseStream(partial(run_turn, self._setup, request), updates)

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
        for job in ("summarizer", "describer"):
            if name == getattr(self._setup.calls, job):
                raise ConfigurationError(f"Route {name!r} is the {job}, so it cannot be removed.")
        self._routes.remove(name)

    async def get_active_route(self, session_id: str) -> str:
        """The session's own route, else the default."""
        check_session_id(session_id)
        head = await self._store.load_head(session_id)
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
        await self._store.commit(Commit(session_id=session_id, route=change, notes=notes))

    async def reset_active_route(self, session_id: str) -> None:
        """Clear a session's route, so that the router or the default decides again."""
        check_session_id(session_id)
        if head := await self._store.load_head(session_id):
            change = RouteChange(None, "application")
            commit = Commit(
                session_id=session_id, route=change, expected=head.version, keep_if_late=True
            )
            with suppress(SessionConflictError):  # It was erased meanwhile.
                await self._store.commit(commit)

    async def move_sessions(
        self, old: str, new: str | None, *, where: Mapping[str, str] | None = None
    ) -> int:
        """Move every session of a route at once, and say how many. This is no activity of theirs.

        Args:
            old: It need not be a route any more. Sessions that a pool has given to it move too,
                but those that merely follow the default have no route to change.
            new: With None, the router, the default or the pool decides again.
            where: Only sessions whose metadata has all of these values.

        Raises:
            UnknownRouteError: There is no route `new`.
        """
        if not isinstance(old, str) or not old.isprintable():
            raise InvalidInputError(f"`old` must be a route's name, not {old!r}.")
        if new is not None:
            self._routes.get(new)
        sessions = read_filter(where=where)
        moves = [] if old == new else moves_for(self._routes, old, new)
        return await self._store.move_sessions(sessions, moves)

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
        spec = read_spec(self._instructions, instructions, tools, options, None)
        target, (head, messages) = self._routes.get(route), await self._store.load(session_id)
        view = ConversationView(
            messages=list(messages),
            session_id=session_id,
            notes=head.notes if head else {},
            last_active=head.updated_at if head else None,
        )
        described = SessionDescriptions(self._store, head)
        found = await preview(
            self._setup.calls, view, target, spec, self._setup.rollouts.is_rolled_back, described
        )
        record = await self._store.read_record(session_id) if head and not messages else None
        if record and record.is_held_elsewhere:
            unknown = Change("content", f"{HELD_ELSEWHERE} What would change in them is unknown.")
            return replace(found, changes=[unknown, *found.changes])
        return found

    # Lifetime

    async def aclose(self, timeout: float = 20) -> None:
        """Let running turns and tools finish, then close connections. A later call reopens them.

        Args:
            timeout: Seconds to wait. A turn that is not done by then is stopped, saves what a
                stopped turn saves, and raises `TurnTimeoutError`.
        """
        await stopped_turns_saved()
        await self._setup.running.finish(timeout)
        for part in (*self.routes.values(), *self._policies, self._store):
            if offers(part, SupportsClose):
                await part.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    def _turn(
        self,
        input: Input | None,
        session_id: str,
        output_type: OutputType[Any] | None,
        arguments: Mapping[str, Any],
        **streaming: bool,
    ) -> TurnRequest:
        check_session_id(session_id)
        self._check_arguments(arguments, TurnArguments)
        given = {**arguments, **streaming, "session_id": session_id}
        return TurnRequest.read(input, output_type, self._instructions, given)

    def _dispatch(
        self, messages: Input, output_type: OutputType[Any] | None, arguments: Mapping[str, Any]
    ) -> TurnRequest:
        self._check_arguments(arguments, DispatchArguments)
        return DispatchRequest.read(messages, output_type, self._instructions, arguments)

    def _check_arguments(self, arguments: Mapping[str, Any], declared: type) -> None:
        if unknown := arguments.keys() - (known := declared.__annotations__):
            raise TypeError(f"There is no argument {min(unknown)!r}. Use: {', '.join(known)}.")
        if (route := arguments.get("route")) is not None:
            self._routes.get(route)

    @property
    def _policies(self) -> tuple[object, ...]:
        return self._router, *self._responders, *self._hooks

    def _check_routes(self, routes: Mapping[str, Route]) -> None:
        check_budgets(self._budgets, routes)
        if self._describer is not None:
            check_describer(self._describer, routes)
        if any(route.rollout for route in routes.values()):
            require_all_turns(self._store, "A rollout")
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


def _check_ids(session_id: str, turn_id: str | None) -> None:
    check_session_id(session_id)
    if turn_id is not None:
        check_turn_id(turn_id)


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
