"""What can go wrong with a turn, beyond its provider and its store."""

from collections.abc import Iterable
from datetime import datetime

from routing_adapters.errors import ProviderTimeoutError
from routing_client.core.budget import Budget, Spender
from routing_history.errors import ConfigurationError, RoutingClientError
from routing_history.usage import NOBODY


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


class TurnFailedError(RoutingClientError):
    """A turn that was being followed has failed, or its process has died."""


class StructuredOutputError(RoutingClientError):
    """The answer is not a valid `output_type`. It is on `.reply`, and was not saved."""


class TurnTimeoutError(ProviderTimeoutError, TimeoutError):
    """The call's `timeout` or that of `aclose` has passed. The tool rounds that ran are saved."""

    def __init__(self, seconds: float | None) -> None:
        super().__init__(
            "The client was closed before the turn was done. Repeat it, or give `aclose` a longer "
            "`timeout`."
            if seconds is None
            else f"The turn was not done after {seconds:g} seconds, counting its wait for the "
            "session. Repeat it, or raise `timeout`."
        )


class BudgetExceededError(RoutingClientError):
    """A budget is spent, so no model was called. The tool rounds that ran are saved."""

    def __init__(self, budget: Budget, spender: Spender, renews_at: datetime | None) -> None:
        self.budget = budget
        self.renews_at = renews_at
        """When the budget's next period starts; None if it has no period."""
        when = f"renews on {renews_at:%Y-%m-%d} at 00:00 UTC" if renews_at else "does not renew"
        remedy = "raise it or give it a `step_down` route"
        if isinstance(spender, str):
            whose = f"session {spender!r}"
        elif spender[0] != NOBODY:
            whose = f"{spender[0]} {spender[1]!r}"
        elif budget.per is None:
            whose, remedy = "all calls with no session", f"name a session, {remedy}"
        else:
            whose = f"all calls with no {budget.per!r} in their metadata"
            remedy = f"pass `metadata={{{budget.per!r}: ...}}`, {remedy}"
        super().__init__(
            f"The budget of {budget} for {whose} is spent, and it {when}. To go on now, {remedy}."
        )
