"""What can go wrong with a turn, beyond its provider and its store."""

from collections.abc import Iterable

from routing_history.errors import RoutingClientError


class UnknownRouteError(RoutingClientError, LookupError):
    """A name is not among the client's routes."""

    def __init__(self, route: str, routes: Iterable[str], context: str = "") -> None:
        self.route = route
        self.routes = tuple(routes)
        known = ", ".join(map(repr, self.routes))
        super().__init__(f"There is no route {route!r}. The routes are: {known}. {context}".strip())


class ToolLimitError(RoutingClientError):
    """The model kept calling tools. The rounds that ran are saved."""


class StructuredOutputError(RoutingClientError):
    """The answer is not a valid `output_type`. It is on `.reply`, and was not saved."""
