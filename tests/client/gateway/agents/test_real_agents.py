"""The real Claude Code, Codex, opencode and pi, in a network namespace with only loopback."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ISOLATED = [
    "unshare",
    "--map-root-user",
    "--net",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "-",
]
BIG_THREE = ("claude", "codex", "opencode")


@pytest.fixture(scope="module")
def player():
    if not (programs := os.environ.get("ROUTING_TEST_AGENTS")):
        pytest.skip("ROUTING_TEST_AGENTS does not name the node_modules/.bin that .ci/run fills")
    with subprocess.Popen(
        [*ISOLATED, sys.executable, "-m", "tests.client.gateway.agents.scenarios"],
        cwd=Path(__file__).parents[4],
        env=os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        yield process
        process.kill()


@pytest.mark.parametrize(
    ("scenario", "agent"),
    [
        *(("switch_and_cache", agent) for agent in (*BIG_THREE, "pi", "pi_on_messages")),
        *((scenario, agent) for scenario in ("compaction", "subagent") for agent in BIG_THREE),
        ("compaction", "opencode_without_limit"),
    ],
)
def test_a_coding_agent_finishes_its_task(player, tmp_path, scenario, agent):
    print(json.dumps([scenario, agent, str(tmp_path)]), file=player.stdin, flush=True)
    failure = json.loads(player.stdout.readline() or '"The process in the namespace has ended."')
    assert failure is None, failure[-3000:]
