"""Which of a turn's writes reach the disk, and on which thread."""

import asyncio
import re
import shutil
import subprocess
import sys

import pytest
from sqlalchemy import text

from routing_client import SessionConflictError
from routing_history.sessions import Version
from tests.history.helpers import said, say, write_locked

TURNS = """
import asyncio, os, sys
from tests.history.processes import client_on

async def main():
    async with client_on(sys.argv[1]) as client:
        await client.get_response("first", session_id="s")
        for _ in range(150):
            os.access("a turn begins", 0)
            await client.get_response("next", session_id="s")
        os.access("a turn begins", 0)

asyncio.run(main())
"""


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_a_turn_syncs_the_database_once_and_not_on_its_event_loop(sqlite_url, tmp_path):
    trace = tmp_path / "trace"
    calls = "trace=fsync,fdatasync,?access,faccessat"
    command = ["strace", "-fy", "-e", calls, "-o", trace, sys.executable, "-c", TURNS, sqlite_url]
    subprocess.run(command, check=True, timeout=120)
    loop = re.search(r"(\d+) .*a turn begins", trace.read_text())[1]
    turns = trace.read_text().split("a turn begins")[1:-1]
    syncs = [re.findall(r"(\d+) +f(?:data)?sync\(\d+<.*/(.+?)>", turn) for turn in turns]
    assert all(any(file == "chats.db-wal" for _, file in turn) for turn in syncs)
    # The others have a checkpoint, the restart of the log after one, or a batch for the search.
    assert sum(len(turn) == 1 for turn in syncs) > 135
    assert any(file == "chats.db" for turn in syncs for _, file in turn)
    assert loop not in {thread for turn in syncs for thread, _ in turn}


async def test_an_unsynced_commit_waits_for_a_lock_off_the_event_loop(sqlite_url, open_store):
    store = open_store(sqlite_url, timeout=3600)
    await say(store, "one", is_durable=False)
    with write_locked(sqlite_url):
        waiting = asyncio.create_task(say(store, "two", is_durable=False))
        await asyncio.sleep(0)
        assert (waiting.done(), await said(store)) == (False, ["one"])
    await waiting
    assert await said(store) == ["one", "two"]


async def test_an_unsynced_commit_leaves_its_connection_as_it_was(sqlite_url, open_store):
    def settings():
        with store._database.connect() as connection:
            names = ("synchronous", "busy_timeout", "wal_autocheckpoint")
            return [connection.scalar(text(f"PRAGMA {name}")) for name in names]

    store = open_store(sqlite_url, timeout=3)
    for _ in range(3):
        await say(store, "hi", is_durable=False)
        assert settings() == [2, 3000, 1000]
        with pytest.raises(SessionConflictError):
            await say(store, "stale", is_durable=False, expected=Version())
        assert settings() == [2, 3000, 1000]
