import asyncio

import pytest

from routing_client import InvalidInputError, RoutingClientError, Tool
from tests.bots import Bot, answer, calling, client_for
from tests.referee import Reply
from tests.routes import DIALECTS, route_for


class Shop:
    def __init__(self):
        self.ran = []
        self.tools = [Tool(self.refund, needs_approval=True), self.look_up]

    async def refund(self, euros: int) -> str:
        """Refund."""
        self.ran.append("refund")
        await asyncio.sleep(0)
        return "refunded"

    def look_up(self) -> str:
        """Look up."""
        self.ran.append("look_up")
        return "found"


async def pause(start, stream=False):
    shop, routes = Shop(), {"a": Bot(calling(("refund", {"euros": 5}), ("look_up", {})), "done")}
    reply = await answer(start(routes), "Refund me", stream=stream, tools=shop.tools)
    [call] = await start(routes).pending_calls("s")
    assert (list(reply.tool_calls), shop.ran) == ([call], ["look_up"])
    return shop, routes, call


@pytest.mark.parametrize(
    ("verdict", "told"), [(True, "refunded"), (False, "denied"), ("Too old", "Too old")]
)
async def test_another_worker_gives_the_verdict(start, stream, verdict, told):
    shop, routes, call = await pause(start, stream)
    client = start(routes)
    reply = await answer(
        client, None, stream=stream, tools=shop.tools, approvals={call.id: verdict}
    )
    assert (reply.text, shop.ran.count("refund")) == ("done", verdict is True)
    assert told in " ".join(routes["a"].last_texts)
    assert await client.pending_calls("s") == []


async def test_four_workers_that_approve_at_once_run_it_once(start):
    shop, routes, call = await pause(start)
    verdicts = [
        start(routes).get_response(session_id="s", tools=shop.tools, approvals={call.id: True})
        for _ in range(4)
    ]
    outcomes = await asyncio.gather(*verdicts, return_exceptions=True)
    assert shop.ran == ["look_up", "refund"]
    assert all(isinstance(o, RoutingClientError) or o.text == "done" for o in outcomes)


async def test_a_new_message_denies_what_waits(start):
    shop, routes, call = await pause(start)
    client = start(routes)
    await client.get_response("Never mind", session_id="s", tools=shop.tools)
    with pytest.raises(InvalidInputError):
        await client.get_response(session_id="s", tools=shop.tools, approvals={call.id: True})
    assert (shop.ran, await client.pending_calls("s")) == (["look_up"], [])


async def test_going_on_without_a_verdict_stays_paused(start):
    shop, routes, call = await pause(start)
    reply = await start(routes).get_response(session_id="s", tools=shop.tools)
    assert (list(reply.tool_calls), len(routes["a"].seen)) == ([call], 1)


@pytest.mark.parametrize("dialect", DIALECTS)
async def test_any_route_takes_over_after_the_approval(referee, dialect):
    shop = Shop()
    referee.script(Reply(calls=[("refund", {"euros": 5}), ("look_up", {})], reasoning="Hm."))
    routes = {"a": route_for(referee, "anthropic"), "b": route_for(referee, dialect)}
    async with client_for(routes) as client:
        [call] = (await client.get_response("Refund", session_id="s", tools=shop.tools)).tool_calls
        reply = await client.get_response(
            session_id="s", route="b", tools=shop.tools, approvals={call.id: True}
        )
    assert (reply.route, shop.ran) == ("b", ["look_up", "refund"])
    assert all(request.ok for request in referee.requests)


def test_approval_through_the_blocking_client():
    shop = Shop()
    with client_for({"a": Bot(calling(("refund", {"euros": 5})), "done")}).sync as client:
        client.get_response("Refund", session_id="s", tools=shop.tools)
        verdicts = {call.id: True for call in client.pending_calls("s")}
        client.get_response(session_id="s", tools=shop.tools, approvals=verdicts)
    assert shop.ran == ["refund"]
