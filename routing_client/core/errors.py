"""What can go wrong with a turn, beyond its provider and its store."""

from collections.abc import Iterable
from datetime import datetime

from routing_adapters.errors import ProviderTimeoutError
from routing_client.core.budget import Budget
from routing_history.errors import ConfigurationError, RoutingClientError


class UnknownRouteError(RoutingClientError, LookupError):
    """A name is not among the client's routes."""

    def __init__(self, route: str, routes: Iterable[str], context: str = "") -> None:
        self.route = route
        self.routes = tuple(routes)
        known = ", ".join(map(repr, self.routes))
        super().__init__(f"There is no route {route!r}. The routes are: {known}. {context}".strip())


class UnknownMemberError(UnknownRouteError, ConfigurationError):
    """A pool or a budget names a route that the client does not have."""


class ToolLimitError(RoutingClientError):
    """The model kept calling tools. The rounds that ran are saved."""


class StructuredOutputError(RoutingClientError):
    """The answer is not a valid `output_type`. It is on `.reply`, and was not saved."""


class TurnTimeoutError(ProviderTimeoutError, TimeoutError):
    """The turn was not done within the call's `timeout`. The tool rounds that ran are saved."""

    def __init__(self, seconds: float) -> None:
        super().__init__(
            f"The turn was not done after {seconds:g} seconds, counting its wait for the session. "
            "Repeat it, or raise `timeout`."
        )


class BudgetExceededError(RoutingClientError):
    """A budget is spent, so no model was called. The tool rounds that ran are saved."""

    def __init__(self, budget: Budget, spender: str, renews_at: datetime | None) -> None:
        self.budget = budget
        self.renews_at = renews_at
        """When the budget's next period starts; None if it has no period."""
        when = f"renews on {renews_at:%Y-%m-%d} at 00:00 UTC" if renews_at else "does not renew"
        super().__init__(
            f"The budget of {budget} for {spender} is spent, and it {when}. To go on now, "
            "raise it or give it a `step_down` route."
        )
