import asyncio
import os
import tempfile
import threading
import traceback
from contextlib import contextmanager
from pathlib import Path

import pytest
from sqlalchemy import event, make_url

from routing_history.errors import HistoryError, InvalidInputError
from routing_history.messages import Message
from routing_history.sessions import Commit
from tests.history.helpers import application_engine, run_sql, said, say, write_locked
from tests.postgres import PASSWORD

PRIVATE = "my diagnosis"


async def refused(call, match):
    with pytest.raises(HistoryError, match=match) as raised:
        await call
    report = "".join(traceback.format_exception(raised.value))
    assert PRIVATE not in report
    assert PASSWORD not in report


async def test_a_locked_database_can_be_read_and_recovers(url, open_store):
    store = open_store(url, timeout=0.2)
    await say(store, "before")
    with write_locked(url):
        await refused(say(store, PRIVATE), "held a lock for too long")
        assert await said(store) == ["before"]
    await say(store, "after")
    assert await said(store) == ["before", "after"]


async def test_a_queue_behind_a_lock_does_not_wait_a_timeout_for_each_call(sqlite_url, open_store):
    with application_engine(sqlite_url, connect_args={"timeout": 0.2}) as engine:
        store = open_store(engine, timeout=0.2)
        await say(store, "before")
        attempts = []
        event.listen(engine, "begin", attempts.append)
        with write_locked(sqlite_url):
            await asyncio.gather(*(refused(say(store, PRIVATE), "locked") for _ in range(50)))
        assert len(attempts) < 10
        await say(store, "after")


async def test_a_full_database_keeps_no_part_of_the_commit_and_recovers(sqlite_url, open_store):
    pages = 40
    with application_engine(sqlite_url) as engine:

        @event.listens_for(engine, "checkout")
        def limit_size(driver, *_):
            driver.execute(f"PRAGMA max_page_count = {pages}")

        store = open_store(engine)
        await say(store, "before")
        await refused(say(store, "small", PRIVATE * 20_000, retract=1), "full. Free some disk")
        assert await said(store) == await said(open_store(sqlite_url)) == ["before"]
        pages = 1000
        await say(store, PRIVATE * 20_000)


@pytest.mark.parametrize("journal", ["WAL", "DELETE"])
async def test_a_read_only_file_can_be_read(sqlite_url, sqlite_file, open_store, journal):
    writer = open_store(sqlite_url)
    await say(writer, "before")
    await writer.aclose()
    run_sql(sqlite_url, f"PRAGMA journal_mode = {journal}")
    store = open_store(f"sqlite:///file:{sqlite_file}?mode=ro&uri=true")
    await refused(say(store, PRIVATE), "read-only")
    assert await said(store) == ["before"]
    assert store.location == writer.location


@contextmanager
def as_plain_owner_of(*paths):
    """Root may write to any file, so it hands these to `nobody` and acts as that user."""
    user = os.geteuid()
    for path in paths:
        os.chown(path, user or 65534, -1)
    os.seteuid(user or 65534)
    try:
        yield
    finally:
        os.seteuid(user)


async def test_a_file_that_becomes_writable_again_recovers(open_store):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "chats.db")
        store = open_store(f"sqlite:///{file}")
        await say(store, "before")
        await store.aclose()
        with as_plain_owner_of(folder, file):
            os.chmod(file, 0o400)
            await refused(say(store, PRIVATE), "read-only")
            os.chmod(file, 0o600)
            await say(store, "after")
        assert await said(store) == ["before", "after"]


async def test_a_read_only_server_recovers(postgres, postgres_url, open_store):
    await say(open_store(postgres_url), "before")
    alter = f"ALTER DATABASE {make_url(postgres_url).database} SET default_transaction_read_only"
    postgres.execute(f"{alter} = on")
    store = open_store(postgres_url)
    assert await said(store) == ["before"]
    await refused(say(store, PRIVATE), "read-only")
    postgres.execute(f"{alter} = off")
    await say(store, "after")


async def test_an_unreachable_server_recovers(postgres, postgres_url, open_store):
    store, idle = open_store(postgres_url), open_store(postgres_url)
    await say(idle, "before")
    await store.load("s")
    with postgres.stopped():
        await refused(store.load("s"), "server is running")
        await refused(say(store, PRIVATE), "server is running")
    await say(store, "after")
    assert await said(idle) == ["before", "after"]


async def test_a_wrong_password_is_not_repeated(postgres_url, open_store):
    store = open_store(postgres_url.replace(PASSWORD, PASSWORD * 2))
    await refused(store.load("s"), "authentication failed")


async def test_a_row_that_the_server_rejects_is_not_quoted(postgres_url, open_store):
    with application_engine(postgres_url) as engine:
        store = open_store(engine)
        await say(store, "before")
        run_sql(postgres_url, "ALTER TABLE routing_client_messages ADD CHECK (position < 1)")
        await refused(say(store, PRIVATE), "violates check constraint")


async def test_a_missing_folder_is_named(tmp_path, open_store):
    store = open_store(f"sqlite:///{tmp_path}/data/chats.db")
    await refused(say(store, PRIVATE), f"folder {tmp_path}/data does not exist")
    (tmp_path / "data").mkdir()
    await say(store, "hi")
    await refused(open_store(f"sqlite:///{tmp_path}/data").load("s"), "is a folder")


async def test_a_file_of_another_kind_is_left_alone(sqlite_url, sqlite_file, open_store):
    sqlite_file.write_text("A shopping list. " * 100)
    await refused(say(open_store(sqlite_url), PRIVATE), "not a database")
    assert sqlite_file.read_text() == "A shopping list. " * 100


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("UPDATE routing_client_messages SET body = body || '}'", "damaged row"),
        ("UPDATE routing_client_messages SET body = body || CAST(x'ff' AS TEXT)", "UTF-8"),
        ("DELETE FROM routing_client_messages WHERE position = 0", "removed by another program"),
    ],
)
async def test_a_damaged_session_is_reported_and_can_be_deleted(
    sqlite_url, open_store, damage, message
):
    await say(open_store(sqlite_url), PRIVATE, PRIVATE)
    run_sql(sqlite_url, damage)
    store = open_store(sqlite_url)
    await refused(store.load("s"), message)
    assert await store.delete("s")


async def test_half_a_surrogate_pair_is_refused_whole(url, open_store):
    store = open_store(url)
    messages = [Message.user("fine"), Message.assistant("hi", state={"name": "\ud83d"})]
    with pytest.raises(InvalidInputError, match="not valid Unicode"):
        await store.commit(Commit(session_id="s", messages=messages))
    assert await store.load_head("s") is None


async def test_a_cancelled_commit_never_lands_later(sqlite_url, open_store):
    with application_engine(sqlite_url) as engine:
        store = open_store(engine)
        await say(store, "before")
        begun, go_on = threading.Event(), threading.Event()
        event.listen(engine, "commit", lambda _: (begun.set(), go_on.wait()))
        running, queued = (asyncio.create_task(say(store, text)) for text in ("running", "queued"))
        await asyncio.to_thread(begun.wait)
        running.cancel()
        queued.cancel()
        await asyncio.wait([queued])
        assert not running.done()
        go_on.set()
        await asyncio.wait([running])
        assert running.cancelled()
        assert await said(store) == ["before", "running"]
