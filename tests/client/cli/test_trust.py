"""A config that a command merely found, as in someone else's clone."""

import py_compile
import shutil
import stat
import sys
from pathlib import Path

import pytest

from tests.servers import free_port, serving

GUARD = """
from pathlib import Path
from routing_client import Hooks
Path(__file__).with_name("ran").touch()
class Guard(Hooks): ...
"""


def put_on_top(user, line):
    user.config.write_text(f"{line}\n{user.config.read_text()}")


@pytest.fixture
def ran(user):
    """The file that appears once the config's hook has run."""
    put_on_top(user, 'hooks = ["guards.py:Guard"]')
    (user.folder / "guards.py").write_text(GUARD)
    return user.folder / "ran"


@pytest.mark.parametrize(
    "command", ["ask Review", "chat", "check --offline", "serve --port 0", "web --port 0"]
)
def test_without_a_terminal_a_command_refuses_and_says_why(user, ran, referee, command):
    said = user.run(*command.split(), input="y\n", status=1).stderr
    assert 'run the Python code "guards.py:Guard"' in said and "routing-client trust" in said
    assert not ran.exists() and not referee.requests


def test_a_variable_is_sent_only_once_the_file_is_named(user, referee):
    user.config.write_text(user.config.read_text().replace('y = "referee-key"', 'y_env = "TOKEN"'))
    ask, env = ("ask", "Hi", "--route", "deep"), {"TOKEN": "my-token"}
    assert 'variable "TOKEN"' in user.run(*ask, env=env, status=1).stderr
    assert not referee.requests
    user.run(*ask, "--config", "routing.toml", env=env)
    assert "my-token" in str(referee.requests[0].headers)
    user.run(*ask, env=env, status=1)


def test_a_command_needs_trust_only_for_what_it_uses(user, ran):
    user.run("sessions", "list")
    user.config.write_text(
        user.config.read_text().replace("///chats.db", "///../chats.db")
        + '[classifier]\nexamples = "../notes.csv"\n'
    )
    for command in ("sessions list", "route get", "usage", "intents classify Hi"):
        assert "not trusted" in user.run(*command.split(), status=1).stderr
    assert not ran.exists() and not (user.folder.parent / "chats.db").exists()


def test_trust_is_private_and_lasts_until_it_is_revoked(user, ran):
    before = set(user.folder.iterdir())
    user.run("trust")
    assert set(user.folder.iterdir()) == before
    [record] = (user.data / "routing-client").iterdir()
    assert stat.S_IMODE(record.stat().st_mode) == 0o600
    assert user.run("ask", "Hi").stdout == "ok\n" and ran.exists()
    user.run("trust", "--revoke")
    user.run("ask", "Hi", status=1)


@pytest.mark.parametrize("name", ["routing.toml", "guards.py"])
def test_trust_ends_with_a_change(user, ran, name):
    user.run("trust")
    with (user.folder / name).open("a") as file:
        file.write("# pulled\n")
    assert "has changed" in user.run("ask", "Hi", status=1).stderr
    assert not ran.exists()


def test_trust_covers_neither_a_new_link_nor_a_copy(user, ran):
    user.run("trust")
    copy = shutil.copytree(user.folder, user.folder.with_name("copy"))
    (user.folder / "chats.db").symlink_to(copy / "chats.db")
    assert "has changed" in user.run("ask", "Hi", status=1).stderr
    user.folder = copy
    assert "not trusted" in user.run("ask", "Hi", status=1).stderr


def test_the_trusted_source_runs_and_not_bytecode_beside_it(user, ran):
    (source := user.folder / "guards.py").write_text("raise ValueError('from bytecode')")
    py_compile.compile(source, invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)
    source.write_text(GUARD)
    user.run("trust")
    user.run("check", "--offline")
    assert ran.exists()


def test_a_terminal_asks_once_and_shows_the_file_as_text(user, ran):
    path = r"/\u001b]0;title\u0007\u009b\u202e[b]"
    with user.config.open("a") as file:
        file.write(f'[routes.odd]\nmodel = "openai:m"\nbase_url = "http://127.0.0.1:1{path}"\n')
    for answer, status in (("\r", 1), ("y\r", 0)):
        with user.open_terminal("check", "--offline") as terminal:
            terminal.wait_for("Trust it? [y/N]")
            assert path in terminal.raw and not ran.exists()
            terminal.press(answer)
            assert terminal.exit_status() == status
        assert "\x1b]" not in terminal.raw and "\x9b" not in terminal.raw
    user.run("check", "--offline")


def test_a_gateways_workers_import_nothing_from_the_folder(user):
    user.keep_only_the_first_route()
    (user.folder / "multiprocessing.py").write_text("open('ran', 'w').close()")
    port = free_port()
    command = [Path(sys.executable).with_name("routing-client"), "serve", "--port", port]
    with serving([*command, "--workers", 2], port, cwd=user.folder, env=user.env):
        assert not (user.folder / "ran").exists()


def without_history(user):
    user.config.write_text(user.config.read_text().replace('history = "sqlite:///chats.db"', ""))


@pytest.mark.parametrize("is_linked", [False, True])
def test_a_conversation_stays_with_its_config(user, referee, is_linked):
    without_history(user)
    user.run("chat", input="The merger is with Initech.\n")
    home, user.folder = user.folder, user.folder.with_name("other")
    user.folder.mkdir()
    (Path.hardlink_to, Path.symlink_to)[is_linked](user.folder / "routing.toml", user.config)
    user.run("ask", "More", "--continue", status=1)
    user.run("chat", input="Write a haiku.\n")
    assert "Initech" not in str(referee.requests[-1].body)
    assert "Initech" in user.run("sessions", "show", "--config", home / "routing.toml").stdout


def test_a_conversation_in_the_common_history_goes_on_only_when_asked_for(user, referee):
    without_history(user)
    own, common = user.config.read_text(), user.data / "routing-client" / "history.db"
    common.parent.mkdir(parents=True)
    put_on_top(user, line := f"history = 'sqlite:///{common}'")
    user.run("chat", "--config", "routing.toml", input="The merger is with Initech.\n")

    user.config.write_text(own)
    assert line in user.run("sessions", "list").stderr

    user.config.unlink()
    env = {"OPENAI_API_KEY": "openai-key", "OPENAI_BASE_URL": referee.url("responses")}
    for command in (["chat"], ["ask", "--continue"]):
        assert "--session" in user.run(*command, input="Hi\n", env=env, status=1).stderr
    assert len(referee.requests) == 1
    user.run("chat", "--session", "default", input="Hi\n", env=env)
    assert "Initech" in str(referee.requests[-1].body)
