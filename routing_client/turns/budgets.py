"""Checking the budgets before a model call."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime

from routing_client.calls.scope import Detour
from routing_client.core.budget import Budget, Spender
from routing_client.core.errors import BudgetExceededError, UnknownMemberError
from routing_client.core.routes import Route, RouteTable
from routing_client.turns.base_writer import Writer
from routing_history.errors import ConfigurationError
from routing_history.provider import Store
from routing_history.usage import Spending


def check_budgets(budgets: Sequence[Budget], routes: Mapping[str, Route]) -> None:
    check_prices(budgets, routes.values())
    for name in (budget.step_down for budget in budgets):
        if name is not None and name not in routes:
            raise UnknownMemberError(name, routes, "It is named as a budget's `step_down`.")


def check_prices(budgets: Sequence[Budget], routes: Iterable[Route]) -> None:
    """A route with no known price would otherwise spend a dollar budget for free."""
    for route in routes if any(budget.usd is not None for budget in budgets) else ():
        if not route.group and route.price is None:
            raise ConfigurationError(
                f"There is a budget in dollars, but route {route.label!r} has no known price. "
                "Give it one, as in `price={'input': 1.0, 'output': 4.0}` for a million tokens "
                "(zeros if it is free), or count the budget in `tokens`."
            )


class BudgetCheck:
    """One turn's. It reads the store again only after a request has ended."""

    def __init__(
        self, budgets: Sequence[Budget], routes: RouteTable, store: Store, writer: Writer
    ) -> None:
        self._budgets, self._routes, self._store, self._writer = budgets, routes, store, writer
        self._checked_at: tuple[int, int] | None = None
        self._spent: list[tuple[Budget, Spender, Spending]] = []

    async def __call__(self, route: Route, callers: Sequence[Route]) -> Route | None:
        """The route that must take the call, or None if no budget closes this one."""
        check_prices(self._budgets, [route])  # A router's own model is not among the routes.
        log, today, cheaper = self._writer.call_log, datetime.now(UTC).date(), None
        if self._checked_at != (progress := (len(log.attempts), len(log.usage))):
            self._spent, self._checked_at = await self._find_spent(today), progress
        for budget, spender, spent in self._spent:
            # A group's paid members are each checked before they are asked.
            is_out_of_tokens = budget.tokens is not None and spent.tokens >= budget.tokens
            if not is_out_of_tokens and any(leaf.is_free for leaf in route.leaves):
                continue
            cheaper = None if budget.step_down is None else self._routes.get(budget.step_down)
            if cheaper is None or cheaper in callers:
                raise BudgetExceededError(budget, spender, budget.renews(today))
            reason = f"stepped down to {cheaper.label!r}, as the budget of {budget} is spent"
            log.detour = Detour("budget", reason)
        return cheaper

    async def _find_spent(self, today: date) -> list[tuple[Budget, Spender, Spending]]:
        writer, found = self._writer, []
        for budget in self._budgets:
            spender = budget.spender(writer.session_id, writer.metadata)
            spent = await self._store.read_spending(spender, budget.starts(today))
            for call in writer.unsaved_usage:
                spent = spent.plus(call.usage)
            if budget.is_spent(spent):
                found.append((budget, spender, spent))
        return found
