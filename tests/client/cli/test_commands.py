import json
import stat

import pytest

from tests.adapters.providers.test_openai_import import Store
from tests.adapters.stand_in import stand_in
from tests.referee import Reply

CALL = {"id": "call:1", "type": "function", "function": {"name": "time", "arguments": "{}"}}
MESSAGES = [
    {"role": "user", "content": "Zoë asks 🕰"},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "call:1", "content": "noon"},
    {"role": "assistant", "content": "It is noon."},
]


@pytest.fixture
def stored(user):
    with user.client() as client:
        client.add_messages("s", MESSAGES)
        client.set_active_route("s", "deep")
    return user


def test_a_session_survives_export_delete_and_import(stored):
    stored.run("sessions", "export", "s", "--output", "s.json")
    file = stored.folder / "s.json"
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    stored.run("sessions", "delete", "s")
    assert stored.texts("s") == []

    stored.run("sessions", "import", "s.json")
    assert json.loads(stored.run("sessions", "export", "s").stdout) == json.loads(file.read_bytes())
    assert "already exists" in stored.run("sessions", "import", "s.json", status=1).stderr


def test_an_export_replaces_a_file_only_by_force(stored):
    assert "--force" in stored.run("sessions", "export", "s", "-o", "chats.db", status=1).stderr
    assert len(stored.texts("s")) == 4
    (file := stored.folder / "s.json").write_text("old" * 10_000)
    file.chmod(0o644)
    stored.run("sessions", "export", "s", "-o", file, "--force")
    assert json.loads(file.read_bytes())["id"] == "s"
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_openai_messages_go_in_and_come_out(user):
    as_saved_on_windows = json.dumps(MESSAGES, ensure_ascii=False).encode("utf-16")
    user.run("sessions", "import", "-", "--session", "s", input=as_saved_on_windows)
    exported = json.loads(user.run("sessions", "export", "s", "--format", "openai").stdout)
    assert [message.get("content") for message in exported] == [m["content"] for m in MESSAGES]
    assert user.run("sessions", "show", "s").stdout.splitlines()[1:] == [
        "[user] Zoë asks 🕰",
        "[assistant] (calls time with {})",
        "[tool] noon",
        "[assistant] It is noon.",
    ]


def test_a_conversation_that_openai_stores_continues_on_another_route(user, referee):
    env = {"TEAM_KEY": "team-key"}
    with stand_in(Store().add_turns(2)) as openai:
        options = "--session", "s", "--base-url", openai.url, "--api-key-env", "TEAM_KEY"
        user.run("sessions", "import", "resp_1", *options, env=env)
    assert openai.requests[0].headers["authorization"] == "Bearer team-key"
    user.run("chat", "--session", "s", input="/route deep\nq2\n")
    assert user.texts("s") == ["q0", "a0", "q1", "a1", "q2", "ok"]
    assert len(referee.requests[0].body["messages"]) == 5


def test_fork_prints_the_new_id(stored):
    copy = stored.run("sessions", "fork", "s", "--keep", "1").stdout.strip()
    assert stored.texts(copy) == ["Zoë asks 🕰"]


def test_list_goes_past_a_page_with_one_line_a_session(user):
    with user.client() as client:
        for number in range(501):
            client.add_messages(f"s{number:03}", "hi")
        client.set_active_route("tab\tand\nbreak", "deep")
    rows = [line.split("\t") for line in user.run("sessions", "list").stdout.splitlines()]
    assert len(rows) == 503
    assert rows[1][:4] == ["s000", "-", "-", "1"]
    assert rows[-1][:4] == [r"tab\tand\nbreak", "deep", "application", "0"]


def test_route_get_set_and_reset(stored):
    stored.run("route", "reset", "--session", "s")
    assert stored.run("route", "get", "--session", "s").stdout == "fast\n"
    stored.run("route", "set", "deep", "--session", "s")
    assert stored.run("route", "get", "--session", "s").stdout == "deep\n"


def test_preview_sends_and_stores_nothing(stored, referee):
    with stored.client() as client:
        before = client.export_session("s")
        done = stored.run("route", "preview", "fast", "--session", "s")
        assert client.export_session("s") == before
    assert "message 1: replaced the id of a call of 'time'" in done.stdout
    assert not referee.requests


def test_usage_invents_no_price(user):
    user.config.write_text(user.config.read_text().replace("gpt-4.1", "home-made"))
    with user.client() as client:
        client.get_response("hi", session_id="a")
        client.get_response("hi", session_id="b")
    assert user.run("usage").stdout.splitlines()[1] == "fast\thome-made\t2\t200\t80\t40\t0\tunknown"
    assert "home-made\t1\t100" in user.run("usage", "--session", "a").stdout


def test_history_is_managed_without_building_routes_or_policies(stored):
    unusable = (
        '[routes.script]\nmodel = "colang:missing.co"\nllm = "fast"\n'
        '[classifier]\nexamples = "missing.yml"\n'
    )
    stored.config.write_text(stored.config.read_text() + unusable)
    stored.run("route", "set", "script", "--session", "s")
    assert "on route 'script'" in stored.run("sessions", "show", "s").stdout


@pytest.mark.parametrize("position", range(3))
def test_config_stands_anywhere(stored, position):
    stored.config.rename(stored.folder / "other.toml")
    words = ["route", "get"]
    words.insert(position, "--config=other.toml")
    assert stored.run(*words, "--session", "s").stdout == "deep\n"


@pytest.mark.parametrize(
    ("command", "error"),
    [
        ("sessions show typo", "There is no session 'typo'"),
        ("sessions import typo.json", "typo.json: No such file"),
        ("sessions import routing.toml", "not valid JSON"),
        ("route set typo", "The routes are: 'fast', 'deep'"),
        ("chat --config typo.toml", "typo.toml: The file cannot be read"),
    ],
)
def test_a_mistake_is_an_error_without_a_traceback(user, command, error):
    done = user.run(*command.split(), status=1)
    assert error in done.stderr
    assert not done.stdout


def test_check_says_which_routes_answer_for_themselves(user, referee, slow):
    config = user.config.read_text().replace('"referee-key"', '"referee-key"\nfallbacks = "fast"')
    user.config.write_text(config)
    referee.script(Reply("bad key referee-key", status=401, dialect="anthropic"))
    done = user.run("check", "--timeout", "5", status=1)
    slow.finish()

    assert "ok      fast" in done.stdout
    assert "FAILED  deep" in done.stdout
    assert "FAILED  slow (openai-chat:slow): No answer in 5 s." in done.stdout
    assert "referee-key" not in done.stdout + done.stderr
    assert len(referee.requests) == 2
    with user.client() as client:
        assert client.list_sessions() == []


def test_check_does_not_blame_a_server_for_an_sdk_that_is_slow_to_load(user, referee, tmp_path):
    user.config.write_text(
        f'[routes.fast]\nmodel = "openai-chat:gpt-4.1"\nbase_url = "{referee.url("openai")}"\n'
    )
    (tmp_path / "sitecustomize.py").write_text("""
import sys, time

class SlowDisk:
    def find_spec(name, *where):
        if name == "openai.types":
            time.sleep(6)

sys.meta_path.insert(0, SlowDisk)
""")
    done = user.run("check", "--timeout", "5", env={"PYTHONPATH": str(tmp_path)})
    assert "ok      fast" in done.stdout


def test_check_offline_calls_nobody(user, referee):
    assert "valid, with 2 routes" in user.run("check", "--offline").stdout
    assert not referee.requests


def test_an_import_passes_the_configs_hooks(user):
    user.config.write_text('hooks = ["guards.py:Redact"]\n' + user.config.read_text())
    user.config.with_name("guards.py").write_text(
        "from routing_client import Hooks\n"
        "class Redact(Hooks):\n"
        "    def on_input(self, event): return 'Charge [card]'\n"
    )
    named = ("--config", "routing.toml")
    messages = json.dumps([{"role": "user", "content": "Charge 4111"}])
    user.run("sessions", "import", "-", "--session", "s", *named, input=messages)
    exported = user.run("sessions", "export", "s", *named).stdout
    assert "Charge [card]" in exported and "Charge 4111" not in exported
