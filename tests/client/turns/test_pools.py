from collections import Counter

import pytest

from routing_client import (
    ConfigurationError,
    MediaPart,
    Message,
    OverloadedError,
    Pool,
    RateLimitError,
    RetryPolicy,
    UnsupportedInputError,
)
from tests.bots import Bot, answer, client_for
from tests.routes import route_for

NO_COOLDOWN = RetryPolicy(retries=0, cooldown=0)
PDF = Message.user("Read", MediaPart(media_type="application/pdf", data=b"%PDF-1.4"))
BLIND = {"media_types": []}


async def test_sessions_spread_by_weight():
    pool = Pool(["a", "b"], weights={"a": 3})
    client = client_for({"pool": pool, "a": Bot(), "b": Bot()})
    replies = [await client.get_response("Hi", session_id=f"s{n}") for n in range(400)]
    assert 270 < Counter(reply.route for reply in replies)["a"] < 330


async def test_a_session_stays_where_it_failed_over_to(start, stream):
    routes = {
        "pool": Pool(["a", "b"], "ordered"),
        "a": Bot("ok", OverloadedError("down"), "ok"),
        "b": Bot(),
    }
    replies = [
        await answer(start(routes, retry=NO_COOLDOWN), "Hi", stream=stream) for _ in range(3)
    ]
    assert [(r.decision.route, r.route) for r in replies] == [("pool", m) for m in "abb"]
    assert "member 'b'" in replies[1].explain() and "OverloadedError" in replies[1].explain()
    preview = await start(routes).preview_route("s", "pool")
    assert (preview.pool, preview.route) == ("pool", "b")


async def test_a_rate_limited_member_is_left_alone():
    limited = Bot(RateLimitError("wait", retry_after=600))
    client = client_for({"pool": Pool(["a", "b"], "ordered"), "a": limited, "b": Bot()})
    routes = [(await client.get_response("Hi", session_id=f"s{n}")).route for n in range(3)]
    assert (routes, len(limited.seen)) == (["b"] * 3, 1)


async def test_members_that_cannot_take_the_request_are_not_called(referee):
    routes = {
        "pool": Pool(["blind", "small", "able"], "ordered"),
        "blind": route_for(referee, "openai", profile=BLIND),
        "small": route_for(referee, "openai", context_window=200),
        "able": route_for(referee, "openai"),
    }
    async with client_for(routes) as client:
        assert (await client.get_response(PDF, session_id="s")).route == "able"
    assert len(referee.requests) == 1


async def test_the_largest_member_gets_a_history_that_none_can_hold(referee):
    members = {f"w{n}": route_for(referee, "openai", context_window=n) for n in (500, 1000)}
    async with client_for({"pool": Pool(list(members), "ordered"), **members}) as client:
        await client.add_messages("s", [Message.user("word " * 100), Message.assistant("ok")] * 30)
        reply = await client.get_response("Hi", session_id="s")
    assert (reply.route, [change.kind for change in reply.changes]) == ("w1000", ["window"])


async def test_the_error_says_what_each_member_lacks(referee):
    members = {name: route_for(referee, "openai", profile=BLIND) for name in ("east", "west")}
    with pytest.raises(UnsupportedInputError, match=r"(?s)east.*pdf.*west.*pdf"):
        await client_for({"pool": Pool(list(members), "ordered"), **members}).get_response(
            PDF, session_id="s"
        )


async def test_cheapest_uses_each_routes_own_price_and_instructions(referee):
    routes = {
        "pool": Pool(["dear", "cheap"], "cheapest"),
        "dear": route_for(referee, "openai", price={"input": 9, "output": 9}, instructions="DEAR"),
        "cheap": route_for(
            referee, "openai", price={"input": 1, "output": 2}, instructions="CHEAP"
        ),
    }
    async with client_for(routes, instructions="ALL") as client:
        reply = await client.get_response("Hi", session_id="s")
    assert (reply.route, reply.usage.cost) == ("cheap", pytest.approx(140 / 1e6))
    assert referee.requests[0].body["messages"][0]["content"] == "ALL\n\nCHEAP"


@pytest.mark.parametrize(
    "pools",
    [
        lambda: {"p": Pool([])},
        lambda: {"p": Pool(["missing"])},
        lambda: {"p": Pool(["q"]), "q": Pool(["a"])},
        lambda: {"p": Pool(["unpriced"], "cheapest")},
    ],
)
def test_a_bad_pool_is_refused_when_the_client_is_built(referee, pools):
    with pytest.raises(ConfigurationError):
        client_for({"a": Bot(), "unpriced": route_for(referee, "openai", "house"), **pools()})
