"""A client's routes."""

import time
from collections.abc import Mapping, Sequence
from types import MappingProxyType

from routing_adapters.capabilities import (
    HasInstructions,
    HasOptions,
    HasPrice,
    HasProfile,
    HasServiceManagedHistory,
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
from routing_client.core.errors import UnknownRouteError
from routing_history.errors import ConfigurationError
from routing_history.messages import Origin
from routing_history.sessions import SessionHead


class Route:
    """An adapter, with what it says about itself. A router's own model has no name."""

    def __init__(self, name: str | None, adapter: ChatAdapter) -> None:
        self.name = name
        self.adapter = adapter
        self.origin = origin_of(adapter, name)
        self.label = name or self.origin.model
        self._cool_at = 0.0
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
        return _DEFAULT_PROFILE if self._with_profile is None else self._with_profile.profile

    @property
    def options(self) -> ChatOptions:
        return _NO_OPTIONS if self._with_options is None else self._with_options.options

    @property
    def price(self) -> Price | None:
        price = self.adapter.price if offers(self.adapter, HasPrice) else None
        # A user's adapter may have an attribute of this name that means something else.
        return price if isinstance(price, Price) else None

    @property
    def is_cooling(self) -> bool:
        return time.monotonic() < self._cool_at

    @property
    def has_failed(self) -> bool:
        """Whether its last call failed, even if the cooldown is over."""
        return self._cool_at > 0

    def mark_failed(self, cooldown: float) -> None:
        self._cool_at = time.monotonic() + cooldown

    def mark_working(self) -> None:
        self._cool_at = 0.0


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
    """Routes by name, with the default and each one's fallbacks."""

    def __init__(
        self,
        adapters: Mapping[str, ChatAdapter | str],
        default: str | None,
        fallbacks: Mapping[str, Sequence[str]],
    ) -> None:
        if not isinstance(adapters, Mapping) or not adapters:
            raise ConfigurationError(
                "A client needs a mapping with at least one route, such as "
                "{'fast': 'openai:gpt-6-luna'}."
            )
        self._routes: dict[str, Route] = {}
        self._adapters: dict[str, ChatAdapter] = {}
        self.adapters: Mapping[str, ChatAdapter] = MappingProxyType(self._adapters)
        for name, adapter in adapters.items():
            self.add(name, adapter)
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
        if not isinstance(name, str) or not name.strip() or not name.isprintable():
            raise ConfigurationError(f"A route's name must be printable text, not {name!r}.")
        route = Route(name, resolve_adapter(adapter))
        if name in self._routes and not replace:
            raise ConfigurationError(
                f"There is already a route {name!r}. Choose another name, or pass `replace=True`."
            )
        self._routes[name] = route
        self._adapters[name] = route.adapter

    def remove(self, name: str) -> None:
        self.get(name)
        if name == self._default or len(self._routes) == 1:
            raise ConfigurationError(
                f"Route {name!r} is the default, so it cannot be removed. To change its model, "
                "call `add_route` with `replace=True`."
            )
        del self._routes[name], self._adapters[name]
