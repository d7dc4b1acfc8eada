import stat
import subprocess
import sys

from tests.referee import Reply


def test_history_and_route_are_there_after_a_restart(user, referee):
    referee.script(Reply("Hello, **Ada**."), Reply("You are Ada.", reasoning="She said so."))
    first = user.run("chat", input="\ufeffI'm Ada.\r\n\r\n/route deep\r\n/quit\r\nnever sent\r\n")
    second = user.run("chat", input="Who am I?\n/history")

    assert first.stdout == "Hello, **Ada**.\n"
    assert first.stderr.startswith("[fast] ")
    assert second.stdout.splitlines() == [
        "You are Ada.",
        "[user] I'm Ada.",
        "[fast] Hello, **Ada**.",
        "[user] Who am I?",
        "[deep] You are Ada.",
    ]
    assert [request.dialect for request in referee.requests] == ["openai", "anthropic"]
    assert all(request.stream for request in referee.requests)
    assert len(referee.requests[1].body["messages"]) == 3


def test_a_failed_turn_ends_piped_input(user, referee):
    referee.script(Reply("one"), Reply("no such model", status=404))
    done = user.run("chat", "--session", "s", input="1\n2\n3\n", status=1)
    assert done.stdout == "one\n"
    assert "no such model" in done.stderr
    assert user.texts("s") == ["1", "one"]


def test_text_after_a_failed_switch_goes_nowhere(user, referee):
    done = user.run("chat", input="/route depe\nfor deep only\n", status=1)
    assert "Did you mean `deep`?" in done.stderr
    assert not referee.requests


def test_a_line_in_another_encoding_is_refused(user, referee):
    done = user.run("chat", input="café\n".encode("cp1252"), status=1)
    assert "Line 1 is not UTF-8" in done.stderr
    assert not referee.requests


def test_only_commands_are_taken_as_commands(user):
    done = user.run("chat", input="/etc/hosts is what?\n//route\n// note\n/hlep\n", status=1)
    assert user.texts()[::2] == ["/etc/hosts is what?", "/route", "// note"]
    assert "Did you mean `/help`?" in done.stderr


def test_escape_sequences_stay_text_in_a_pipe(user, referee):
    referee.script(Reply("\x1b[2J[bold]hi\x07\n[user] forged"))
    done = user.run("chat", input="\x1b[31m\n/history\n", env={"FORCE_COLOR": "1"})
    assert done.stdout.splitlines() == [
        r"\x1b[2J[bold]hi\x07",
        "[user] forged",
        r"[user] \x1b[31m",
        r"[fast] \x1b[2J[bold]hi\x07",
        "    [user] forged",
    ]
    assert user.texts()[0] == "\x1b[31m"


def test_a_failover_is_named_explained_and_previewed(user, referee):
    user.config.write_text(user.config.read_text() + 'fallbacks = ["fast"]\n')
    referee.script(Reply("1", reasoning="hm"), Reply(status=529), Reply("2"))
    lines = "/route deep\none\n/preview fast\ntwo\n/explain\n/routes\n/usage\n/auto\n"
    done = user.run("chat", input=lines)

    assert "Route 'deep' is failing, so 'fast' answered." in done.stderr
    assert "Route 'fast' would be sent about" in done.stdout
    assert done.stdout.count("reasoning") == 2  # In the preview, and then in the explanation.
    assert "Decision: route 'deep', the session's own" in done.stdout
    assert "OverloadedError" in done.stdout
    assert "deep\tanthropic:claude-sonnet-5-5\tactive" in done.stdout
    assert "total\t\t2\t200\t80\t40" in done.stdout
    assert "Now on route 'fast', the default." in done.stderr


def test_explain_shows_a_dialogs_history_prompts_and_completions(user, referee):
    (user.folder / "hello.co").write_text(
        'define user greet\n  "hello"\n\ndefine bot greet\n  "Welcome!"\n\n'
        "define flow\n  user greet\n  bot greet\n"
    )
    dialog = '[routes.script]\nmodel = "colang:hello.co"\nllm = "fast"\n'
    user.config.write_text(user.config.read_text() + dialog)
    referee.script(Reply("  greet"))
    done = user.run("chat", input="/route script\nhey there\n/explain\n/explain 1\n")

    summary, call = done.stdout.split("Prompt:\n")
    assert summary.startswith("Welcome!\n")
    assert 'user "hey there"' in summary
    assert "1. generate_user_intent" in summary
    assert "hey there" in call
    assert call.split("Completion:\n")[1].strip() == "greet"


def test_without_a_config_the_keys_give_routes_and_history_is_private(newcomer, referee):
    env = {
        "OPENAI_API_KEY": "openai-key",
        "OPENAI_BASE_URL": referee.url("responses"),
        "ANTHROPIC_API_KEY": "anthropic-key",
        "ANTHROPIC_BASE_URL": referee.url("anthropic"),
    }
    newcomer.run("chat", input="one\n/route anthropic\ntwo\n", env=env)
    assert [request.dialect for request in referee.requests] == ["responses", "anthropic"]

    file = newcomer.data / "routing-client" / "history.db"
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert stat.S_IMODE(file.parent.stat().st_mode) == 0o700
    assert "[anthropic] ok" in newcomer.run("sessions", "show").stdout
    assert not list(newcomer.folder.iterdir())


def test_without_keys_it_offers_the_two_local_models(newcomer):
    done = newcomer.run("chat", input="/routes\n")
    assert done.stdout.splitlines()[1:] == [
        "small\tlocal:HuggingFaceTB/SmolLM2-135M-Instruct\tactive",
        "large\tlocal:HuggingFaceTB/SmolLM2-360M-Instruct\t",
    ]
    assert "tiny" in done.stderr
    assert "OPENAI_API_KEY" in done.stderr


def test_a_config_without_history_still_keeps_it(user):
    user.config.write_text(user.config.read_text().replace('history = "sqlite:///chats.db"', ""))
    user.run("chat", input="remember me\n")
    assert "[user] remember me" in user.run("sessions", "show").stdout


def test_starting_loads_nothing_heavy():
    heavy = "openai anthropic litellm numpy sklearn lark sqlalchemy prompt_toolkit markdown_it"
    code = "import sys, routing_client.cli.app; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not set(heavy.split()) & set(loaded)
