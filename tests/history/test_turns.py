"""Turns' records in the built-in stores."""

import json
import os
import signal
from datetime import UTC, datetime

import pytest

from routing_client import InvalidInputError, MediaPart, Message, SessionConflictError, Usage
from routing_history.record import SessionRecord
from routing_history.sessions import SessionFilter
from routing_history.turns import AttemptRecord, Decision, Replay, TurnRecord
from routing_history.usage import UsageRecord
from tests.history.helpers import run_sql, said, say
from tests.history.processes import client_on
from tests.history.test_erasure import on_disk
from tests.history.test_leases import everywhere, holder

NOW = datetime(2026, 3, 1, 12, 0, 0, 123456, tzinfo=UTC)
QUESTION = Message.user("zebrafever \0 \u00e9", MediaPart(media_type="image/png", data=b"\xfb\xff"))


def turn(id="t", status="running", **fields):
    return TurnRecord(id=id, status=status, started_at=NOW, **fields)


async def save(store, record, *texts, **changes):
    return await say(store, *texts, turn=record, turn_id=record.id, **changes)


async def statuses(store):
    return {each.id: each.status for each in (await store.read_record("s")).turns}


FAILED = turn(
    "z",
    "failed",
    input=[QUESTION, Message.tool("c", "result", is_error=True)],
    route="b",
    decision=Decision("router", "a", True, "refund", 0.5, "why", "b", "cooldown"),
    attempts=[AttemptRecord(route="a", model="m", duration=0.25, error="RateLimitError")],
    usage=Usage(input_tokens=3, cost=0.0, estimated=True),
    error="RateLimitError",
    ended_at=NOW,
    first_token_seconds=0.0,
    replay=Replay(position=0, replace_from=0, verdicts={"c": False}, left_calls=("d",)),
)
BY_A_HOOK = turn(
    "a",
    "completed",
    input=[Message.user("hi")],
    decision=Decision("hook", None),
    finish_reason="stop",
    replay=Replay(position=0, input_span=(0, 1)),
)


async def test_records_come_back_exactly_also_through_an_export(store):
    await save(store, FAILED, is_durable=False)
    usage = [UsageRecord(model="m", usage=Usage(input_tokens=1), turn_id="a")]
    await save(store, BY_A_HOOK, "hi", "there", usage=usage)
    client = client_on(store)
    exported = json.dumps(await client.export_session("s"))
    await client.import_session(exported, "copy")
    assert exported.count('"hi"') == 1
    for session_id in ("s", "copy"):
        record = await store.read_record(session_id)
        assert record.turns_with_input() == [FAILED, BY_A_HOOK]
        assert [each.turn_id for each in (*record.log, *record.usage)] == ["a"] * 3
        assert await store.find_turn(session_id, "z") == FAILED


async def test_a_turn_is_found_in_its_own_session_and_keeps_its_place(store):
    assert await store.find_turn("s") is None
    for id in "bca":
        await save(store, turn(id))
    await save(store, turn("b", "completed"))
    await save(store, turn("d"), to="other")
    await save(store, turn("a", "failed"), to="other")
    assert list((await statuses(store)).items()) == [
        ("b", "completed"),
        ("c", "running"),
        ("a", "running"),
    ]
    assert await store.find_turn("s") == turn("a")
    assert await store.find_turn("s", "d") is None


async def test_a_refused_commit_changes_no_record(store):
    stale = await save(store, turn())
    await say(store, "winner")
    for is_durable in (True, False):
        with pytest.raises(SessionConflictError):
            await save(store, turn("t", "completed"), expected=stale.version, is_durable=is_durable)
    assert await statuses(store) == {"t": "running"}


async def test_a_holder_that_lost_the_session_closes_only_its_own_record(store):
    lost = await save(store, turn(holder="first"))
    late = {"expected": lost.version, "keep_if_late": True}
    await say(store, "winner")
    await save(store, turn("t", "stopped", holder="first"), **late)
    assert await statuses(store) == {"t": "stopped"}
    await save(store, turn("t", "completed", holder="second"), "answer")
    await save(store, turn("t", "failed", holder="first"), **late)
    await save(store, turn("new", "failed", holder="first"), **late)
    assert await statuses(store) == {"t": "completed", "new": "failed"}
    assert (await store.find_turn("s", "t")).holder == "second"


async def test_turns_whose_messages_are_taken_back_are_replaced_unless_they_failed(store):
    await save(store, turn("cut", "completed"), "theirs", to="other")
    await save(store, turn("kept", "completed"), "one")
    await save(store, turn("cut", "completed"), "two", "three")
    await say(store, "of no turn")
    await save(store, turn("failed", "failed"), "four")
    await save(store, turn("silent", "stopped"))
    await save(store, turn("edit"), "five")
    await save(store, turn("edit", "completed"), "six", retract_from=2)
    assert await said(store) == ["one", "two", "six"]
    assert await statuses(store) == {
        "kept": "completed",
        "cut": "replaced",
        "failed": "failed",
        "silent": "stopped",
        "edit": "completed",
    }
    assert (await store.find_turn("other")).status == "completed"


@pytest.mark.parametrize("keep_usage", [False, True])
async def test_records_are_erased_with_their_session(store, sqlite_file, keep_usage):
    await save(store, turn("theirs"), to="other")
    await save(store, FAILED, usage=[UsageRecord(model="m", usage=Usage(input_tokens=1))])
    await store.erase(SessionFilter(session_id="s"), keep_usage=keep_usage)
    assert b"zebrafever" not in on_disk(sqlite_file)
    await say(store, "anew")
    assert (await store.find_turn("s"), await statuses(store)) == (None, {})
    assert await store.find_turn("other") == turn("theirs")


async def test_usage_that_is_kept_keeps_no_row_of_a_turn(url, open_store):
    store = open_store(url)
    await save(store, FAILED, usage=[UsageRecord(model="m", usage=Usage(input_tokens=1))])
    await store.erase(SessionFilter(), keep_usage=True)
    assert run_sql(url, "SELECT id FROM routing_client_turns") == []


@pytest.mark.parametrize(
    "bad",
    [[turn("a\0")], [turn(), turn()], [turn(input=[Message.user("hi", name="\ud83d")])]],
    ids=["nul", "twice", "surrogate"],
)
async def test_records_that_one_store_cannot_keep_are_refused_by_all(store, bad):
    with pytest.raises(InvalidInputError):
        await store.write_record(SessionRecord(id="s", created_at=NOW, updated_at=NOW, turns=bad))
    assert await store.load_head("s") is None


async def test_a_holder_is_known_for_as_long_as_it_holds(store):
    async with store.hold_session("s") as name:
        assert await store.is_held("s", name)
    async with store.hold_session("s"):
        assert not await store.is_held("s", name)
        assert not await store.is_held("s", "")


@everywhere
async def test_another_process_holds_its_turn_until_it_is_killed(url, open_store):
    store = open_store(url)
    with holder(url, lease_seconds=3600):
        running = await store.find_turn("s")
        assert await store.is_held("s", running.holder)
        assert not await store.is_held("other", running.holder)
    if os.path.exists("/proc/self/ns/pid"):  # noqa: ASYNC240  # Only Linux can tell at once.
        [failed] = await client_on(store).get_turns("s")
        assert (failed.status, failed.input[0].text) == ("failed", "holder")


@everywhere
async def test_a_frozen_process_holds_its_turn_no_longer_than_its_lease(url, open_store):
    store = open_store(url)
    with holder(url, lease_seconds=1) as (process, _):
        os.kill(process.pid, signal.SIGSTOP)
        frozen = await store.find_turn("s")
        async with store.hold_session("s"):
            assert not await store.is_held("s", frozen.holder)
