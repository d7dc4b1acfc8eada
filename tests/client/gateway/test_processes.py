"""The `serve` command, and real coding agents in front of it."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import pytest

from tests.adapters.stand_in import stand_in
from tests.client.cli.user import COMMAND, User
from tests.servers import free_port, serving

ISOLATED = [
    "unshare",
    "--map-root-user",
    "--net",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "-",
]


@pytest.mark.parametrize(
    ("agent", "api"),
    [("codex", "responses"), ("pi", "openai-completions"), ("pi", "anthropic-messages")],
)
def test_a_coding_agent_finishes_a_tool_loop_across_a_switch_and_restarts(tmp_path, agent, api):
    if not (programs := os.environ.get("ROUTING_TEST_AGENTS")):
        pytest.skip("ROUTING_TEST_AGENTS does not name a folder with node, codex and pi")
    command = [
        *ISOLATED,
        sys.executable,
        "-m",
        "tests.client.gateway.coding_agent",
        agent,
        api,
        tmp_path,
    ]
    env = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"}
    done = subprocess.run(
        command, cwd=Path(__file__).parents[3], env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-3000:]


def test_another_address_needs_keys(tmp_path):
    refused = User(tmp_path).run("serve", "--host", "gateway.invalid", status=1)
    assert "[gateway.keys]" in refused.stderr


def test_a_running_reply_finishes_after_sigterm(tmp_path):
    user, port, asked, stopping = User(tmp_path), free_port(), threading.Event(), threading.Event()

    def slow(request):
        asked.set()
        stopping.wait(60)
        return 200, {"choices": [{"message": {"content": "done"}, "finish_reason": "stop"}]}

    with stand_in(slow) as model, ThreadPoolExecutor() as pool:
        user.config.write_text(f'[routes.a]\nmodel = "openai-chat:m"\nbase_url = "{model.url}"\n')
        options = {"cwd": user.folder, "env": user.env, "stderr": subprocess.PIPE, "text": True}
        with serving([*COMMAND, "serve", "--port", port], port, **options) as server:
            body = {"model": "auto", "input": "Hi"}
            reply = pool.submit(
                httpx2.post, f"http://127.0.0.1:{port}/v1/responses", json=body, timeout=60
            )
            assert asked.wait(60)
            server.terminate()
            assert any("Shutting down" in line for line in server.stderr)
            stopping.set()
            assert reply.result().json()["output"][0]["content"][0]["text"] == "done"
