import os
import random
import subprocess
import sys
import time

import pytest

from tests.history import chaos
from tests.history.helpers import run_sql, said
from tests.warm import warm_python

SEED = int(os.environ.get("ROUTING_TEST_SEED", "7"))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
async def test_every_acknowledged_turn_outlives_forks_kills_restarts_and_closes(
    url, request, tmp_path, open_store
):
    chance, report = random.Random(SEED), tmp_path / "report"
    report.touch()

    def start(name):
        # The last is never killed, and still has libraries to import when it first forks.
        python = [sys.executable] if name == 6 else warm_python()
        command = [*python, "-m", chaos.__name__, url, report, f"{SEED}-{name}"]
        return subprocess.Popen(command)

    def wait_for_turns(count):
        goal = len(report.read_bytes().splitlines()) + count
        while len(report.read_bytes().splitlines()) < goal and any(
            w.poll() is None for w in workers
        ):
            time.sleep(0.002)

    workers = [start(number) for number in range(3)]
    try:
        for number in range(3, 7):
            wait_for_turns(chance.randrange(5, 25))
            victim = workers.pop(chance.randrange(len(workers)))
            victim.kill()
            victim.wait()
            workers.append(start(number))
            if number == 5 and url.startswith("postgres"):
                with request.getfixturevalue("postgres").stopped():
                    pass
        assert [worker.wait(120) for worker in workers] == [0, 0, 0]
    finally:
        for worker in workers:
            worker.kill()

    lines = report.read_text().splitlines()
    saved = [line.split(maxsplit=2)[1:] for line in lines if line.startswith("saved")]
    assert len(saved) > 50
    assert [line for line in lines if line.startswith("failed")] == []
    assert url.startswith("postgres") or "unreachable" not in lines
    for session_id in chaos.SESSIONS:
        stored = await said(open_store(url), session_id)
        questions = stored[::2]
        assert len(set(questions)) == len(questions)
        # Each reply says where it belongs, so this checks the order too.
        assert stored[1::2] == [f"{text} saw {2 * n + 1}" for n, text in enumerate(questions)]
        assert [reply for each, reply in saved if each == session_id and reply not in stored] == []
    if url.startswith("sqlite"):
        assert run_sql(url, "PRAGMA integrity_check") == [("ok",)]
