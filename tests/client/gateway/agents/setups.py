"""Each coding agent, set up as the guide shows and with nothing that calls home."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

TASK = "Count the boats in the harbour."


@dataclass(frozen=True)
class Program:
    command: list
    environment: dict
    shell: Callable[[str], tuple]
    """The model's call that runs a shell command."""
    subagent: Callable[[str], tuple] | None = None
    """The model's call that gives a subagent a task."""
    exit_status: int = 0


def package(name):
    return Path(os.environ["ROUTING_TEST_AGENTS"]).parent / name


def claude(home, url, window):
    environment = {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": "none",
        "CLAUDE_CODE_AUTO_MODE_SERVER": "0",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_TELEMETRY": "1",
        "DISABLE_AUTOUPDATER": "1",
    }
    program = package("@anthropic-ai/claude-code-linux-x64/claude")
    explorer = {"description": "Look", "subagent_type": "Explore"}
    return Program(
        [program, "-p", TASK, "--allowedTools", "Bash"],
        environment,
        lambda line: ("Bash", {"command": line}),
        lambda task: ("Agent", {"prompt": task, **explorer}),
    )


CODEX_CONFIG = """
model = "auto"
model_provider = "gateway"
model_context_window = {window}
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


def codex(home, url, window):
    (home / ".codex").mkdir()
    (home / ".codex/config.toml").write_text(CODEX_CONFIG.format(url=url, window=window))
    return Program(
        ["codex", "exec", "--skip-git-repo-check", TASK],
        {},
        lambda line: ("exec_command", {"cmd": line, "login": False}),
        lambda task: ("multi_agent_v1__spawn_agent", {"message": task}),
    )


def opencode(home, url, window):
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": "none"},
        "models": {"auto": {"limit": {"context": window, "output": 16_000}} if window else {}},
    }
    settings = {"model": "gateway/auto", "provider": {"gateway": provider}, "autoupdate": False}
    (home / "opencode.json").write_text(json.dumps(settings))
    # It would spend seconds on trying to install its package for plugins.
    (home / ".config/opencode/node_modules").mkdir(parents=True)
    lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
    (home / ".config/opencode/package-lock.json").write_text(json.dumps(lock))
    off = ("MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS")
    explorer = {"description": "Look", "subagent_type": "explore"}
    return Program(
        [package("opencode-linux-x64/bin/opencode"), "run", TASK],
        {f"OPENCODE_DISABLE_{name}": "1" for name in off} | {"npm_config_offline": "true"},
        lambda line: ("bash", {"command": line, "description": "Run"}),
        lambda task: ("task", {"prompt": task, **explorer}),
    )


def opencode_without_limit(home, url, window):
    """It compacts on the overflow error and goes on, but reports that error as it ends."""
    return replace(opencode(home, url, None), exit_status=1)


def pi(home, url, window, api="openai-completions"):
    base = f"{url}/s/pi" + ("" if api == "anthropic-messages" else "/v1")
    models = [{"id": "auto", "reasoning": True, "contextWindow": window}]
    provider = {"baseUrl": base, "api": api, "apiKey": "none", "models": models}
    (home / ".pi/agent").mkdir(parents=True)
    (home / ".pi/agent/models.json").write_text(json.dumps({"providers": {"gateway": provider}}))
    return Program(
        ["pi", "-p", "--model", "gateway/auto", TASK],
        {"PI_OFFLINE": "1", "PI_TELEMETRY": "0", "PI_SKIP_VERSION_CHECK": "1"},
        lambda line: ("bash", {"command": line}),
    )


def pi_on_messages(home, url, window):
    return pi(home, url, window, "anthropic-messages")
