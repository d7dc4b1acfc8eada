"""A client's routes."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType

from routing_adapters.capabilities import (
    HasInstructions,
    HasOptions,
    HasPrice,
    HasProfile,
    HasServiceManagedHistory,
    SupportsCost,
    SupportsPrepare,
    SupportsStreaming,
    offers,
)
from routing_adapters.errors import ServiceManagedHistoryError
from routing_adapters.options import ChatOptions
from routing_adapters.price import Price
from routing_adapters.profile import Profile
from routing_adapters.protocol import ChatAdapter
from routing_adapters.registry import resolve_adapter
from routing_adapters.threads import call_function
from routing_client.core.errors import UnknownMemberError, UnknownRouteError
from routing_client.core.groups import Cascade, Pool, Rollout, RouteGroup
from routing_client.core.output_limit import OutputLimit
from routing_client.core.read_limit import ReadLimit
from routing_history.errors import ConfigurationError
from routing_history.messages import Origin
from routing_history.sessions import SessionHead
from routing_history.usage import Usage


class Route:
    """An adapter, with what it says about itself. A router's own model has no name."""

    def __init__(self, name: str | None, adapter: ChatAdapter) -> None:
        self.name = name
        self.adapter = adapter
        self.origin = origin_of(adapter, name)
        self.label = name or self.origin.model
        self.pool = adapter if isinstance(adapter, Pool) else None
        self.group = adapter if isinstance(adapter, RouteGroup) else None
        self.rollout = adapter if isinstance(adapter, Rollout) else None
        self.cascade = adapter if isinstance(adapter, Cascade) else None
        self.members: Sequence[Route] = ()
        """A group's routes, which the table fills in."""
        self._cool_at = self._limited_until = 0.0
        self.read_limit = ReadLimit()
        self.output_limit = OutputLimit()
        self.streaming = adapter if offers(adapter, SupportsStreaming) else None
        self.instructions = adapter.route_instructions if offers(adapter, HasInstructions) else None
        self._with_profile = adapter if offers(adapter, HasProfile) else None
        self._with_options = adapter if offers(adapter, HasOptions) else None
        if offers(adapter, HasServiceManagedHistory) and adapter.service_managed_history:
            if isinstance(setting := adapter.service_managed_history, str):
                raise ServiceManagedHistoryError(f"Route {self.label!r}, through `{setting}`,")
            raise ServiceManagedHistoryError(
                f"Route {self.label!r}", "Use an adapter that sends the whole conversation"
            )

    @property
    def profile(self) -> Profile:
        """What the route accepts, with the window that its server was found to have."""
        profile, window = self.declared_profile, self.read_limit.window
        if window and window < (profile.context_window or math.inf):
            return replace(profile, context_window=window)
        return profile

    @property
    def declared_profile(self) -> Profile:
        if self.members:  # A summary must fit whichever member writes it.
            windows = [w for member in self.members if (w := member.profile.context_window)]
            return Profile(context_window=min(windows, default=None))
        return _DEFAULT_PROFILE if self._with_profile is None else self._with_profile.profile

    @property
    def leaves(self) -> "list[Route]":
        """The routes that may answer for it."""
        return [leaf for member in self.members for leaf in member.leaves] or [self]

    @property
    def options(self) -> ChatOptions:
        return _NO_OPTIONS if self._with_options is None else self._with_options.options

    @property
    def price(self) -> Price | None:
        price = self.adapter.price if offers(self.adapter, HasPrice) else None
        # A user's adapter may have an attribute of this name that means something else.
        return price if isinstance(price, Price) else None

    @property
    def is_free(self) -> bool:
        price = self.price
        return price is not None and not any(rate for _, rate in price)

    def cost(self, usage: Usage) -> float | None:
        """At the price of a request of that size, since a long one may cost more for each token."""
        if (price := self.price) is None:
            return None
        listed = self.adapter.estimate_cost(usage) if offers(self.adapter, SupportsCost) else None
        return price.cost(usage) if listed is None else listed

    @property
    def is_cooling(self) -> bool:
        if self.origin.protocol == "colang":  # Its fallbacks must not answer without its rails.
            return False
        if self.members:
            return all(member.is_cooling for member in self.members)
        return time.monotonic() < self._cool_at

    @property
    def rate_limited_for(self) -> float:
        """The seconds that are left of the wait that the provider asked for."""
        return max(self._limited_until - time.monotonic(), 0.0)

    @property
    def has_failed(self) -> bool:
        """Whether its last call failed, even if the cooldown is over."""
        return self._cool_at > 0

    def mark_failed(self, cooldown: float) -> None:
        self._cool_at = time.monotonic() + cooldown

    def mark_rate_limited(self, seconds: float) -> None:
        self._limited_until = time.monotonic() + min(seconds, _LONGEST_RATE_LIMIT)

    def mark_working(self) -> None:
        self._cool_at = 0.0


_LONGEST_RATE_LIMIT = 24 * 3600.0
_DEFAULT_PROFILE = Profile()
_NO_OPTIONS = ChatOptions()


def origin_of(speaker: object, route: str | None) -> Origin:
    """The origin of what an adapter or a responder says, from as much of `HasOrigin` as it has."""
    fields = {name: getattr(speaker, name, None) for name in ("protocol", "endpoint", "model")}
    declared = {name: value for name, value in fields.items() if isinstance(value, str)}
    kind = type(speaker).__name__
    return Origin(route=route, **({"protocol": kind, "model": kind} | declared))


async def warm_up(adapter: ChatAdapter) -> None:
    """Load the adapter's SDK or model. A cold start is no outage, so this is never timed."""
    if offers(adapter, SupportsPrepare):
        await call_function(adapter.prepare)


class RouteTable:
    """Routes by name, with the default and each one's fallbacks.

    `check` is given the routes as they would be after each change, and may raise to refuse it.
    """

    def __init__(
        self,
        adapters: Mapping[str, ChatAdapter | str],
        default: str | None,
        fallbacks: Mapping[str, Sequence[str]],
        check: Callable[[Mapping[str, Route]], None],
    ) -> None:
        if not isinstance(adapters, Mapping) or not adapters:
            raise ConfigurationError(
                "A client needs a mapping with at least one route, such as "
                "{'fast': 'openai:gpt-6-luna'}."
            )
        self._routes: dict[str, Route] = {}
        self._adapters: dict[str, ChatAdapter] = {}
        self.adapters: Mapping[str, ChatAdapter] = MappingProxyType(self._adapters)
        self._check = check
        self._replace({name: _named_route(name, adapter) for name, adapter in adapters.items()})
        self._default = default
        if default is not None:
            self.get(default, "It is named as the default route.")
        self._fallbacks = {
            name: [others] if isinstance(others, str) else list(others)
            for name, others in fallbacks.items()
        }
        for name, others in self._fallbacks.items():
            for mentioned in (name, *others):
                self.get(mentioned, "It is named in the fallbacks.")

    @property
    def default(self) -> str:
        return self._default or next(iter(self._routes))

    def get(self, name: str, context: str = "") -> Route:
        if not isinstance(name, str) or name not in self._routes:
            raise UnknownRouteError(name, self._routes, context)
        return self._routes[name]

    def stored_route(self, head: SessionHead | None) -> str | None:
        """The session's own route, which must still exist."""
        if head is None or head.route is None:
            return None
        if head.route not in self._routes:
            raise UnknownRouteError(
                head.route,
                self._routes,
                f"Session {head.id!r} is stored on it. Add that route again, or move the session "
                "with `set_active_route` or `reset_active_route` (the command `route set|reset`).",
            )
        return head.route

    def with_fallbacks(self, route: Route, first: Route | None = None) -> list[Route]:
        """The routes to try, in order. One that is cooling down goes last."""
        if not (names := self._fallbacks.get(route.name or "")):
            return [route]
        chain = dict.fromkeys([route, *(self._routes[n] for n in names if n in self._routes)])
        return sorted(chain, key=lambda candidate: (candidate is not first, candidate.is_cooling))

    def add(self, name: str, adapter: ChatAdapter | str, *, replace: bool = False) -> None:
        route = _named_route(name, adapter)
        if name in self._routes and not replace:
            raise ConfigurationError(
                f"There is already a route {name!r}. Choose another name, or pass `replace=True`."
            )
        self._replace(self._routes | {name: route})

    def remove(self, name: str) -> None:
        self.get(name)
        if name == self._default or len(self._routes) == 1:
            raise ConfigurationError(
                f"Route {name!r} is the default, so it cannot be removed. To change its model, "
                "call `add_route` with `replace=True`."
            )
        self._replace({other: route for other, route in self._routes.items() if other != name})

    def _replace(self, routes: dict[str, Route]) -> None:
        members = {route: members_of(route, routes) for route in routes.values() if route.group}
        self._check(routes)
        for route, found in members.items():
            route.members = found
        for name in self._routes.keys() - routes.keys():
            del self._adapters[name]
        self._routes = routes
        self._adapters |= {name: route.adapter for name, route in routes.items()}


def _named_route(name: str, adapter: ChatAdapter | str) -> Route:
    if not isinstance(name, str) or not name.strip() or not name.isprintable():
        raise ConfigurationError(f"A route's name must be printable text, not {name!r}.")
    return Route(name, resolve_adapter(adapter))


def members_of(route: Route, routes: Mapping[str, Route]) -> list[Route]:
    """A group's members among these routes."""
    group, pool, members = route.group, route.pool, []
    kind = type(group).__name__
    for name in group.members if group else ():
        if name not in routes:
            where = f"It is a member of {kind.lower()} {route.name!r}."
            raise UnknownMemberError(name, routes, where)
        if (member := routes[name]).group and (pool or not member.pool):
            inner = type(member.group).__name__.lower()
            raise ConfigurationError(
                f"{kind} {route.name!r} has the {inner} {name!r} as a member. List that {inner}'s "
                "members in its place, or make it a fallback."
            )
        if pool and pool.strategy == "cheapest" and member.price is None:
            raise ConfigurationError(
                f"Pool {route.name!r} takes the cheapest member, but {name!r} has no known price. "
                "Give it one, as in `price={'input': 1.0, 'output': 4.0}` for a million tokens."
            )
        members.append(member)
    return members
