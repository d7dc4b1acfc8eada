import asyncio
import os
import signal
from contextlib import contextmanager

import pytest

from routing_client import InvalidInputError
from tests.history import processes
from tests.history.helpers import application_engine, said
from tests.history.processes import client_on

pytestmark = pytest.mark.usefixtures("migrated")
everywhere = pytest.mark.parametrize("url", ["sqlite", "postgres", "pooled"], indirect=True)


@contextmanager
def holder(url, lease_seconds):
    """Another process in the middle of a turn, and the pipe on which its model waits."""
    ours, theirs = processes.context.Pipe()
    process = processes.start(processes.hold, url, lease_seconds, theirs)
    try:
        assert ours.recv() == "thinking"
        yield process, ours
    finally:
        process.kill()
        process.join()


@everywhere
async def test_double_sends_queue_and_each_sees_all_earlier_turns(url, open_store):
    barrier = processes.context.Barrier(3)
    children = [processes.start(processes.converse, url, name, 6, barrier) for name in "abc"]
    for child in children:
        child.join()
    assert [child.exitcode for child in children] == [0, 0, 0]
    stored = await said(open_store(url))
    assert sorted(stored[::2]) == [f"{name}:{turn}" for name in "abc" for turn in range(6)]
    assert stored[1::2] == [f"saw {count}" for count in range(1, 36, 2)]


async def test_a_slow_model_keeps_its_session_and_a_waiter_holds_no_connection(url, open_store):
    with holder(url, lease_seconds=1.5) as (_, pipe), application_engine(url) as engine:
        async with client_on(open_store(engine)) as client:
            waiter = asyncio.create_task(client.get_response("waiter", session_id="s"))
            await client.get_response("hi", session_id="another")
            in_use = []
            for _ in range(20):
                await asyncio.sleep(0.11)
                in_use.append(engine.pool.checkedout())
            assert (waiter.done(), min(in_use)) == (False, 0)
            pipe.send("slow")
            assert (await waiter).text == "saw 3"
            assert pipe.recv() == "saved"


@everywhere
async def test_a_frozen_holder_loses_the_session_and_then_overwrites_nothing(url, open_store):
    with holder(url, lease_seconds=1) as (process, pipe):
        os.kill(process.pid, signal.SIGSTOP)
        async with client_on(url) as client:
            await client.get_response("waiter", session_id="s")
        os.kill(process.pid, signal.SIGCONT)
        pipe.send("late")
        assert pipe.recv() == "conflict"
    assert await said(open_store(url)) == ["waiter", "saw 1"]


@pytest.mark.skipif(not os.path.exists("/proc/self/ns/pid"), reason="only Linux can tell")
async def test_a_holder_that_died_on_this_machine_is_not_waited_for(url):
    with holder(url, lease_seconds=3600):
        pass
    async with client_on(url) as client, asyncio.timeout(30):
        assert (await client.get_response("hi", session_id="s")).text == "saw 1"


async def test_a_waiter_goes_before_the_holders_next_turn(url, open_store):
    first, second, order = open_store(url), open_store(url), []

    async def turn(store, name):
        async with store.hold_session("s"):
            order.append(name)

    async with first.hold_session("s"):
        waiter = asyncio.create_task(turn(second, "waiter"))
        await asyncio.sleep(1)
    await asyncio.gather(turn(first, "holder"), waiter)
    assert order == ["waiter", "holder"]


async def test_a_waiter_can_be_cancelled_or_give_up(url, open_store):
    store = open_store(url, lease_seconds=3600)
    async with store.hold_session("s"):
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(0.1), store.hold_session("s"):
                pytest.fail("It was held twice.")
        with pytest.raises(InvalidInputError, match="another process has held it"):
            async with store.hold_session("s", max_wait=0.1):
                pytest.fail("It was held twice.")
    async with store.hold_session("s", max_wait=30):  # It raises if they left the session taken.
        pass


async def test_turns_go_on_if_sqlites_file_of_leases_is_unusable(sqlite_url, sqlite_file, caplog):
    sqlite_file.with_name("chats.db-leases").mkdir()
    async with client_on(sqlite_url) as client:
        assert (await client.get_response("hi", session_id="s")).text == "saw 1"
    assert "cannot queue across processes" in caplog.text
