import itertools
import json

import pytest

from routing_client import ChatOptions, Message, ReasoningRejectedError
from tests.bots import Bot, answer, client_for
from tests.databases import migrated_sqlite
from tests.referee import Reply
from tests.routes import DIALECTS, route_for, wire_of

STOCK = {"type": "function", "function": {"name": "stock", "parameters": {"type": "object"}}}
REPLAY_REASONING = ("responses", "anthropic", "deepseek")


def all_routes(referee, **settings):
    return client_for({dialect: route_for(referee, dialect) for dialect in DIALECTS}, **settings)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("issuer", "other"), list(itertools.permutations(DIALECTS, 2)))
async def test_a_switch_inside_a_tool_loop_and_back_after_a_restart(
    referee, tmp_path, issuer, other, stream
):
    referee.script(Reply(reasoning="MY THOUGHT", calls=[("stock", {}), ("stock", {"n": 2})]))
    history = migrated_sqlite(tmp_path / "h.db")
    async with all_routes(referee, history=history, default_route=issuer) as client:
        asked = await answer(client, "Stock?", stream=stream, tools=[STOCK])
        await client.set_active_route("s", other)
        results = [Message.tool(call.id, "7 units") for call in asked.tool_calls]
        assert (await answer(client, results, stream=stream, tools=[STOCK])).route == other
    async with all_routes(referee, history=history) as client:
        await answer(client, "Thanks.", stream=stream, tools=[STOCK], route=issuer)

    assert [request.findings for request in referee.requests] == [[], [], []]
    _, away, back = (json.dumps(request.body) for request in referee.requests)
    opaque = json.dumps([part.opaque for part in asked.messages[0].parts])
    signatures = [text for text in opaque.split('"') if len(text) > 100]
    assert bool(signatures) == (wire_of(issuer) in ("responses", "anthropic", "gemini"))
    assert not any(secret in away for secret in (*signatures, "MY THOUGHT"))
    assert all(signature in back for signature in signatures)
    assert issuer not in REPLAY_REASONING or "MY THOUGHT" in back


async def test_reasoning_does_not_reach_another_model_of_the_same_provider(referee):
    referee.script(Reply(reasoning="MY THOUGHT"))
    models = {"a": "claude-sonnet-5-5", "b": "claude-opus-5-5"}
    client = client_for({name: route_for(referee, "anthropic", m) for name, m in models.items()})
    await client.get_response("one", session_id="s")
    reply = await client.get_response("two", session_id="s", route="b")
    assert "MY THOUGHT" not in str(referee.requests[-1].body)
    assert [change.kind for change in reply.changes] == ["reasoning"]


async def test_a_foreign_open_loop_continues_on_claude_with_manual_thinking(referee):
    referee.script(Reply(calls=[("stock", {})]))
    claude = route_for(
        referee, "anthropic", "claude-sonnet-4-5", options=ChatOptions(reasoning_effort="high")
    )
    client = client_for({"a": route_for(referee, "openai"), "b": claude})
    [call] = (await client.get_response("go", session_id="s", tools=[STOCK])).tool_calls
    await client.get_response(Message.tool(call.id, "7"), session_id="s", tools=[STOCK], route="b")
    assert [request.findings for request in referee.requests] == [[], []]


@pytest.mark.parametrize("stream", [False, True])
async def test_refused_reasoning_is_left_out_once_and_for_all(referee, stream):
    referee.script(Reply(reasoning="OLD"), Reply(reasoning="NEW"))
    client = client_for({"a": route_for(referee, "anthropic")})
    await answer(client, "one", stream=stream)
    reply = await answer(client, "two", stream=stream, instructions="A new prefix.")
    await answer(client, "three", stream=stream, instructions="A new prefix.")
    assert [request.ok for request in referee.requests] == [True, False, True, True]
    assert isinstance(reply.attempts[0].error, ReasoningRejectedError)
    assert [change.kind for change in reply.changes] == ["reasoning"]
    last = str(referee.requests[-1].body)
    assert ("OLD" in last, "NEW" in last) == (False, True)
    assert (await client.get_messages("s"))[1].reasoning == "OLD"


async def test_refused_reasoning_is_retried_only_once():
    bot = Bot(ReasoningRejectedError("no"))
    with pytest.raises(ReasoningRejectedError):
        await client_for({"a": bot}).get_response("hi", session_id="s")
    assert len(bot.seen) == 2
