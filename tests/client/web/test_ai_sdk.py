import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.client.gateway.agents.test_real_agents import ISOLATED


def test_the_ai_sdks_client_builds_what_two_workers_have_stored(tmp_path):
    if not (programs := os.environ.get("ROUTING_TEST_AGENTS")):
        pytest.skip("ROUTING_TEST_AGENTS does not name the node_modules/.bin with node, beside ai")
    command = [*ISOLATED, sys.executable, "-m", "tests.client.web.ai_sdk", programs, tmp_path]
    done = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr[-5000:]
