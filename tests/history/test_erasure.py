"""What SQLite's files hold after an erasure, and who may read them."""

import asyncio
import os
import random
import re
import sqlite3
import stat
from contextlib import closing

import pytest
from sqlalchemy import event

from routing_history.errors import HistoryError
from routing_history.sessions import SessionFilter
from routing_history.sql import keyed_words, search
from routing_history.usage import Usage, UsageRecord
from tests.history.helpers import application_engine, run_sql, said, say


def on_disk(file):
    return b"".join(each.read_bytes() for each in file.parent.glob(f"{file.name}*"))


def modes(file):
    return {each.name: stat.S_IMODE(each.stat().st_mode) for each in file.parent.iterdir()}


async def found(store, words, **where):
    return [head.id for head in await store.find_heads(SessionFilter(where=where), search=words)]


@pytest.fixture
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.mark.parametrize("form", ["sqlite:///{}", "sqlite:///file:{}?uri=true"])
async def test_a_new_database_is_for_its_owner_alone(sqlite_file, open_store, usual_umask, form):
    store = open_store(form.format(sqlite_file))
    async with store.hold_session("s"):
        await say(store, "hi")
    assert {"chats.db", "chats.db-wal", "chats.db-shm", "chats.db-leases"} <= set(
        modes(sqlite_file)
    )
    assert set(modes(sqlite_file).values()) == {0o600}


async def test_an_existing_file_keeps_its_mode(sqlite_url, sqlite_file, open_store, usual_umask):
    sqlite_file.touch(0o640)
    store = open_store(sqlite_url)
    async with store.hold_session("s"):
        await say(store, "hi")
    assert set(modes(sqlite_file).values()) == {0o640}


async def test_a_url_that_forbids_creating_the_file_creates_none(sqlite_file, open_store):
    with pytest.raises(HistoryError):
        await say(open_store(f"sqlite:///file:{sqlite_file}?mode=rw&uri=true"), "hi")
    assert not sqlite_file.exists()


@pytest.mark.parametrize("keep_usage", [False, True])
@pytest.mark.parametrize("is_shared", [False, True])  # A shared file is never rewritten.
async def test_no_file_holds_erased_text_or_a_way_to_its_words(
    sqlite_url, sqlite_file, open_store, keep_usage, is_shared
):
    store, other = open_store(sqlite_url), open_store(sqlite_url)
    if is_shared:
        run_sql(sqlite_url, "CREATE TABLE theirs (body TEXT)")
    await say(store, "A ferry", to="neighbour")
    await say(
        other, "zebrafever", "zebrafever " * 2000, title="zebrafever", notes={"n": "zebrafever"}
    )
    await store.put_values({"k": "zebrafever"}, ttl=60, session_id="s")
    assert await found(other, "zebrafever") == ["s"]
    [(secret,)] = run_sql(sqlite_url, "SELECT secret FROM routing_client_words_secrets")
    traces = [b"zebrafever", secret, search._term("zebrafever").encode()]
    assert [trace in on_disk(sqlite_file) for trace in traces] == [True, True, False]

    await store.erase(SessionFilter(session_id="s"), keep_usage=keep_usage)

    assert [trace for trace in traces if trace in on_disk(sqlite_file)] == []
    assert (await found(other, "zebrafever"), await found(other, "ferry")) == ([], ["neighbour"])


async def test_rows_that_sqlite_has_moved_leave_no_copy(sqlite_url, sqlite_file, open_store):
    store, rng = open_store(sqlite_url), random.Random(1)
    for number in range(400):
        texts = [f"<{number}>" * rng.randrange(2, 150) for _ in range(10)]
        await say(store, *texts, to=str(number), metadata={"group": str(rng.randrange(8))})
    for group in "012345":
        await store.erase(SessionFilter(where={"group": group}))
    left = {head.id.encode() for head in await store.list_heads(after=None, limit=1000)}
    assert set(re.findall(rb"<(\d+)><\1>", on_disk(sqlite_file))) == left


async def test_an_applications_engine_erases_too_and_keeps_its_settings(
    sqlite_url, sqlite_file, open_store
):
    run_sql(sqlite_url, "PRAGMA journal_mode = WAL", "CREATE TABLE theirs (body TEXT)")
    with application_engine(sqlite_url) as engine:
        event.listen(engine, "connect", lambda new, _: new.execute("PRAGMA secure_delete = OFF"))
        store = open_store(engine)
        await say(store, "zebrafever " * 2000)
        await store.delete("s")
        assert b"zebrafever" not in on_disk(sqlite_file)
        with engine.connect() as connection:
            assert connection.exec_driver_sql("PRAGMA secure_delete").scalar() == 0
            assert connection.exec_driver_sql("PRAGMA busy_timeout").scalar() == 5000


async def test_an_erasure_that_a_reader_blocks_says_so(sqlite_url, sqlite_file, open_store):
    store = open_store(sqlite_url, timeout=0.2)
    await say(store, "zebrafever")
    with closing(sqlite3.connect(sqlite_file)) as reader:
        reader.executescript("BEGIN; SELECT * FROM routing_client_messages")
        with pytest.raises(HistoryError, match=r"still in its files.*repeat this call"):
            await store.delete("s")
    assert await said(store) == []
    await store.delete("s")
    assert b"zebrafever" not in on_disk(sqlite_file)


async def test_a_search_misses_nothing_while_others_erase(sqlite_url, open_store):
    store, other, count = open_store(sqlite_url), open_store(sqlite_url), 2 * keyed_words.BLOCK + 9
    for number in range(count):
        text = "red ferry" if number % 10 == 0 else "red bus"
        await say(store, text, to=f"{number:03}", metadata={"half": str(number % 20)})
    ferries = [f"{number:03}" for number in range(0, count, 10)]

    async def erase_buses():
        for number in range(1, count, 10):
            await other.delete(f"{number:03}")

    erasing = asyncio.create_task(erase_buses())
    while not erasing.done():
        assert await found(store, "ferry red") == ferries
    await erasing
    assert await found(store, "ferry", half="0") == ferries[::2]


@pytest.mark.parametrize("sweep", ["no values", "erasure"])
async def test_expired_values_are_removed(url, open_store, sweep):
    store = open_store(url)
    await store.put_values(dict.fromkeys(map(str, range(1200)), "old"), ttl=60)
    run_sql(url, "UPDATE routing_client_values SET expires_at = 1")
    await (store.delete("s") if sweep == "erasure" else store.put_values({}, ttl=0))
    assert run_sql(url, "SELECT count(*) FROM routing_client_values") == [(0,)]


async def test_no_value_joins_an_erased_session(store):
    usage = [UsageRecord(model="m", usage=Usage(input_tokens=1))]
    await say(store, "hi", usage=usage)
    await store.erase(SessionFilter(session_id="s"), keep_usage=True)
    await store.add_usage("s", usage, {})
    await store.put_values({"late": 1}, ttl=60, session_id="s")
    assert await store.get_values(["late"]) == {}


async def test_values_with_no_session_are_erased_by_age(store):
    keys, ada = ["of ada", "of nobody", "of s", "new"], ("user", "ada")
    await say(store, "hi")
    await store.put_values({"of ada": 1}, ttl=60, owner=ada)
    await store.put_values({"of nobody": 1}, ttl=60)
    await store.put_values({"of s": 1}, ttl=60, session_id="s", owner=ada)
    await asyncio.sleep(0.02)  # Some clocks tick slowly.
    cut_off = (await say(store, "still in use")).updated_at
    await asyncio.sleep(0.02)
    await store.put_values({"new": 1}, ttl=60, owner=ada)
    for where, first_left in (({"user": "ada", "a": "b"}, 0), ({"user": "ada"}, 1), ({}, 2)):
        await store.erase(SessionFilter(where=where, before=cut_off))
        assert set(await store.get_values(keys)) == set(keys[first_left:])
