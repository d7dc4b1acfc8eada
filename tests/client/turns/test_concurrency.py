import asyncio
import inspect
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from routing_client import InvalidInputError, SessionConflictError
from routing_client.turns import queue
from tests.bots import Bot, calling, client_for, texts
from tests.routes import NATIVE, route_for


async def count(messages):
    await asyncio.sleep(0)
    return str(len(messages))


async def test_turns_on_one_session_queue_in_order_and_leave_no_lock_behind():
    client = client_for({"a": count})
    replies = await asyncio.gather(*(client.get_response("hi", session_id="s") for _ in range(20)))
    assert [int(reply.text) for reply in replies] == list(range(1, 40, 2))
    assert not queue._lines


def test_turns_queue_across_threads_loops_and_clients(tmp_path):
    clients = [client_for({"a": count}, history=f"sqlite:///{tmp_path}/h.db") for _ in range(2)]

    def turn(n):
        if n % 3:
            return clients[n % 2].sync.get_response("hi", session_id="s")
        return asyncio.run(clients[n % 2].get_response("hi", session_id="s"))

    with ThreadPoolExecutor(8) as pool:
        seen = sorted(int(reply.text) for reply in pool.map(turn, range(24)))
    assert seen == list(range(1, 48, 2))


async def test_sessions_do_not_wait_for_each_others_models():
    barrier = threading.Barrier(50, timeout=20)
    client = client_for({"a": lambda messages: str(barrier.wait())})
    replies = await asyncio.gather(
        *(client.get_response("hi", session_id=f"s{n}") for n in range(50))
    )
    assert len({reply.text for reply in replies}) == 50


async def test_a_cancelled_waiter_passes_its_place_on():
    release = asyncio.Event()

    async def slow(messages):
        await release.wait()
        return "ok"

    client = client_for({"a": slow})
    turns = [asyncio.create_task(client.get_response(text, session_id="s")) for text in "abc"]
    await asyncio.sleep(0.01)
    turns[1].cancel()
    release.set()
    await asyncio.wait(turns)
    assert texts(await client.get_messages("s")) == ["a", "ok", "c", "ok"]


async def test_a_switch_from_inside_a_tool_applies_to_the_next_turn():
    def escalate() -> None:
        client.sync.set_active_route("s", "b")

    client = client_for({"a": Bot(calling(("escalate", {})), "from a"), "b": Bot("from b")})
    assert (await client.get_response("go", session_id="s", tools=[escalate])).text == "from a"
    assert (await client.get_response("go", session_id="s")).text == "from b"


async def test_a_tool_that_reenters_its_own_session_gets_an_error_instead_of_a_deadlock():
    def nested() -> str:
        return client.sync.get_response("inner", session_id="s").text

    client = client_for({"a": Bot(calling(("nested", {})), "done")})
    reply = await client.get_response("go", session_id="s", tools=[nested])
    assert "inside its own turn" in reply.messages[1].text


async def test_a_blocking_tool_that_outlives_its_turn_is_recorded_and_fails_nobody():
    started, release = threading.Event(), threading.Event()

    def pay() -> str:
        started.set()
        release.wait(20)
        return "paid"

    async def bot(messages):
        if len(messages) == 1:
            return calling(("pay", {}))
        release.set()
        await client.aclose()  # It waits for running tools.
        return "ok"

    client = client_for({"a": bot})
    turn = asyncio.create_task(client.get_response("go", session_id="s", tools=[pay]))
    await asyncio.to_thread(started.wait, 20)
    turn.cancel()
    await client.get_response("next", session_id="s")
    assert texts(await client.get_messages("s")) == ["go", "", "paid", "next", "ok"]


@pytest.mark.parametrize("dialect", NATIVE)
def test_a_client_survives_repeated_event_loops_and_closing(referee, dialect, tmp_path):
    client = client_for({"a": route_for(referee, dialect)}, history=f"sqlite:///{tmp_path}/h.db")
    for _ in range(2):
        asyncio.run(client.get_response("hi", session_id="s"))
        with client.sync as blocking:
            assert "".join(u.text for u in blocking.get_streaming_response("hi", session_id="s"))
    assert len(client.sync.get_messages("s")) == 8


async def test_the_blocking_view_has_every_method_and_works_inside_a_loop():
    client = client_for({"a": Bot()})
    methods = {name for name, _ in inspect.getmembers(type(client), inspect.isfunction)}
    assert {name for name in methods if name[0] != "_"} - set(vars(client.sync)) == {"aclose"}
    assert client.sync.get_response("hi", session_id="s").text == "ok"


def test_a_blocking_call_from_an_async_route_is_refused_instead_of_hanging():
    async def nested(messages):
        return client.sync.get_active_route("s")

    client = client_for({"a": nested})
    with pytest.raises(InvalidInputError, match="await the client's own methods"):
        client.sync.get_response("hi", session_id="s")


async def test_results_that_are_in_when_a_turn_is_cancelled_are_all_kept(tmp_path):
    async def first() -> str:
        return "one"

    async def second() -> str:
        await asyncio.sleep(0)
        turn.cancel()
        return "two"

    bot = Bot(calling(("first", {}), ("second", {})))
    async with client_for({"a": bot}, history=f"sqlite:///{tmp_path}/h.db") as client:
        turn = asyncio.create_task(client.get_response("go", session_id="s", tools=[first, second]))
        await asyncio.wait([turn])
        assert texts(await client.get_messages("s")) == ["go", "", "one", "two"]


async def test_a_new_call_never_takes_the_id_of_one_whose_result_may_still_come():
    client = client_for({"a": Bot(calling(("balance", {})))})
    replies = [await client.get_response(name, session_id="s") for name in ("Ada", "Bob")]
    assert replies[0].tool_calls[0].id == "call0" != replies[1].tool_calls[0].id


async def test_two_turns_that_wait_for_each_other_get_an_error_instead_of_a_deadlock():
    barrier = asyncio.Barrier(2)

    async def tell(other: str) -> str:
        await barrier.wait()
        await client.add_messages(other, "news")
        return "told"

    async def bot(messages):
        last = messages[-1]
        return last.text if last.role == "tool" else calling(("tell", {"other": last.text}))

    client = client_for({"a": bot})
    turns = [client.get_response(b, session_id=a, tools=[tell]) for a, b in ("xy", "yx")]
    refused, told = sorted(reply.text for reply in await asyncio.gather(*turns))
    assert ("wait forever" in refused, told, queue._nested_waits) == (True, "told", {})


def test_a_forked_process_can_run_turns():
    program = """
import os
from tests.bots import client_for
client = client_for({"a": lambda messages: "ok"})
client.sync.get_response("parent", session_id="s")
if os.fork():
    os.wait()
else:
    print(client.sync.get_response("child", session_id="s").text, flush=True)
    os._exit(0)
"""
    root = Path(__file__).parents[3]
    assert subprocess.check_output([sys.executable, "-c", program], cwd=root, timeout=60) == b"ok\n"


def test_a_route_that_exits_does_not_stop_the_blocking_view():
    client = client_for({"exits": lambda messages: sys.exit(2), "a": Bot()})
    with pytest.raises(SystemExit):
        client.sync.get_response("hi", session_id="s")
    assert client.sync.get_response("hi", session_id="s", route="a").text == "ok"


async def test_a_turn_that_waits_does_not_bring_back_an_erased_session(start):
    entered, leave = asyncio.Event(), asyncio.Event()

    async def slow(messages):
        entered.set()
        await leave.wait()
        return "late"

    client = start({"a": slow})
    turns = [asyncio.create_task(client.get_response("one", session_id="s", metadata={"u": "1"}))]
    await entered.wait()
    turns.append(asyncio.create_task(client.get_response("two", session_id="s")))
    await asyncio.sleep(0.1)
    assert await start({"a": Bot()}).delete_sessions(where={"u": "1"}) == 1
    leave.set()
    errors = await asyncio.gather(*turns, return_exceptions=True)
    assert [type(error) for error in errors] == [SessionConflictError] * 2
    assert await client.list_sessions() == []


async def test_a_call_cannot_take_a_session_from_its_owner():
    client = client_for({"a": Bot()})
    await client.get_response("Hi", session_id="s", metadata={"user": "ada"})
    for call in (client.get_response, client.dispatch):
        with pytest.raises(InvalidInputError, match="another 'user'"):
            await call("Hi", session_id="s", metadata={"user": "bob"})
