import stat
from datetime import UTC, datetime

import pytest

from routing_client import (
    Cascade,
    Completion,
    Message,
    OverloadedError,
    RetryPolicy,
    Rollout,
    Usage,
)
from tests.bots import Bot, client_for
from tests.client.web.browser_tab import chromium

ODD = "_$\\x$ <img src=x> 快"
CONFIG = """
history = "sqlite:///chats.db"
[routes]
old = "anthropic:claude-sonnet-5-5"
new = "openai:gpt-4.1"
main = { control = "old", candidate = "new", share = 1 }
"""


class Priced:
    async def complete(self, request):
        usage = Usage(input_tokens=100, cached_tokens=25, output_tokens=10, cost=0.002)
        return Completion(Message.assistant("ok"), usage=usage)


@pytest.fixture
def operator(newcomer):
    """Has a history, and no key."""
    newcomer.config.write_text(CONFIG)
    routes = {
        "main": Rollout("old", "new", share=1),
        "thrifty": Cascade(["mute", ODD]),
        "old": Bot(),
        "new": Bot(OverloadedError("busy")),
        "mute": Bot(""),
        ODD: Priced(),
    }
    history = f"sqlite:///{newcomer.folder}/chats.db"
    with client_for(routes, history=history, retry=RetryPolicy(retries=0)).sync as client:
        client.get_response("Hi", session_id="one", metadata={"user": "ada"})
        client.get_response("Hi", session_id="two", route="thrifty")
        client.score("two", 0.75, name=ODD)
    return newcomer


def test_the_report_has_each_routes_figures_and_each_rollouts_standing(operator):
    output = operator.run("report").stdout
    for row in [
        "new\t0\t0\t1\t1\t0",
        "new\tOverloadedError\t1",
        "mute\tempty\t1",
        f"{ODD}\t0.002000\t0.002000\t25.0%",
        f"{ODD}\t{ODD}\t1\t0.750\t[",
        "main\tundecided\tquality\t0.05",
        "main\tcandidate\tnew\t1\t0\t-\t0.0%",
        "Routes that got different traffic are not a fair comparison",
    ]:
        assert f"\n{row}" in output


def test_filters_choose_an_owner_and_a_period(operator):
    output = operator.run("report", "--where", "user=ada", "--since", "2020-01-01").stdout
    assert "\nold\t1\t" in output and ODD not in output
    later = datetime.now(UTC).isoformat()
    assert "No stored turn" in operator.run("report", "--since", later, "--html", "r.html").stdout
    assert "No stored turn" in (operator.folder / "r.html").read_text()
    assert "--until takes a day" in operator.run("report", "--until", "May", status=1).stderr


def test_the_page_is_private_and_whole_and_names_stay_text(operator):
    file = operator.folder / "report.html"
    file.write_text("An older one, which anyone could read.")
    assert operator.run("report", "--html", file).stderr == f"Wrote {file}.\n"
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    with chromium() as browser:
        page, requests = browser.new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(file.as_uri())
        assert requests == [file.as_uri()] and page.locator("img, script").count() == 0
        assert "not a fair comparison" in page.locator(".caution").inner_text()
        assert ODD in page.locator("td").all_inner_texts()
        against_cost, by_day = page.locator("svg").all()
        assert against_cost.locator("text").all_text_contents().count(ODD) == 2
        assert f"Mean of {ODD}" in by_day.locator("text").all_text_contents()


def test_only_the_page_needs_the_extra(operator, tmp_path):
    (tmp_path / "matplotlib.py").write_text("raise ModuleNotFoundError(name='matplotlib')")
    env = {"PYTHONPATH": f"{tmp_path}:{operator.env.get('PYTHONPATH', '')}"}
    assert "old" in operator.run("report", env=env).stdout
    assert "`plots` extra" in operator.run("report", "--html", "r.html", env=env, status=1).stderr
