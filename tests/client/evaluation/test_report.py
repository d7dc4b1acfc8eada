import json
from datetime import UTC, datetime, timedelta

import pytest

from routing_client import (
    AuthenticationError,
    ConfigurationError,
    InvalidInputError,
    OverloadedError,
    RetryPolicy,
    SessionNotFoundError,
)
from tests.bots import Bot, answer, client_for
from tests.client.turns.own_store import PlainStore
from tests.routes import route_for


async def test_a_score_is_set_from_any_worker_and_replaced_by_name(start):
    client, other = start({"a": Bot()}), start({"a": Bot()})
    first = await client.get_response("one", session_id="s")
    await client.dispatch("two", session_id="s")
    active = (await client.get_session("s")).updated_at
    await other.score("s", 0.2, turn_id=first.turn_id)
    await other.score("s", 1, turn_id=first.turn_id)
    await other.score("s", 0, name="快")
    await other.score("s", True, name="gone")
    await other.score("s", None, name="gone")
    scores = [{"quality": 1.0}, {"快": 0.0}]
    assert [turn.scores for turn in await client.get_turns("s")] == scores
    assert (await client.get_session("s")).updated_at == active
    await client.import_session(json.dumps(await client.export_session("s")), "copy")
    await client.fork_session("s", "fork")
    await client.delete_session("s")
    assert [turn.scores for turn in await client.get_turns("copy")] == scores
    assert (await client.get_report()).routes["a"].scores["quality"].count == 1


@pytest.mark.parametrize(
    ("session", "value", "arguments", "error"),
    [
        ("s", 5, {}, "from 0 to 1"),
        ("s", float("nan"), {}, "from 0 to 1"),
        pytest.param("s", 10**400, {}, "from 0 to 1", id="huge"),
        ("s", "1", {}, "from 0 to 1"),
        ("s", 1, {"name": ""}, "printable"),
        ("s", 1, {"turn_id": "x"}, "no turn 'x'"),
        ("nobody", 1, {}, "no session"),
    ],
)
async def test_a_bad_score_names_its_cause(session, value, arguments, error):
    client = client_for({"a": Bot()})
    await client.get_response("Hi", session_id="s")
    with pytest.raises((InvalidInputError, SessionNotFoundError), match=error):
        await client.score(session, value, **arguments)


async def test_the_report_counts_what_happened_on_each_route(start, referee):
    busy, down = OverloadedError("busy"), AuthenticationError("down")
    routes = {
        "flaky": Bot(busy, "ok", busy, busy, down),
        "priced": route_for(referee, "openai", price={"input": 1000, "output": 5000}),
        "idle": Bot(),
    }
    retry = RetryPolicy(retries=1, initial_delay=0, cooldown=0)
    client = start(routes, fallbacks={"flaky": ["priced"]}, retry=retry)
    await client.get_response("Retried", session_id="one", metadata={"user": "ada"})
    await client.score("one", 1)
    await answer(client, "Failed over", stream=True, session_id="two")
    await client.score("two", 0)
    await client.get_response(session_id="two", regenerate=True, route="priced")
    await client.score("two", 0.5)
    await client.get_response("Edited", session_id="two", replace_from=0, route="priced")
    with pytest.raises(AuthenticationError):
        await start(routes).get_response("Failed", session_id="three")

    report = await client.get_report()
    assert list(report.routes) == ["flaky", "priced"] and "not a fair comparison" in report.caution
    flaky, priced = report.routes.values()
    assert (flaky.turns, flaky.failed_turns, flaky.failovers, flaky.failed_attempts) == (1, 1, 1, 4)
    assert flaky.causes == {"OverloadedError": 3, "AuthenticationError": 1}
    assert (priced.turns, priced.regenerated, priced.usage.input_tokens) == (3, 1, 300)
    assert (priced.cost_per_turn, priced.cached_share) == (pytest.approx(0.2), 0.4)
    assert 0 < priced.duration.median <= priced.duration.p95 and priced.first_token.median > 0
    quality = priced.scores["quality"]
    assert (quality.mean, quality.count, flaky.first_token) == (0.25, 2, None)
    assert quality.interval == pytest.approx((0.015, 0.882), abs=0.001)  # One session's worth.
    assert sum(day.turns for day in priced.days.values()) == 3

    assert list((await client.get_report(where={"user": "ada"})).routes) == ["flaky"]
    later = datetime.now(UTC) + timedelta(seconds=1)
    assert (await client.get_report(since=later)).routes == {}
    assert await client.get_report(until=later) == report


async def test_a_users_store_names_what_it_lacks():
    client = client_for({"a": Bot()}, history=PlainStore())
    for call in (client.score("s", 1), client.get_report()):
        with pytest.raises(ConfigurationError, match="PlainStore lacks"):
            await call
