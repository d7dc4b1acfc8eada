"""Checking the budgets before a model call."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime

from routing_client.core.budget import Budget
from routing_client.core.errors import BudgetExceededError, UnknownMemberError
from routing_client.core.routes import Route
from routing_client.turns.state import TurnState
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


async def step_down_if_spent(turn: TurnState, callers: Sequence[Route]) -> Route | None:
    """The route that must take this call, or None while no budget is spent."""
    today, cheaper = datetime.now(UTC).date(), None
    metadata = turn.journal.metadata
    for budget in turn.setup.budgets:
        owner = (
            (budget.per, metadata[budget.per]) if budget.per and budget.per in metadata else None
        )
        usd, tokens = await _spent(turn, owner, budget.starts(today))
        if (budget.usd is None or usd < budget.usd) and (
            budget.tokens is None or tokens < budget.tokens
        ):
            continue
        spender = f"{owner[0]} {owner[1]!r}" if owner else f"session {turn.journal.session_id!r}"
        cheaper = None if budget.step_down is None else turn.setup.routes.get(budget.step_down)
        if cheaper is None or cheaper in callers:
            raise BudgetExceededError(budget, spender, budget.renews(today))
        turn.step_down = f"stepped down to {cheaper.label!r}, as the budget of {budget} is spent"
    return cheaper


async def _spent(turn: TurnState, owner: tuple[str, str] | None, since: date | None) -> Spending:
    journal = turn.journal
    unsaved = [record.usage for record in journal.unsaved_usage]
    stored = Spending()
    if (spender := owner or journal.session_id) is not None:
        stored = await require_extended(turn.setup.history, "A budget").read_spending(
            spender, since
        )
    return Spending(
        stored.usd + sum(usage.cost or 0 for usage in unsaved),
        stored.tokens + sum(usage.total_tokens for usage in unsaved),
    )
