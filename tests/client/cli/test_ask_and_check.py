import csv
import io
import json
from pathlib import Path

from tests.referee import Reply


def test_ask_joins_its_input_and_can_be_continued(user, referee):
    (user.folder / "notes.md").write_text("NOTES")
    arguments = ("Sum", "up", "--system", "Be brief", "--route", "deep", "--attach", "notes.md")
    first = json.loads(user.run("ask", *arguments, "--json", input="a\nb\n").stdout)
    assert user.run("ask", "More", "--continue").stdout == "ok\n"
    assert user.texts(first["session_id"]) == ["Be brief", "Sum up\n\na\nb", "ok", "More", "ok"]
    assert [request.dialect for request in referee.requests] == ["anthropic"] * 2
    assert "notes.md" in str(referee.requests[0].body) and "NOTES" in str(referee.requests[0].body)


def test_the_chat_attaches_retries_and_starts_anew(user, referee):
    (user.folder / "a b.txt").write_text("NOTES")
    referee.script(Reply("first"), Reply("second"))
    user.run("chat", input="/attach 'a b.txt'\nRead it\n/retry deep\n/new other\nHi\n")
    assert (user.texts(), user.texts("other")) == (["Read it", "second"], ["Hi", "ok"])
    assert ["NOTES" in str(request.body) for request in referee.requests] == [True, True, False]


def test_a_list_filters_and_reads_back_as_plain_cells(user):
    with user.client() as client:
        for session_id in ('"q', "=1+1", "z"):
            client.add_messages(session_id, "the ferry")
            client.update_session(session_id, title="@SUM(A1)", metadata={"user": "u1"})
        client.add_messages("another", "the ferry")
    listed = user.run("sessions", "list", "--where", "user=u1", "--search", "FERRY").stdout
    _, *rows = csv.reader(io.StringIO(listed), dialect="excel-tab")
    assert [(r[0], r[-1]) for r in rows] == [(name, "'@SUM(A1)") for name in ('"q', "'=1+1", "z")]


def test_an_import_keeps_a_nameless_call_and_names_a_broken_message(user):
    call = {"id": "c", "function": {"name": None}}
    transcript = [{"role": "user", "content": "Hi"}, {"role": "assistant", "tool_calls": [call]}]
    with user.client() as client:
        assert client.import_session(transcript, "s").message_count == 2
    broken = json.dumps([*transcript, {"role": "assistant", "tool_calls": [7]}])
    assert (
        "Message 3" in user.run("sessions", "import", "-", "-s", "t", input=broken, status=1).stderr
    )


def test_a_deep_check_tries_each_route_and_each_switch(user, referee):
    def steps(image):
        return [
            Reply(),
            Reply(calls=[("get_weather", {"city": "Paris"})]),
            Reply(),
            Reply('{"name": "Paris", "country": "France"}'),
            image,
        ]

    for dialect, image in (("openai", Reply("no images here", status=400)), ("anthropic", Reply())):
        referee.script(*(Reply(**vars(step) | {"dialect": dialect}) for step in steps(image)))
    report = user.run("check", "--deep", status=1).stdout
    assert "12 short calls" in report and len(referee.requests) == 12
    assert report.count("\tok") == 9 and "deep\tswitch from fast\tok" in report
    assert "fast, image:" in report and "`media_types` to []" in report


def test_pools_budgets_and_hooks_come_from_the_config(user, referee):
    Path(user.folder / "guards.py").write_text(
        "from routing_client import Hooks\n"
        "class Shout(Hooks):\n"
        "    def on_answer(self, event):\n"
        "        return event.message.text.upper()\n"
    )
    top = 'default_route = "both"\nhooks = ["guards.py:Shout"]\n'
    tables = (
        '[routes.both]\nmembers = ["deep", "fast"]\nstrategy = "ordered"\n[[budgets]]\ntokens = 1\n'
    )
    user.config.write_text(top + user.config.read_text() + tables)
    user.run("trust")
    done = user.run("chat", input="Hi\nAgain\n", status=1)
    assert (done.stdout, "[deep]" in done.stderr, "budget" in done.stderr) == ("OK\n", True, True)
    assert "would choose 'deep'" in user.run("route", "preview", "both").stdout
