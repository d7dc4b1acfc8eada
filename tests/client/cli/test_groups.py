"""Rollouts and cascades in routing.toml, and moving every session of a route."""

import pytest

from routing_client import ConfigurationError, RoutePersistingRoutingChatClient

GROUPS = """
[routes.cheapest]
members = ["fast", "deep"]
strategy = "cheapest"

[routes.main]
control = "fast"
candidate = "deep"
share = 1
score = "thumbs"
margin = 0.2

[routes.thrifty]
cascade = ["cheapest", "deep"]
check = "checks.py:is_good"
"""
CHECKS = """
import pathlib
pathlib.Path(__file__).with_name("imported").touch()
def is_good(event):
    return False
"""


@pytest.fixture
def operator(user):
    user.config.write_text(user.config.read_text() + GROUPS)
    (user.folder / "checks.py").write_text(CHECKS)
    return user


async def test_a_config_builds_a_rollout_and_a_cascade(operator):
    async with RoutePersistingRoutingChatClient.from_config(operator.config) as client:
        main = client.routes["main"]
        assert (main.share, main.score, main.margin) == (1, "thumbs", 0.2)
        assert (await client.get_response("Hi", session_id="a", route="main")).route == "deep"
        reply = await client.get_response("Hi", session_id="b", route="thrifty")
        assert [escalation.cause for escalation in reply.escalations] == ["check"]


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ('candidate = "deep"', 'candidate = "depp"', "main.candidate: .*Did you mean `deep`"),
        ('control = "fast"', "", "main.control: This key is missing"),
        ("share = 1", "share = 10", "routes.main: .*from 0 to 1"),
        ("share = 1", 'model = "openai:x"', "A rollout has `control` and no `model`"),
        ('["cheapest", "deep"]', '["deep"]', "routes.thrifty: .*two or more"),
        (":is_good", ":is_god", "thrifty.check: Name a function"),
    ],
)
def test_a_mistake_in_a_group_names_its_place(operator, old, new, told):
    operator.config.write_text(operator.config.read_text().replace(old, new))
    with pytest.raises(Exception, match=told) as caught:
        RoutePersistingRoutingChatClient.from_config(operator.config)
    assert isinstance(caught.value, ConfigurationError) or "Did you mean" in told


def test_a_check_needs_trust_and_reading_history_never_runs_it(operator):
    assert "checks.py:is_good" in operator.run("check", "--offline", status=1).stderr
    operator.run("route", "set", "thrifty")
    operator.run("trust")
    assert "would be sent" in operator.run("route", "preview", "thrifty").stdout
    assert "'deep' would be sent" in operator.run("route", "preview", "main").stdout
    assert not (operator.folder / "imported").exists()
    assert "ok      thrifty (cascade)" in operator.run("check").stdout


def test_a_deep_check_tries_the_members_and_not_the_groups(operator):
    table = operator.run("check", "--deep", "--config", operator.config, status=1).stdout
    assert "switch from fast" in table and "thrifty" not in table and "main" not in table


async def test_route_move_takes_one_owners_sessions_or_resets_them(operator):
    async with RoutePersistingRoutingChatClient.from_config(operator.config) as client:
        for name in ("ada", "bob"):
            await client.get_response("Hi", session_id=name, metadata={"user": name})
            await client.set_active_route(name, "deep")
        assert "--reset" in operator.run("route", "move", "deep", status=1).stderr
        moved = operator.run("route", "move", "deep", "main", "--where", "user=ada")
        assert moved.stdout == "Moved 1 session from 'deep' to 'main'.\n"
        assert "Reset 1 session" in operator.run("route", "move", "deep", "--reset").stdout
        assert [await client.get_active_route(name) for name in ("ada", "bob")] == ["main", "fast"]
