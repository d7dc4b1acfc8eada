import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from routing_client import (
    HistoryError,
    RoutePersistingRoutingChatClient,
    SessionConflictError,
)
from tests.bots import calling
from tests.history import processes
from tests.history.helpers import application_engine, write_locked
from tests.history.processes import client_on, elsewhere
from tests.referee import Reply
from tests.routes import NATIVE, route_for


async def texts(client):
    return [message.text for message in await client.get_messages("s")]


def referee_client(referee, history):
    routes = {dialect: route_for(referee, dialect) for dialect in NATIVE}
    return RoutePersistingRoutingChatClient(routes, history=history)


def overtaken_bot(action, *arguments, answer="mine"):
    """A model during whose first answer another process acts."""
    pending = [action]

    def bot(messages):
        if pending:
            elsewhere(pending.pop(), *arguments)
        return answer

    return bot


async def test_turns_queue_across_clients_tasks_and_threads(url):
    async with client_on(url) as first, client_on(url) as second:

        def in_thread(number):
            asyncio.run(second.get_response(f"thread {number}", session_id="s"))

        with ThreadPoolExecutor(5) as pool:
            await asyncio.gather(
                *(first.get_response(f"task {number}", session_id="s") for number in range(10)),
                *(asyncio.wrap_future(pool.submit(in_thread, number)) for number in range(10)),
            )
        stored = await texts(first)
    assert len(set(stored[::2])) == 20
    assert stored[1::2] == [f"saw {count}" for count in range(1, 40, 2)]


async def test_processes_that_repeat_lost_turns_each_see_all_earlier_ones(url):
    barrier = processes.context.Barrier(3)
    children = [processes.start(processes.insist, url, name, 10, barrier) for name in "abc"]
    for child in children:
        child.join()
    async with client_on(url) as client:
        stored = await texts(client)
    assert sorted(stored[::2]) == [f"{name}:{turn}" for name in "abc" for turn in range(10)]
    assert stored[1::2] == [f"saw {count}" for count in range(1, 60, 2)]


@pytest.mark.parametrize("action", [processes.take_turn, processes.recreate])
async def test_the_loser_gets_its_reply_and_overwrites_nothing(url, action):
    await processes.take_turn(url, "first")
    async with client_on(url, overtaken_bot(action, url, "winner")) as client:
        with pytest.raises(SessionConflictError) as raised:
            await client.get_response("loser", session_id="s")
        assert raised.value.reply.text == "mine"
        won = await texts(client)
        assert won in (["first", "saw 1", "winner", "saw 3"], ["winner", "saw 1"])
        await client.get_response("loser", session_id="s")
        assert await texts(client) == [*won, "loser", "mine"]


async def test_the_loser_runs_no_tool(url):
    call = {"id": "c", "type": "function", "function": {"name": "pay", "arguments": "{}"}}
    answer = {"role": "assistant", "tool_calls": [call]}
    paid = []

    def pay() -> None:
        paid.append(True)

    bot = overtaken_bot(processes.take_turn, url, "winner", answer=answer)
    async with client_on(url, bot) as client:
        with pytest.raises(SessionConflictError) as raised:
            await client.get_response("loser", session_id="s", tools=[pay])
        assert raised.value.reply.messages[-1].tool_calls[0].name == "pay"
        assert (paid, await texts(client)) == ([], ["winner", "saw 1"])


async def test_a_running_tools_result_is_recorded_and_reaches_every_route(url, referee):
    paid = []

    def pay() -> str:
        paid.append(True)
        elsewhere(processes.take_turn, url, "winner")
        return "receipt 7"

    referee.script(Reply(calls=[("pay", {})]), Reply(calls=[("pay", {})]))
    async with referee_client(referee, url) as client:
        with pytest.raises(SessionConflictError):
            await client.get_response("loser", session_id="s", tools=[pay])
        assert paid == [True]
        assert await texts(client) == ["loser", "", "winner", "saw 3", "receipt 7"]
        referee.forget_script()
        for route in NATIVE:
            fork = await client.fork_session("s")
            await client.get_response("Did it work?", session_id=fork.id, route=route)
            sent = json.dumps(referee.requests[-1].body)
            assert sent.index("winner") < sent.index("receipt 7")
    assert all(request.ok for request in referee.requests)


@pytest.mark.parametrize("earlier_turns", [0, 1])
async def test_a_route_set_during_a_turn_holds_from_the_next(url, earlier_turns):
    for _ in range(earlier_turns):
        await processes.take_turn(url, "earlier")
    async with client_on(url, overtaken_bot(processes.switch, url, "deep")) as client:
        replies = [await client.get_response("hi", session_id="s") for _ in range(2)]
    assert [reply.route for reply in replies] == ["fast", "deep"]


async def test_no_cache_sends_a_model_what_another_process_has_replaced(url, referee):
    async with referee_client(referee, url) as client:

        async def sent_next():
            await client.get_response("mine", session_id="s")
            return [message["content"] for message in referee.requests[-1].body["messages"]]

        await sent_next()
        elsewhere(processes.recreate, url, "anew")
        assert await sent_next() == ["anew", "saw 1", "mine"]
        elsewhere(processes.take_turn, url, "theirs")
        assert await sent_next() == ["anew", "saw 1", "mine", "ok", "theirs", "saw 5", "mine"]


async def test_no_connection_is_held_while_a_model_thinks(url, open_store):
    with application_engine(url) as engine:
        async with client_on(open_store(engine), lambda _: str(engine.pool.checkedout())) as client:
            assert (await client.get_response("hi", session_id="s")).text == "0"


async def test_a_locked_database_gives_the_reply_back_and_recovers(url, open_store):
    outage, asked = ExitStack(), []

    def bot(messages):
        asked.append(messages[-1].text)
        if asked == ["first"]:
            outage.enter_context(write_locked(url))
        return "answer"

    async with client_on(open_store(url, timeout=0.2), bot) as client:
        with outage:
            with pytest.raises(HistoryError, match="lock") as in_mid_turn:
                await client.get_response("first", session_id="s")
            with pytest.raises(HistoryError, match="lock") as at_the_start:
                await client.get_response("second", session_id="s")
        assert (in_mid_turn.value.reply.text, at_the_start.value.reply) == ("answer", None)
        await client.get_response(session_id="s", regenerate=True)
        assert (asked, await texts(client)) == (["first", "first"], ["first", "answer"])


async def test_a_server_that_goes_down_gives_the_reply_back_and_recovers(postgres, postgres_url):
    with ExitStack() as outage:

        def bot(messages):
            if messages[-1].text == "second":
                outage.enter_context(postgres.stopped())
            return "answer"

        async with client_on(postgres_url, bot) as client:
            await client.get_response("first", session_id="s")
            with pytest.raises(HistoryError) as in_mid_turn:
                await client.get_response("second", session_id="s")
            with pytest.raises(HistoryError) as at_the_start:
                await client.get_response("second", session_id="s")
            assert (in_mid_turn.value.reply.text, at_the_start.value.reply) == ("answer", None)
            outage.close()
            await client.get_response("third", session_id="s")
            assert await texts(client) == ["first", "answer", "third", "answer"]


async def test_no_tool_runs_while_its_call_cannot_be_saved(url, open_store):
    paid = []

    def pay() -> None:
        paid.append(True)

    def bot(messages):
        outage.enter_context(write_locked(url))
        return calling(("pay", {}))

    async with client_on(open_store(url, timeout=0.2), bot) as client:
        with ExitStack() as outage, pytest.raises(HistoryError):
            await client.get_response("Pay.", session_id="s", tools=[pay])
    assert paid == []


async def test_a_result_that_cannot_be_saved_is_on_the_error(url, open_store, referee):
    referee.script(Reply(calls=[("pay", {})]))
    async with referee_client(referee, open_store(url, timeout=0.2)) as client:
        with ExitStack() as outage, pytest.raises(HistoryError) as raised:

            async def pay() -> str:
                outage.enter_context(write_locked(url))
                return "receipt 7"

            await client.get_response("Pay.", session_id="s", tools=[pay])
        result = raised.value.reply.messages[-1]
        await client.add_messages("s", [result])
        await client.get_response("Did it work?", session_id="s")
        assert await texts(client) == ["Pay.", "", "receipt 7", "Did it work?", "ok"]


async def test_an_abandoned_stream_saves_nothing_and_frees_the_session(url, referee):
    referee.script(Reply("A long answer that nobody waits for."))
    async with referee_client(referee, url) as client:
        async for update in client.get_streaming_response("first", session_id="s"):
            if update.text:
                break
        await client.get_response("second", session_id="s")
        assert await texts(client) == ["second", "ok"]
