"""A side effect happens once, and stays on record, whatever is done to the conversation."""

import asyncio
import json
import threading

import pytest

from routing_client import (
    AuthenticationError,
    Completion,
    Delta,
    InvalidInputError,
    Message,
    ServerToolPart,
    StreamCutError,
    Tool,
    ToolCallPart,
    TurnTimeoutError,
)
from tests.bots import Bot, answer, calling, client_for, texts
from tests.databases import migrated_sqlite
from tests.referee import Reply
from tests.routes import DIALECTS, route_for
from tests.warm import warm_python

DECLARED = {"type": "function", "function": {"name": "refund", "parameters": {"type": "object"}}}


class Shop:
    def __init__(self):
        self.refunded = []
        self.guarded = [Tool(self.refund, needs_approval=True), self.look_up]

    async def refund(self, order: int) -> str:
        """Refund an order."""
        self.refunded.append(order)
        return f"Order {order} is refunded."

    def look_up(self) -> str:
        """Look up."""
        return "found"


def refunding(*orders):
    return calling(*(("refund", {"order": order}) for order in orders))


async def test_regenerate_answers_again_from_the_calls_that_ran(start, stream):
    shop, bot = Shop(), Bot(refunding(42), "first", "second")
    client, tools = start({"a": bot}), shop.guarded
    [call] = (await answer(client, "Refund", stream=stream, tools=tools)).tool_calls
    await answer(client, None, stream=stream, tools=tools, approvals={call.id: True})
    reply = await answer(client, None, stream=stream, tools=tools, regenerate=True)
    assert bot.last_texts == ["Refund", "", "Order 42 is refunded."]
    assert texts(await client.get_messages("s")) == [*bot.last_texts, "second"]
    assert (texts(reply.messages), shop.refunded) == (["second"], [42])


async def test_regenerate_denies_a_call_that_waits_beside_one_that_ran(start):
    shop, bot = Shop(), Bot(calling(("refund", {"order": 1}), ("look_up", {})), "done")
    client, turn = start({"a": bot}), {"session_id": "s", "tools": shop.guarded}
    await client.get_response("Refund", **turn)
    await client.get_response(regenerate=True, **turn)
    assert bot.last_texts[2] == "found" and "did not run" in bot.last_texts[3]
    assert await client.pending_calls("s") == []


async def test_a_call_that_ran_in_a_failed_regeneration_is_kept_by_the_next(start):
    shop, bot = Shop(), Bot("I cannot.", refunding(42), AuthenticationError("down"), "Done.")
    client, turn = start({"a": bot}), {"session_id": "s", "tools": [shop.refund]}
    await client.get_response("Refund", **turn)
    with pytest.raises(AuthenticationError):
        await client.get_response(regenerate=True, **turn)
    ran = ["", "Order 42 is refunded."]
    assert texts(await client.get_messages("s")) == ["Refund", "I cannot.", *ran]
    await client.get_response(regenerate=True, **turn)
    assert texts(await client.get_messages("s")) == ["Refund", *ran, "Done."]


@pytest.mark.parametrize("dialect", DIALECTS)
async def test_every_route_hears_once_of_a_call_that_edits_took_back(referee, dialect):
    referee.script(Reply(calls=[("refund", {"order": 42})]))
    async with client_for({"a": route_for(referee, dialect)}) as client:
        await client.get_response("Refund 42", session_id="s", tools=[Shop().refund])
        for edited in ("Refund 43", "Refund 44"):
            await client.get_response(edited, session_id="s", replace_from=0)
    sent = json.dumps(referee.requests[-1].body)
    assert (sent.count("Order 42 is refunded."), "Refund 42" in sent) == (1, False)
    assert all(request.ok for request in referee.requests)


async def test_an_edit_reports_no_call_that_did_not_run():
    bot, tools = Bot(refunding(1, 2), "ok"), Shop().guarded
    client = client_for({"a": bot})
    first, _ = (await client.get_response("Refund", session_id="s", tools=tools)).tool_calls
    await client.get_response(session_id="s", tools=tools, approvals={first.id: False})
    await client.get_response("Hello", session_id="s", replace_from=0)
    assert bot.last_texts == ["Hello"]


async def test_a_retracted_call_is_reported_without_its_result(start):
    client = start({"a": (bot := Bot(refunding(42), "ok"))})
    await client.get_response("Refund", session_id="s", tools=[Shop().refund])
    await client.retract_messages("s", 4)
    assert await client.get_messages("s") == []
    for _ in range(2):
        await client.get_response("Again", session_id="s")
    report, *rest = bot.last_texts
    assert 'refund({"order": 42})' in report and "is refunded" not in report
    assert rest == ["Again", "ok", "Again"]
    await client.retract_messages("s", 5)
    await client.get_response("Anew", session_id="s")
    assert bot.last_texts == [report, "Anew"]


@pytest.mark.parametrize("again", [{"regenerate": True}, {"input": "Why?", "replace_from": 0}])
async def test_what_a_providers_own_tool_did_is_reported_too(again):
    hosted = [ServerToolPart(name=name, text=f"{name} done") for name in ("mcp_call", "web_search")]
    client = client_for({"a": (bot := Bot(Message.assistant(*hosted, "Done."), "ok"))})
    await client.get_response("Refund", session_id="s")
    await client.get_response(session_id="s", **again)
    assert "mcp_call done" in str(bot.last_texts) and "web_search" not in str(bot.last_texts)


async def regenerate_twice(client, turn):
    await client.get_response(regenerate=True, **turn)
    await client.get_response(regenerate=True, **turn)


async def retract_and_ask(client, turn):
    await client.retract_messages("s", 2)
    await client.get_response("Refund", **turn)


async def delete_and_ask(client, turn):
    await client.delete_session("s")
    await client.get_response("Refund", **turn)


@pytest.mark.parametrize("change", [regenerate_twice, retract_and_ask, delete_and_ask])
async def test_a_verdict_never_approves_a_later_call_with_the_same_id(start, change):
    shop, client = Shop(), start({"a": Bot(refunding(1), refunding(999))})
    turn = {"session_id": "s", "tools": shop.guarded}
    [shown] = (await client.get_response("Refund", **turn)).tool_calls
    await change(client, turn)
    with pytest.raises(InvalidInputError, match="not waiting"):
        await client.get_response(approvals={shown.id: True}, **turn)
    assert shop.refunded == []


@pytest.mark.parametrize("change", [regenerate_twice, retract_and_ask])
async def test_a_call_that_the_caller_may_be_running_keeps_its_id_to_itself(change):
    client = client_for({"a": Bot(refunding(1), refunding(999))})
    turn = {"session_id": "s", "tools": [DECLARED]}
    [shown] = (await client.get_response("Refund", **turn)).tool_calls
    await change(client, turn)
    [later] = (await client.get_messages("s"))[-1].tool_calls
    assert later.arguments == {"order": 999} and later.id != shown.id


async def test_a_late_result_survives_an_edit_and_answers_no_other_call(start):
    started, release = threading.Event(), threading.Event()

    def balance(account: str) -> str:
        """Look up an account."""
        started.set()
        if account == "old":
            release.wait(20)
        return f"{account} balance"

    async def model(messages):
        if messages[-1].role == "user":
            return calling(("balance", {"account": messages[-1].text}))
        release.set()
        await client.aclose()  # It waits for the old call.
        return "Done."

    client, turn = start({"a": model}), {"session_id": "s", "tools": [balance]}
    old = asyncio.create_task(client.get_response("old", **turn))
    await asyncio.to_thread(started.wait, 20)
    old.cancel()
    await client.get_response("new", replace_from=0, **turn)
    messages = await client.get_messages("s")
    [call] = [call for message in messages for call in message.tool_calls]
    results = {r.text: r.call_id == call.id for m in messages[1:] for r in m.tool_results}
    assert results == {"new balance": True, "old balance": False}


@pytest.mark.parametrize("copy", ["fork", "import"])
async def test_a_call_that_waits_stays_with_the_original(start, copy):
    shop, client = Shop(), start({"a": (bot := Bot(refunding(42), "ok"))})
    [call] = (await client.get_response("Refund", session_id="s", tools=shop.guarded)).tool_calls
    if copy == "fork":
        await client.fork_session("s", "copy")
    else:
        await client.import_session(await client.export_session("s"), "copy")
    verdict = {"tools": shop.guarded, "approvals": {call.id: True}}
    with pytest.raises(InvalidInputError):
        await client.get_response(session_id="copy", **verdict)
    await client.get_response(session_id="copy")
    assert "did not run" in bot.last_texts[-1]
    await client.get_response(session_id="s", **verdict)
    assert shop.refunded == [42]


async def test_a_call_that_waits_moves_to_another_store():
    shop = Shop()
    old, new = (client_for({"a": Bot(refunding(42))}) for _ in range(2))
    reply = await old.get_response("Refund", session_id="s", tools=shop.guarded)
    await new.import_session(await old.export_session("s"), "copy")
    await new.import_session(await old.export_session("s"))
    assert (await new.pending_calls("s"), await new.pending_calls("copy")) == (reply.tool_calls, [])


@pytest.mark.parametrize(
    ("added", "still_waits"),
    [
        (Message.user("Hello?"), False),
        (Message.assistant("Hi"), False),
        (Message.system("!"), True),
    ],
)
async def test_an_added_message_denies_what_it_passes_over(start, added, still_waits):
    client = start({"a": Bot(refunding(42))})
    await client.get_response("Refund", session_id="s", tools=Shop().guarded)
    await client.add_messages("s", added)
    assert bool(await client.pending_calls("s")) == still_waits
    assert ("did not run" in (await client.get_messages("s"))[2].text) != still_waits


DYING_WORKER = """
import json, os, sys
from routing_client import Tool
from tests.bots import Bot, calling, client_for

def refund(order: int) -> str:
    os._exit(9)

client = client_for({"a": Bot(calling(("refund", {"order": 3})))}, history=sys.argv[1])
turn = json.loads(sys.argv[2])
tools = [Tool(refund, needs_approval="approvals" in turn)]
client.sync.get_response(session_id="s", tools=tools, **turn)
"""


async def die_in_a_tool(history, **turn):
    program = (*warm_python(), "-c", DYING_WORKER, history, json.dumps(turn))
    assert await (await asyncio.create_subprocess_exec(*program)).wait() == 9


async def test_a_worker_that_dies_in_a_tool_costs_no_verdict_and_no_conversation(tmp_path):
    history = migrated_sqlite(tmp_path / "chats.db")
    async with client_for({"a": Bot(refunding(1, 2))}, history=history) as client:
        reply = await client.get_response("Refund both", session_id="s", tools=Shop().guarded)
        first, second = reply.tool_calls
        await die_in_a_tool(history, approvals={first.id: True})
        assert await client.pending_calls("s") == [second]
        await die_in_a_tool(history, input="Edited", replace_from=0)
        question, asked, denial, edited = await client.get_messages("s")
    assert (question.text, asked.tool_calls) == ("Refund both", [first, second])
    assert "did not run" in denial.text and edited.tool_calls[0].arguments == {"order": 3}


async def test_a_verdict_that_release_0_2_stored_still_holds():
    calls = [ToolCallPart(id=name, name="refund") for name in ("decided", "waiting")]
    client = client_for({"a": Bot()})
    await client.add_messages("old", ["Refund", Message.assistant(*calls)])
    pending = {"token": "t", "ids": ["decided", "waiting"]}
    notes = {"pending_approvals": pending, "claims": ["t:0"]}
    await client.import_session(await client.export_session("old") | {"id": "s", "notes": notes})
    assert await client.pending_calls("s") == calls[1:]


class Fragmentary:
    """Answers whole, but a stream of it gives one word and then ends badly."""

    def __init__(self, ending):
        self.ending = ending

    async def complete(self, request):
        return Completion(Message.assistant("A whole answer."))

    async def stream(self, request):
        yield Delta("Well,")
        if self.ending == "cut":
            raise StreamCutError("The reply broke off.")
        if self.ending != "stopped":
            yield Completion(Message.assistant("Well,"), self.ending)
        else:
            await asyncio.Event().wait()


@pytest.mark.parametrize("again", [{"regenerate": True}, {"input": "Why?", "replace_from": 0}])
@pytest.mark.parametrize("ending", ["stopped", "cut", "error", "content_filter"])
async def test_a_fragment_never_replaces_a_whole_answer(start, ending, again):
    client = start({"a": Fragmentary(ending)})
    await client.get_response("Explain.", session_id="s")
    async with client.get_streaming_response(session_id="s", keep_partial=True, **again) as stream:
        assert (await anext(stream)).text == "Well,"
        if ending != "stopped":
            await asyncio.gather(anext(stream), return_exceptions=True)
    assert texts(await client.get_messages("s")) == ["Explain.", "A whole answer."]


async def test_an_edit_that_times_out_in_a_tool_keeps_the_old_conversation(start):
    async def refund(order: int) -> str:
        """Refund an order."""
        await asyncio.Event().wait()

    client = start({"a": Bot("1", refunding(42))})
    await client.get_response("One", session_id="s")
    with pytest.raises(TurnTimeoutError):
        await client.get_response(
            "Two", session_id="s", replace_from=0, tools=[refund], timeout=0.3
        )
    assert texts(await client.get_messages("s"))[:2] == ["One", "1"]
