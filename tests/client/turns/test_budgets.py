"""The referee bills 120 tokens for each call."""

from datetime import UTC, datetime

import pytest

from routing_client import Budget, BudgetExceededError, ConfigurationError, StreamCutError, Usage
from tests.bots import Bot, answer, client_for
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


@pytest.mark.parametrize("per", [None, "user"])
async def test_calls_with_no_session_share_one_budget(start, referee, per):
    def worker():
        return start({"a": route_for(referee, "openai")}, budgets=[Budget(tokens=200, per=per)])

    await worker().dispatch("Hi")
    await worker().dispatch("Hi", metadata={"team": "red"})
    with pytest.raises(BudgetExceededError, match="all calls with no"):
        await worker().dispatch("Hi", metadata={"team": "blue"})
    assert (await worker().dispatch("Hi", session_id="s", metadata={"user": "ada"})).text == "ok"
    assert sum(total.calls for total in await worker().get_usage()) == 3


async def test_sessions_that_lack_the_key_share_one_budget(start, referee):
    client = start({"a": route_for(referee, "openai")}, budgets=[Budget(tokens=200, per="user")])
    await client.get_response("Hi", session_id="one", metadata={"user_id": "ada"})
    await client.delete_session("one")
    await client.dispatch("Hi", session_id="two")
    with pytest.raises(BudgetExceededError, match="no 'user' in their metadata"):
        await client.get_response("Hi", session_id="three")
    await client.get_response("Hi", session_id="three", metadata={"user": "ada"})
    assert (await client.get_session("three")).metadata == {"user": "ada"}


@pytest.mark.parametrize("step_down", [None, "mini"])
async def test_a_budget_is_checked_between_retries_and_fallbacks(step_down):
    billed = StreamCutError("The reply broke off.")
    billed.usage = Usage(input_tokens=900)
    routes = {"a": Bot(billed), "b": Bot(), "mini": Bot("cheap")}
    budgets = [Budget(tokens=500, step_down=step_down)]
    client = client_for(routes, fallbacks={"a": ["b"]}, budgets=budgets)
    if step_down:
        assert (await client.get_response("Hi", session_id="s")).text == "cheap"
    else:
        with pytest.raises(BudgetExceededError):
            await client.get_response("Hi", session_id="s")
    assert (len(routes["a"].seen), routes["b"].seen) == (1, [])


@pytest.mark.parametrize("stream", [False, True])
async def test_a_call_whose_session_is_erased_is_billed_but_brings_nothing_back(start, stream):
    async def erasing(messages):
        await start({"a": Bot()}).delete_sessions(where={"user": "ada"}, keep_usage=True)
        return "answered"

    client, owner = start({"a": erasing}), {"user": "ada"}
    if stream:
        updates = client.dispatch_streaming("Hi", session_id="s", metadata=owner)
        reply = [update async for update in updates][-1].response
    else:
        reply = await client.dispatch("Hi", session_id="s", metadata=owner)
    assert (reply.text, await client.list_sessions()) == ("answered", [])
    assert [total.calls for total in await client.get_usage(where=owner)] == [1]
