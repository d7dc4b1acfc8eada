import asyncio
import gc
import operator
import shutil
import tracemalloc

from hypothesis import given, settings
from hypothesis import strategies as st

from routing_history.memory import InMemoryHistoryProvider
from routing_history.messages import Message
from routing_history.sessions import Commit, RouteChange
from routing_history.sql import SqlHistoryProvider
from tests.history.helpers import said, say


def same_objects(first, second):
    return len(first) == len(second) and all(map(operator.is_, first, second))


async def test_loads_return_the_objects_that_were_committed(url, open_store):
    store, other = open_store(url), open_store(url)
    messages = [Message.user(str(number)) for number in range(4)]
    await store.commit(Commit(session_id="s", messages=messages[:2]))
    await say(other, route=RouteChange("deep", "application"))
    await store.commit(Commit(session_id="s", messages=messages[2:]))
    assert same_objects((await store.load("s")).messages, messages)


async def test_what_another_process_left_alone_is_not_decoded_again(url, open_store):
    store, other = open_store(url), open_store(url)
    await say(other, "one", "two", "three")
    first = (await store.load("s")).messages
    await say(other, "four", "five", retract=1)
    await say(other, "six", retract=1)
    assert await said(store) == ["one", "two", "four", "six"]
    assert same_objects((await store.load("s")).messages[:2], first[:2])


async def test_a_database_restored_from_a_backup_is_read_afresh(
    sqlite_url, sqlite_file, open_store
):
    store, other = open_store(sqlite_url), open_store(sqlite_url)
    await say(store, "backed up")
    await store.aclose()
    backup = shutil.copy(sqlite_file, sqlite_file.with_suffix(".bak"))
    await say(store, "lost")
    await store.aclose()
    shutil.copy(backup, sqlite_file)
    await say(other, "written instead")
    assert await said(store) == ["backed up", "written instead"]


async def test_a_session_of_20_000_messages_is_cached(sqlite_url, open_store):
    await say(open_store(sqlite_url), *["x" * 400] * 20_000)
    store = open_store(sqlite_url)
    assert same_objects((await store.load("s")).messages, (await store.load("s")).messages)


async def test_a_session_too_large_for_the_cache_is_still_whole(sqlite_url, open_store):
    store = open_store(sqlite_url, cache_bytes=100_000)
    await say(store, "small")
    await say(store, "x" * 200_000)
    assert await said(store) == ["small", "x" * 200_000]


async def test_memory_stays_within_the_budget(sqlite_url, open_store):
    writer, store = open_store(sqlite_url), open_store(sqlite_url, cache_bytes=1_000_000)
    for number in range(40):
        await say(
            writer, *[f"{index} {number} \U0001f600" * 50 for index in range(50)], to=str(number)
        )
    await store.load("0")
    tracemalloc.start()
    for number in range(40):
        await store.load(str(number))
    gc.collect()
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert 500_000 < held < 1_000_000


ACTIONS = st.tuples(
    st.sampled_from([0, 1]),
    st.sampled_from(["commit", "commit", "commit", "load", "delete"]),
    st.lists(st.text(), max_size=3),
    st.sampled_from([0, 0, 1, 2, 5]),
)


def test_two_caches_agree_with_the_memory_store_whatever_happens(url):
    stores = [SqlHistoryProvider(url), SqlHistoryProvider(url)]

    async def play(actions):
        model = InMemoryHistoryProvider()
        await stores[0].delete("s")
        for who, action, texts, retract in actions:
            for store in (stores[who], model):
                if action == "commit":
                    await say(store, *texts, retract=retract)
                elif action == "delete":
                    await store.delete("s")
            if action == "load":
                assert await said(stores[who]) == await said(model)
        assert await said(stores[0]) == await said(stores[1]) == await said(model)

    @settings(max_examples=40)
    @given(st.lists(ACTIONS, min_size=4, max_size=15))
    def check(actions):
        asyncio.run(play(actions))

    check()
    for store in stores:
        asyncio.run(store.aclose())
