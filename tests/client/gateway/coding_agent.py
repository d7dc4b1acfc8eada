"""Runs Codex or pi through a tool loop, with a new gateway and another route for each request.

Run it only in a network namespace that has nothing but loopback, as test_processes.py does.
"""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import httpx2

from tests.adapters.stand_in import stand_in
from tests.referee import Referee, Reply
from tests.servers import free_port, serving

ROUTES = {"anthropic": "anthropic:claude-sonnet-5-5", "gemini": "gemini:gemini-3.6-flash"}
ORDER = ["anthropic", "anthropic", "gemini"]
CODEX_CONFIG = """
model = "auto"
model_provider = "gateway"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
otel = {{ exporter = "none", metrics_exporter = "none", trace_exporter = "none" }}
features = {{ plugins = false, apps = false }}
[model_providers.gateway]
name = "gateway"
base_url = "{url}/v1"
wire_api = "responses"
"""


def codex(home, url, api):
    (home / ".codex").mkdir()
    (home / ".codex/config.toml").write_text(CODEX_CONFIG.format(url=url))
    return ["codex", "exec", "--skip-git-repo-check", "Hi"], (
        "exec_command",
        {"cmd": "echo $((6*7))0"},
    )


def pi(home, url, api):
    base = f"{url}/s/pi" + ("" if api == "anthropic-messages" else "/v1")
    provider = {
        "baseUrl": base,
        "api": api,
        "apiKey": "x",
        "models": [{"id": "auto", "reasoning": True}],
    }
    (home / ".pi/agent").mkdir(parents=True)
    (home / ".pi/agent/models.json").write_text(json.dumps({"providers": {"gateway": provider}}))
    return ["pi", "-p", "--model", "gateway/auto", "Hi"], ("bash", {"command": "echo $((6*7))0"})


def main(agent, api, home):
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    order, port = iter(ORDER), free_port()

    def through_a_new_gateway(request):
        session = "pi" if agent is pi else request.headers["session-id"]
        headers = {name: v for name, v in request.headers.items() if name != "host"}
        command = [sys.executable, "-m", "routing_client", "serve", "--port", port]
        with (
            serving(command, port, cwd=home),
            httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=60) as http,
        ):
            http.put(f"/sessions/{session}/route", json={"route": next(order)})
            reply = http.post(request.path, content=request.body, headers=headers)
        return reply.status_code, [reply.content]

    with Referee(strict=True) as referee, stand_in(through_a_new_gateway) as front:
        routes = (
            f'[routes.{n}]\nmodel = "{m}"\nbase_url = "{referee.url(n)}"\n'
            for n, m in ROUTES.items()
        )
        (home / "routing.toml").write_text('history = "sqlite:///chats.db"\n' + "".join(routes))
        command, call = agent(home, front.url, api)
        referee.script(*[Reply(calls=[call], reasoning="Let me run it.")] * 2, Reply("FINISHED"))
        quiet = {"PI_OFFLINE": "1", "PI_TELEMETRY": "0", "PI_SKIP_VERSION_CHECK": "1"}
        env = {"PATH": os.environ["PATH"], "HOME": str(home), **quiet}
        said = subprocess.check_output(
            command, cwd=home, env=env, stdin=subprocess.DEVNULL, text=True, timeout=200
        )
    assert "FINISHED" in said, said
    assert [(r.dialect, r.ok) for r in referee.requests] == [(name, True) for name in ORDER]
    assert '"signature"' in json.dumps(referee.requests[1].body)
    assert "420" in json.dumps(referee.requests[2].body["contents"][-1]), referee.requests[2].body[
        "contents"
    ][-1]


if __name__ == "__main__":
    main({"codex": codex, "pi": pi}[sys.argv[1]], sys.argv[2], Path(sys.argv[3]))
