"""The referee bills 120 tokens for each call."""

from datetime import UTC, datetime

import pytest

from routing_client import Budget, BudgetExceededError, ConfigurationError
from tests.bots import answer, client_for
from tests.referee import Reply
from tests.routes import route_for


async def test_an_owners_budget_holds_across_workers_and_deletions(start, referee, stream):
    def worker():
        budget = Budget(tokens=200, per="user", period="month")
        return start({"a": route_for(referee, "openai")}, budgets=[budget])

    for session, user in (("one", "u1"), ("two", "u1"), ("three", "u1"), ("other", "u2")):
        await worker().update_session(session, metadata={"user": user})
    for session in ("one", "two"):
        await answer(worker(), "Hi", stream=stream, session_id=session)
        await worker().delete_session(session)
    with pytest.raises(BudgetExceededError, match="renews") as caught:
        await answer(worker(), "Hi", stream=stream, session_id="three")
    assert caught.value.renews_at.day == 1 and caught.value.renews_at > datetime.now(UTC)
    assert (await answer(worker(), "Hi", stream=stream, session_id="other")).text == "ok"


async def test_a_tool_loop_stops_with_its_work_saved(start, referee):
    def step() -> str:
        """Take a step."""
        return "stepped"

    referee.script(*[Reply(calls=[("step", {})])] * 9)
    client = start({"a": route_for(referee, "openai")}, budgets=[Budget(tokens=200)])
    with pytest.raises(BudgetExceededError):
        await client.get_response("Go", session_id="s", tools=[step])
    assert (
        [m.role for m in await client.get_messages("s")].count("tool") == len(referee.requests) == 2
    )


async def test_a_spent_budget_steps_down(referee):
    routes = {
        "dear": route_for(referee, "openai", price={"input": 10_000, "output": 0}),
        "mini": route_for(referee, "openai", price={"input": 1, "output": 1}),
    }
    async with client_for(routes, budgets=[Budget(usd=0.5, step_down="mini")]) as client:
        first, second = [await client.get_response("Hi", session_id="s") for _ in range(2)]
    assert (first.route, second.route) == ("dear", "mini")
    assert "budget" in second.explain()


def test_a_route_with_no_price_is_not_free(referee):
    with pytest.raises(ConfigurationError, match="price"):
        client_for({"a": route_for(referee, "openai", "house")}, budgets=[Budget(usd=1)])
