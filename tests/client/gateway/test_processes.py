"""The `serve` command."""

import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2

from tests.adapters.stand_in import stand_in
from tests.client.cli.user import COMMAND, User
from tests.servers import free_port, serving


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
