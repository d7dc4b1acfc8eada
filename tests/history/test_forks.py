import _imp
import logging
import subprocess
import sys
import threading

import pytest

from tests.history.helpers import said
from tests.warm import warm_python

PARENT_CLOSES_FIRST = """
import multiprocessing, sys
from sqlalchemy import create_engine
from routing_client import SqlHistoryProvider
from tests.history.chaos import new_client

url, case = sys.argv[1:]
engine = create_engine(url)
new_client(url).get_session("s")
parent = new_client(SqlHistoryProvider(engine) if case == "engine" else url)

def job():
    client = new_client(url) if case == "own client" else parent
    client.get_response("first", session_id="child")
    started.set(), closed.wait()
    client.get_response("second", session_id="child")

fork = multiprocessing.get_context("fork")
started, closed = fork.Event(), fork.Event()
parent.get_response("hello", session_id="parent")
child = fork.Process(target=job)
child.start(), started.wait()
parent.get_response("again", session_id="parent")
parent.close(), engine.dispose(), closed.set(), child.join()
sys.exit(child.exitcode)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="this system cannot fork")
@pytest.mark.parametrize("case", ["own client", "parent's client", "engine"])
async def test_a_child_loses_nothing_when_its_parent_closes_first(url, open_store, case):
    subprocess.run([*warm_python(), "-c", PARENT_CLOSES_FIRST, url, case], check=True, timeout=60)  # noqa: ASYNC221
    assert (await said(open_store(url), "child"))[::2] == ["first", "second"]
    assert (await said(open_store(url), "parent"))[::2] == ["hello", "again"]


def test_python_still_has_the_private_names_that_the_fork_hooks_use():
    needed = [
        (_imp, "acquire_lock"),
        (_imp, "release_lock"),
        (sys, "_current_frames"),
        (logging, "_lock"),
        (threading.Lock(), "_at_fork_reinit"),
        (threading.RLock(), "_at_fork_reinit"),
    ]
    assert [name for owner, name in needed if not hasattr(owner, name)] == []
