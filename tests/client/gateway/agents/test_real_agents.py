"""The real Claude Code, Codex, opencode and pi, each in a network namespace of its own."""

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


@pytest.mark.parametrize(
    ("scenario", "agent"),
    [
        *(("switch_and_cache", agent) for agent in (*BIG_THREE, "pi", "pi_on_messages")),
        *((scenario, agent) for scenario in ("compaction", "subagent") for agent in BIG_THREE),
        ("compaction", "opencode_without_limit"),
    ],
)
def test_a_coding_agent_finishes_its_task(tmp_path, scenario, agent):
    if not (programs := os.environ.get("ROUTING_TEST_AGENTS")):
        pytest.skip("ROUTING_TEST_AGENTS does not name the node_modules/.bin that .ci/run fills")
    module = "tests.client.gateway.agents.scenarios"
    done = subprocess.run(
        [*ISOLATED, sys.executable, "-m", module, scenario, agent, tmp_path],
        cwd=Path(__file__).parents[4],
        env=os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
