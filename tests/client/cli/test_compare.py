from tests.referee import Reply

HOLD_THE_SECOND_TURN = """
import asyncio
from routing_client import Hooks

class Hold(Hooks):
    requests = 0

    async def on_request(self, event):
        self.requests += 1
        if self.requests > 3:
            await asyncio.Event().wait()
"""


def store(user, *questions):
    with user.client() as client:
        for number, question in enumerate(questions):
            client.get_response(question, session_id=f"s{number}")


def test_it_prints_the_estimate_the_counts_and_the_worst_case_as_text(user, referee):
    assert "framework" in user.run("compare", "deep", status=1).stderr
    store(user, "Why?")
    assert "Estimated cost: $" in user.run("compare", "deep", "--dry-run").stdout
    assert len(referee.requests) == 1

    referee.script(Reply("[red]No\x1b[2J\n[user] idea"), Reply('{"better": "B"}'), Reply("A"))
    shown = user.run("compare", "deep", "--judge", "fast").stdout
    assert shown.index("Estimated cost") < shown.index("Wins 0, ties 0, losses 1, failures 0")
    assert "[candidate, deep] [red]No\\x1b[2J\n    [user] idea" in shown
    assert all(request.ok for request in referee.requests)


def test_ctrl_c_prints_what_is_done(user, referee):
    store(user, "One", "Two")
    (user.folder / "hold.py").write_text(HOLD_THE_SECOND_TURN)
    user.config.write_text('hooks = ["hold.py:Hold"]' + user.config.read_text())
    referee.script(Reply("An answer"), Reply("tie"), Reply("tie"))
    with user.open_terminal("compare", "deep", "--config", "routing.toml") as terminal:
        terminal.wait_for("1/2")
        terminal.press("\x03")
        assert terminal.exit_status() == 130
        assert "Compared 1 of 2" in terminal.text and "ties 1" in terminal.text
