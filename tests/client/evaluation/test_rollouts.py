import asyncio
import random
from datetime import UTC, datetime

import pytest

from routing_client import (
    AuthenticationError,
    BadRequestError,
    ConfigurationError,
    InMemoryHistoryProvider,
    Message,
    Pool,
    Rollout,
    UnknownRouteError,
)
from tests.bots import Bot, answer, calling, client_for
from tests.client.turns.own_store import PlainStore


def rollout(share, new=None, **routes):
    return {"main": Rollout("old", "new", share=share), "old": Bot(), "new": new or Bot(), **routes}


async def on_candidate(client, sessions):
    return {s for s in sessions if (await client.get_response("Hi", session_id=s)).route == "new"}


async def test_raising_the_share_only_adds_sessions():
    sessions = [f"s{number}" for number in range(200)]
    none, few, more = [await on_candidate(client_for(rollout(s)), sessions) for s in (0, 0.1, 0.5)]
    assert none == set() and few < more and 10 < len(few) < 35 and 80 < len(more) < 120


@pytest.mark.parametrize("error", [AuthenticationError("down"), BadRequestError("no")])
async def test_the_control_covers_for_the_candidate_and_that_counts_against_it(
    start, stream, error
):
    def look() -> str:
        return "seen"

    routes = rollout(1, failing := Bot(error), old=Bot(calling(("look", {})), "ok"))
    client = start(routes)
    reply = await answer(client, "Hi", stream=stream, tools=[look])
    assert (reply.route, reply.decision.route, len(failing.seen)) == ("old", "main", 1)
    assert "'new' failed" in reply.explain()
    await client.score("s", 1)
    side = (await client.get_report()).rollouts["main"].candidate
    assert (side.sessions, side.mean_score, side.answered_share) == (1, 0, 0)


@pytest.mark.parametrize("share", [0, 1])
async def test_the_control_keeps_its_fallbacks(share):
    down = AuthenticationError("down")
    routes = rollout(share, Bot(down), old=Bot(down), spare=Bot())
    client = client_for(routes, fallbacks={"old": ["spare"]})
    assert (await client.get_response("Hi", session_id="s")).route == "spare"
    report = (await client.get_report()).rollouts["main"]
    assert (report.control, report.candidate)[share].answered_share == 0


async def test_a_candidate_that_is_rolled_back_is_no_fallback_of_the_control(start):
    await on_candidate(start(rollout(0.5, Bot(AuthenticationError("down")))), map(str, range(60)))
    routes = rollout(0.5, old=Bot(AuthenticationError("down")), spare=Bot())
    client = start(routes, fallbacks={"old": ["new", "spare"]})
    assert (await client.get_response("Hi", session_id="s")).route == "spare"


async def test_another_control_starts_the_evidence_anew_and_keeps_the_split(start):
    sessions = [f"s{number}" for number in range(12)]
    taken = await on_candidate(start(rollout(0.5)), sessions)
    client = start(rollout(0.5, main=Rollout("other", "new", share=0.5), other=Bot()))
    report = (await client.get_report()).rollouts["main"]
    assert (report.control.sessions, report.candidate.sessions) == (0, 0)
    assert await on_candidate(client, sessions) == taken != set()


async def test_a_worse_candidate_is_rolled_back_in_every_worker_for_good(start):
    scorer, workers = start({"other": Bot()}), [start(rollout(0.5)) for _ in range(2)]
    taken = []
    for number in range(80):
        reply = await workers[0].get_response("Hi", session_id=f"s{number}")
        await scorer.score(f"s{number}", reply.route == "old")
        taken += [f"s{number}"] * (reply.route == "new")
    assert 3 < len(taken) < 20
    reply = await workers[1].get_response("And?", session_id=taken[0])
    assert reply.route == "old" and "rolled back" in reply.explain()
    await scorer.delete_sessions(before=datetime.now(UTC))
    assert await on_candidate(start(rollout(1)), taken) == set()
    assert (await start(rollout(1)).get_report()).rollouts["main"].outcome == "roll_back"
    another = rollout(1, main=Rollout("old", "newer", share=1), newer=Bot())
    assert (await start(another).get_response("Hi", session_id="s")).route == "newer"


async def test_a_candidate_that_keeps_failing_is_rolled_back_without_any_score():
    client = client_for(rollout(0.5, failing := Bot(AuthenticationError("down"))))
    assert await on_candidate(client, map(str, range(100))) == set()
    assert len(failing.seen) < 25


async def test_a_new_workers_turns_neither_repeat_a_slow_sum_nor_wait_for_its_end():
    class SlowSums(InMemoryHistoryProvider):
        sums, may_end = 0, asyncio.Event()

        async def sum_trial(self, trial, score):
            self.sums += 1
            await self.may_end.wait()
            return await super().sum_trial(trial, score)

    async with client_for(rollout(1), history=(store := SlowSums())) as client, asyncio.timeout(30):
        await asyncio.gather(*(client.get_response("Hi", session_id=s) for s in "abcdefgh"))
        store.may_end.set()
    assert store.sums == 1


async def test_an_equal_candidate_is_promoted_but_nothing_moves_by_itself():
    client, luck = client_for(rollout(0.5)), random.Random(1)
    assert (await client.get_report()).rollouts["main"].outcome == "undecided"
    for session in map(str, range(1200)):
        await client.get_response("Hi", session_id=session)
        await client.score(session, luck.uniform(0.7, 0.9))
    assert (await client.get_report()).rollouts["main"].outcome == "promote"
    assert 5 < len(await on_candidate(client, map(str, range(40)))) < 35


async def test_one_busy_session_is_one_observation(start):
    client = start(rollout(0.5))
    sides = {(await client.get_response("Hi", session_id=s)).route: s for s in "abcdefgh"}
    for route, session in [*sides.items()] * 20:
        await client.get_response("Hi", session_id=session)
        await client.score(session, route == "old")
    report = (await client.get_report()).rollouts["main"]
    assert (report.outcome, report.candidate.scored_sessions) == ("undecided", 1)


async def test_a_member_may_be_a_pool_and_the_callers_tool_results_return_to_it():
    declared = {"type": "function", "function": {"name": "ask"}}
    routes = rollout(1, Pool(["east", "west"], "ordered"), east=Bot(AuthenticationError("down")))
    client = client_for(routes | {"west": Bot(calling(("ask", {})), "ok")})
    await client.get_response("Hi", session_id="s", tools=[declared])
    reply = await client.get_response(Message.tool("call0", "yes"), session_id="s")
    assert (reply.route, reply.decision.route) == ("west", "main")
    assert (await client.get_report()).rollouts["main"].candidate.answered_share == 1
    assert (await client.preview_route("s", "main")).route == "west"


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: Rollout("a", "a"), "two different"),
        (lambda: Rollout("a", "b", share=10), "from 0 to 1"),
        (lambda: client_for({"main": Rollout("a", "b"), "a": Bot()}), "member of rollout"),
        (lambda: client_for(rollout(1, pool=Pool(["main"]))), "has the rollout"),
        (lambda: client_for(rollout(1), history=PlainStore()), "PlainStore lacks"),
    ],
)
def test_a_bad_rollout_names_its_cause(build, cause):
    with pytest.raises(ConfigurationError, match=cause):
        build()


@pytest.mark.parametrize("own_store", [False, True])
async def test_sessions_move_at_once_and_keep_their_age(start, own_store):
    routes = {"pool": Pool(["old", "spare"], "ordered"), "old": Bot(), "spare": Bot(), "new": Bot()}
    client = client_for(routes, history=PlainStore()) if own_store else start(routes)
    for session, route in {"set": "old", "other": "spare", "pooled": None, "left": None}.items():
        if route:
            await client.set_active_route(session, route)
        await client.get_response("Hi", session_id=session)
    await client.set_active_route("left", "spare")
    before = await client.list_sessions()
    with pytest.raises(UnknownRouteError):
        await client.move_sessions("old", "nowhere")
    assert await client.move_sessions("old", "new", where={"user": "nobody"}) == 0
    assert [await client.move_sessions("old", "new") for _ in range(2)] == [2, 0]
    after = await client.list_sessions()
    assert [s.updated_at for s in after] == [s.updated_at for s in before]
    assert [s.route for s in after] == ["spare", "spare", "new", "new"]
    assert await client.move_sessions("new", None) == 2
    assert (await client.get_session("set")).route_set_by is None


async def test_a_session_stays_in_its_pool_if_the_new_route_is_a_member(start):
    client = start({"pool": Pool(["old", "new"], "ordered"), "old": Bot(), "new": Bot()})
    await client.get_response("Hi", session_id="s")
    assert await client.move_sessions("old", "new") == 1
    reply = await client.get_response("Hi", session_id="s")
    assert (reply.route, reply.decision.route) == ("new", "pool")


async def test_a_member_with_no_weight_gives_up_its_sessions(start):
    def worker(**weights):
        return start({"pool": Pool(["old", "new"], weights=weights), "old": Bot(), "new": Bot()})

    assert (await worker(new=0).get_response("Hi", session_id="s")).route == "old"
    assert (await worker(old=0).get_response("Hi", session_id="s")).route == "new"
