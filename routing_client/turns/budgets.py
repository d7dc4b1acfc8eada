"""Checking the budgets before a model call."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime

from routing_client.core.budget import Budget, Spender
from routing_client.core.errors import BudgetExceededError, UnknownMemberError
from routing_client.core.routes import Route
from routing_client.turns.state import RouteCall, TurnState
from routing_history.errors import ConfigurationError
from routing_history.provider import require_extended
from routing_history.usage import Spending


def check_budgets(budgets: Sequence[Budget], routes: Mapping[str, Route]) -> None:
    check_prices(budgets, routes.values())
    for name in (budget.step_down for budget in budgets):
        if name is not None and name not in routes:
            raise UnknownMemberError(name, routes, "It is named as a budget's `step_down`.")


def check_prices(budgets: Sequence[Budget], routes: Iterable[Route]) -> None:
    """A route with no known price would otherwise spend a dollar budget for free."""
    for route in routes if any(budget.usd is not None for budget in budgets) else ():
        if not route.pool and route.price is None:
            raise ConfigurationError(
                f"There is a budget in dollars, but route {route.label!r} has no known price. "
                "Give it one, as in `price={'input': 1.0, 'output': 4.0}` for a million tokens "
                "(zeros if it is free), or count the budget in `tokens`."
            )


class StepDown(Exception):
    """A budget was spent in the middle of a call, and another route must take it."""

    def __init__(self, route: Route) -> None:
        self.route = route


async def check_still_affordable(call: RouteCall) -> None:
    """A failed request or a summary may have spent the budget since the call began."""
    if call.turn.setup.budgets and not call.turn.budgets_are_checked:
        cheaper = await step_down_if_spent(call.turn, call.callers)
        if cheaper and call.route not in (cheaper, *cheaper.members):
            raise StepDown(cheaper)


async def step_down_if_spent(turn: TurnState, callers: Sequence[Route]) -> Route | None:
    """The route that must take this call, or None while no budget is spent."""
    today, cheaper, journal = datetime.now(UTC).date(), None, turn.journal
    for budget in turn.setup.budgets:
        spender = budget.spender(journal.session_id, journal.metadata)
        if not budget.is_spent(await _spent(turn, spender, budget.starts(today))):
            continue
        cheaper = None if budget.step_down is None else turn.setup.routes.get(budget.step_down)
        if cheaper is None or cheaper in callers:
            raise BudgetExceededError(budget, spender, budget.renews(today))
        turn.step_down = f"stepped down to {cheaper.label!r}, as the budget of {budget} is spent"
    turn.budgets_are_checked = True
    return cheaper


async def _spent(turn: TurnState, spender: Spender, since: date | None) -> Spending:
    history = require_extended(turn.setup.history, "A budget")
    spent = await history.read_spending(spender, since)
    for record in turn.journal.unsaved_usage:
        spent = spent.plus(record.usage)
    return spent
