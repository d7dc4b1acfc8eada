"""The tests that every `ChatHistoryProvider` must pass. They need pytest, and no plugin."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import UTC, date, datetime, timedelta
from functools import wraps
from typing import Any

import pytest

from routing_history.errors import InvalidInputError, SessionConflictError, SessionExistsError
from routing_history.limits import MAX_SESSION_ID_LENGTH
from routing_history.messages import (
    MediaPart,
    Message,
    Origin,
    Passage,
    ReasoningPart,
    ServerToolPart,
    TextPart,
    ToolCallPart,
)
from routing_history.provider import ChatHistoryProvider as Provider
from routing_history.provider import ExtendedHistoryProvider as Extended
from routing_history.record import SessionRecord
from routing_history.sessions import (
    Commit,
    ListPosition,
    RouteChange,
    SessionFilter,
    SessionHead,
    Version,
)
from routing_history.usage import Usage, UsageRecord

__all__ = ["ExtendedHistoryProviderContract", "HistoryProviderContract"]

_TEXT = "Caf\u00e9 cafe\u0301 \u65e5\u672c \U0001f469\u200d\U0001f680 \0 \r\n '\"\\ %s :x "
_IDS = ["a", "A", "a ", "B", "\u00e9", "e\u0301", "1", "01", "a%", "a_", "../a", "'; --", "\uff5e"]
_EVERY_PART = (
    Message.system(""),
    Message.user(
        _TEXT,
        MediaPart(media_type="image/png", data=bytes(range(256)), filename="a.png", detail="low"),
        MediaPart(media_type="application/pdf", url="https://example.com/a.pdf"),
        name="Ada",
    ),
    Message(
        role="assistant",
        parts=(
            ReasoningPart(opaque={"signature": "c2ln", "z": None, "a": [1, 1.5, False]}),
            ServerToolPart(name="web_search", text="Sunny", opaque={}),
            TextPart(text="Looking."),
            ToolCallPart(id="call_1", name="look", raw_arguments='{"cut": '),
        ),
        origin=Origin(route="deep", protocol="anthropic", endpoint="https://a.example", model="m"),
        passages=(Passage(source="faq.md", text=_TEXT, score=0.1),),
    ),
    Message.tool("call_1", _TEXT, MediaPart(media_type="image/gif", data=b""), is_error=True),
    Message(role="assistant", origin=Origin(), state=0, finished=True, refused=True, private=True),
)


def _in_event_loop(test: Callable[..., Awaitable[None]]) -> Callable[..., None]:
    async def run_and_close(contract: object, fixtures: dict[str, Provider]) -> None:
        try:
            await test(contract, **fixtures)
        finally:
            for provider in fixtures.values():
                await provider.aclose()

    return wraps(test)(lambda contract, **fixtures: asyncio.run(run_and_close(contract, fixtures)))


async def _say(provider: Provider, *texts: str, to: str = "s", **changes: Any) -> SessionHead:
    messages = [Message.user(text) for text in texts]
    return await provider.commit(Commit(session_id=to, messages=messages, **changes))


async def _said(provider: Provider, session_id: str = "s") -> list[str]:
    head, messages = await provider.load(session_id)
    assert len(messages) == (head.message_count if head else 0)
    return [message.text for message in messages]


async def _record(provider: Provider, session_id: str = "s") -> SessionRecord:
    record = await provider.read_record(session_id)
    assert record is not None
    return record


def _call(route: str | None, tokens: int, cost: float | None) -> UsageRecord:
    return UsageRecord(route=route, model="m", usage=Usage(input_tokens=tokens, cost=cost))


class HistoryProviderContract:
    """Subclass this as `Test...`, with a `provider` fixture that gives an empty store."""

    @pytest.fixture
    def peer(self, provider: Provider) -> Provider:
        """Override this to open the same store again, as another process would."""
        return provider

    @_in_event_loop
    async def test_reading_a_missing_session_creates_nothing(self, provider: Provider) -> None:
        assert await _said(provider) == []
        assert await provider.load_head("s") is None
        assert await provider.read_record("s") is None
        assert not await provider.total_usage("s")
        assert not await provider.delete("s")
        assert not await provider.list_heads(after=None, limit=10)

    @_in_event_loop
    async def test_messages_come_back_exactly(self, provider: Provider, peer: Provider) -> None:
        head = await provider.commit(Commit(session_id="s", messages=_EVERY_PART))
        snapshot = await peer.load("s")
        assert snapshot.head == head == await peer.load_head("s")
        # Compared as JSON, in which the order of keys counts and 0 differs from False.
        for stored, given in zip(snapshot.messages, _EVERY_PART, strict=True):
            assert stored.model_dump_json() == given.model_dump_json()

    @_in_event_loop
    async def test_ids_are_exact_and_paged_by_code_point(self, provider: Provider) -> None:
        longest = "".join(chr(0x1F300 + index) for index in range(MAX_SESSION_ID_LENGTH))
        ids = [longest, *_IDS]
        for session_id in ids:
            await _say(provider, session_id, to=session_id)
        assert [await _said(provider, each) for each in ids] == [[each] for each in ids]
        after = None
        for start in range(0, len(ids), 4):
            page = await provider.list_heads(after=after, limit=4)
            assert [head.id for head in page] == sorted(ids)[start : start + 4]
            after = page[-1].id
        assert not await provider.list_heads(after=after, limit=4)

    @_in_event_loop
    async def test_a_snapshot_never_changes(self, provider: Provider) -> None:
        await _say(provider, "one", "two")
        snapshot = await provider.load("s")
        await _say(provider, "three", retract=1)
        assert [message.text for message in snapshot.messages] == ["one", "two"]

    @_in_event_loop
    async def test_a_stale_commit_stores_nothing(self, provider: Provider, peer: Provider) -> None:
        seen = await _say(provider, "one")
        await _say(peer, "winner", expected=seen.version)
        before = await _record(provider)
        changes = {"usage": [_call("a", 1, None)], "notes": {"n": 1}, "retract": 1}
        for stale in (seen.version, Version()):
            with pytest.raises(SessionConflictError):
                await _say(provider, "loser", to="s", expected=stale, **changes)
        assert await _record(provider) == before

    @_in_event_loop
    async def test_one_of_many_racers_wins(self, provider: Provider, peer: Provider) -> None:
        version = Version()
        for turns in (1, 2):
            racers = [_say(store, "mine", expected=version) for store in [provider, peer] * 5]
            outcomes = await asyncio.gather(*racers, return_exceptions=True)
            assert sum(isinstance(each, SessionConflictError) for each in outcomes) == 9
            assert await _said(provider) == ["mine"] * turns
            (version,) = (each.version for each in outcomes if isinstance(each, SessionHead))

    @_in_event_loop
    async def test_a_late_result_fails_no_turn(self, provider: Provider, peer: Provider) -> None:
        loser = await _say(peer, "call")
        winner = await _say(provider, "winner", expected=loser.version)
        await _say(peer, "late", expected=loser.version, keep_if_late=True)
        assert await _said(provider) == ["call", "winner", "late"]
        await _say(peer, "later", expected=loser.version, keep_if_late=True)
        await _say(provider, "reply", expected=winner.version)
        assert await _said(provider) == ["call", "winner", "late", "later", "reply"]

    @_in_event_loop
    async def test_a_route_set_in_mid_turn_stays(self, provider: Provider, peer: Provider) -> None:
        await _say(peer, route=RouteChange("deep", "application"))
        head = await _say(provider, "hi", expected=Version(), route=RouteChange("fast", "router"))
        assert (head.route, head.route_set_by) == ("deep", "application")
        cleared = await _say(peer, route=RouteChange(None, "application"))
        assert (cleared.route, cleared.route_set_by, cleared.version) == (None, None, head.version)
        assert (await provider.load("s")).head == cleared

    @_in_event_loop
    async def test_notes_are_merged(self, provider: Provider, peer: Provider) -> None:
        await _say(provider, notes={"kept": {"text": _TEXT}, "dropped": 1})
        await _say(provider, notes={"dropped": None, "new": False})
        assert (await _record(peer)).notes == {"kept": {"text": _TEXT}, "new": False}

    @_in_event_loop
    async def test_retractions_stay_on_record(self, provider: Provider, peer: Provider) -> None:
        await _say(provider, "one", "two", "three")
        await _say(peer, "four", retract=1)
        assert await _said(provider) == ["one", "two", "four"]
        await _say(peer, retract=2)
        assert await _said(provider) == ["one"]
        await _say(provider, "five", retract=9)
        assert await _said(provider) == await _said(peer) == ["five"]
        log = (await _record(provider)).log
        assert [entry.message.text for entry in log] == ["one", "two", "three", "four", "five"]
        assert [entry.retracted_at is None for entry in log] == [False] * 4 + [True]

    @_in_event_loop
    async def test_a_recreated_session_is_new(self, provider: Provider, peer: Provider) -> None:
        old = await _say(provider, "old", usage=[_call("a", 1, None)])
        assert await peer.delete("s")
        with pytest.raises(SessionConflictError):
            await _say(provider, "late", expected=old.version, keep_if_late=True)
        assert await peer.load_head("s") is None
        await _say(peer, "new")
        with pytest.raises(SessionConflictError):
            await _say(provider, "stale", expected=old.version)
        assert await _said(provider) == ["new"]
        assert not await provider.total_usage(None)

    @_in_event_loop
    async def test_usage_is_summed_with_no_invented_cost(self, provider: Provider) -> None:
        await _say(provider, usage=[_call("a", 1, 0.5), _call("a", 2, 0.25), _call("a", 0, None)])
        await _say(provider, to="t", usage=[_call("a", 2**32, None), _call(None, 8, 0.0)])

        async def totals(session_id: str | None) -> set[tuple[object, ...]]:
            found = await provider.total_usage(session_id)
            return {(t.route, t.calls, t.usage.input_tokens, t.usage.cost) for t in found}

        assert await totals("s") == {("a", 3, 3, 0.75)}
        assert await totals(None) == {("a", 4, 2**32 + 3, None), (None, 1, 8, 0.0)}

    @_in_event_loop
    async def test_a_record_moves_without_loss(self, provider: Provider, peer: Provider) -> None:
        usage = Usage(
            input_tokens=5, output_tokens=4, cached_tokens=3, reasoning_tokens=2, cost=0.1
        )
        calls = (UsageRecord(route=None, model="m", task="route", usage=usage), _call("a", 1, None))
        await provider.commit(Commit(session_id="s", messages=_EVERY_PART, usage=calls))
        await _say(provider, "end", retract=1, notes={"n": [1]}, route=RouteChange("a", "router"))
        copy = (await _record(provider)).model_copy(update={"id": "copy"})
        assert copy.usage == calls
        head = await provider.write_record(copy)
        with pytest.raises(SessionExistsError):
            await peer.write_record(copy.forked("copy", 0))
        with pytest.raises(SessionConflictError):
            await _say(peer, "began before the import", to="copy", expected=Version())
        assert await _record(peer, "copy") == copy
        await _say(peer, "more", to="copy", expected=head.version)
        assert await _said(provider, "copy") == [*await _said(provider), "more"]

    @_in_event_loop
    async def test_threads_and_event_loops_lose_nothing(self, provider: Provider) -> None:
        def write(thread: int) -> None:
            for turn in range(5):
                asyncio.run(_say(provider, f"{thread}:{turn}"))

        await asyncio.gather(*(asyncio.to_thread(write, thread) for thread in range(4)))
        expected = [f"{thread}:{turn}" for thread in range(4) for turn in range(5)]
        assert sorted(await _said(provider)) == expected

    @_in_event_loop
    async def test_an_exclusive_commit_wins_once(self, provider: Provider, peer: Provider) -> None:
        seen = (await _say(provider, "call")).version
        racers = [_say(store, expected=seen, is_exclusive=True) for store in [provider, peer] * 4]
        outcomes = await asyncio.gather(*racers, return_exceptions=True)
        assert sum(isinstance(each, SessionConflictError) for each in outcomes) == 7

    @_in_event_loop
    async def test_what_one_store_refuses_all_refuse(self, provider: Provider) -> None:
        half = "a\ud83d"
        bad: list[dict[str, Any]] = [
            {"messages": [Message.user("hi", name=half)]},
            {"messages": [Message.user(MediaPart(media_type="image/png", url="a", filename=half))]},
            {"messages": [Message.assistant(ToolCallPart(id=half, name="look"))]},
            {"messages": [Message.tool("call_1", half)]},
            {"messages": [Message.assistant(TextPart(text="", opaque={half: 1}))]},
            {"messages": [Message.assistant(state=[half])]},
            {"messages": [Message(role="assistant", origin=Origin(model=half))]},
            {"messages": [Message(role="assistant", passages=(Passage(source=half, text=""),))]},
            {"notes": {"n": {"text": half}}},
            {"notes": {"n": float("nan")}},
            {"route": RouteChange("a\0", "application")},
            {"usage": [_call(half, 1, None)]},
            {"usage": [_call("a\0", 1, None)]},
            {"usage": [_call("a", 2**63, None)]},
        ]
        for changes in bad:
            with pytest.raises(InvalidInputError):
                await provider.commit(Commit(session_id="s", **changes))
        assert await provider.load_head("s") is None

    @_in_event_loop
    async def test_it_works_again_after_closing(self, provider: Provider) -> None:
        await _say(provider, "one")
        await provider.aclose()
        await _say(provider, "two")
        assert await _said(provider) == ["one", "two"]


_DAY = datetime(2026, 3, 1, tzinfo=UTC)
_ADA = ("user", "ada")


def _paid(tokens: int, days: float = 0, *, estimated: bool = False) -> list[UsageRecord]:
    usage = Usage(input_tokens=tokens, cost=tokens / 4, estimated=estimated)
    return [UsageRecord(route="a", model="m", usage=usage, created_at=_DAY + timedelta(days))]


async def _found(provider: Extended, search: str | None = None, **where: str) -> list[str]:
    return [h.id for h in await provider.find_heads(SessionFilter(where=where), search=search)]


async def _tokens(provider: Extended, session_id: str | None = None, **where: str) -> int:
    totals = await provider.sum_usage(SessionFilter(session_id=session_id, where=where))
    return sum(total.usage.total_tokens for total in totals)


class ExtendedHistoryProviderContract(HistoryProviderContract):
    """The same, and what an `ExtendedHistoryProvider` must pass beside it."""

    @_in_event_loop
    async def test_a_title_and_metadata_are_kept(self, provider: Extended, peer: Extended) -> None:
        await _say(provider, title="Trip", metadata={"user": "ada", "odd": _TEXT, "old": "x"})
        await _say(peer, "hi", metadata={"old": None})
        head, _ = await provider.load("s")
        assert head and (head.title, head.metadata) == ("Trip", {"user": "ada", "odd": _TEXT})
        await peer.write_record((await _record(provider)).forked("fork"))
        assert await _found(provider, "trip", user="ada", odd=_TEXT) == ["fork", "s"]
        assert await _found(provider, old="x") == await _found(provider, user="Ada") == []
        assert (await _say(provider, title="")).title is None
        assert await _found(peer, "trip") == ["fork"]

    @_in_event_loop
    async def test_a_replacement_takes_late_results_too(self, provider: Extended) -> None:
        lost = await _say(provider, "one")
        seen = await _say(provider, "two", "three")
        await _say(provider, "late", expected=lost.version, keep_if_late=True)
        await _say(provider, "new", retract_from=1, expected=seen.version)
        with pytest.raises(SessionConflictError):
            await _say(provider, "stale", retract_from=0, expected=seen.version)
        assert await _said(provider) == ["one", "new"]

    @_in_event_loop
    async def test_recent_sessions_are_paged(self, provider: Extended) -> None:
        for session_id, days in {"a": 1, "b": 0, "c": 1, "d": 2, "e": 1}.items():
            moment = _DAY + timedelta(days)
            await provider.write_record(
                SessionRecord(id=session_id, created_at=moment, updated_at=moment)
            )
        after = None
        for ids in ("de", "ca", "b"):
            page = await provider.find_heads(SessionFilter(), order="recent", after=after, limit=2)
            assert [head.id for head in page] == list(ids)
            after = ListPosition(page[-1].id, page[-1].updated_at)
        assert await provider.erase(SessionFilter(before=_DAY + timedelta(2))) == 4
        assert await _found(provider) == ["d"]

    @_in_event_loop
    async def test_search_follows_each_change(self, provider: Extended, peer: Extended) -> None:
        await _say(provider, "The ferry")
        await _say(provider, "A ferry", to="t")
        assert await _found(peer, "FERRY") == ["s", "t"]
        await _say(provider, "to Oslo")
        assert await _found(peer, "oslo, ferry?") == ["s"]
        await _say(provider, "to Bergen", retract=1)
        assert (await _found(peer, "oslo"), await _found(peer, "bergen")) == ([], ["s"])
        await provider.commit(Commit(session_id="s", messages=[Message.assistant(refused=True)]))
        assert await _found(peer, "bergen") == await _found(peer, "?!") == []
        await provider.delete("t")
        await _say(provider, to="u")
        assert await _found(peer, "ferry") == []

    @_in_event_loop
    async def test_usage_is_summed_by_period_and_day(self, provider: Extended) -> None:
        calls = [*_paid(1, -0.01), *_paid(2), *_paid(4, 0.99, estimated=True), *_paid(8, 1)]
        await _say(provider, usage=calls + _paid(16, 2))
        totals = await provider.sum_usage(
            SessionFilter(), since=_DAY, until=_DAY + timedelta(2), by_day=True
        )
        assert [(t.day, t.usage.total_tokens, t.usage.estimated) for t in totals] == [
            (date(2026, 3, 1), 6, True),
            (date(2026, 3, 2), 8, False),
        ]
        assert list((await _record(provider)).usage[:4]) == calls

    @_in_event_loop
    async def test_usage_alone_makes_no_session(self, provider: Extended, peer: Extended) -> None:
        await provider.add_usage("s", _paid(1), {})
        await provider.add_usage("s", _paid(2), {})
        await provider.add_usage("s", _paid(4), {"user": "bob"})
        assert (await peer.load_head("s"), await _found(peer)) == (None, [])
        assert (await _tokens(peer, "s"), await _tokens(peer, user="bob")) == (7, 4)
        head = await _say(peer, "hi", expected=Version(), metadata={"user": "ada"})
        await provider.add_usage("s", _paid(8), {})
        assert await peer.load_head("s") == head
        assert await _tokens(peer, user="ada") == (await peer.read_spending(_ADA)).tokens == 11
        assert await peer.read_spending("s") == (3.75, 15)

    @_in_event_loop
    async def test_kept_usage_stays_with_its_owner(self, provider: Extended) -> None:
        ada = SessionFilter(where={"user": "ada"})
        await _say(provider, "secret", usage=_paid(1), metadata={"user": "ada"})
        assert await provider.erase(ada, keep_usage=True) == 1
        assert await provider.erase(ada, keep_usage=True) == 0
        assert (await _found(provider), await _said(provider)) == ([], [])
        await _say(provider, "hi", usage=_paid(2), metadata={"user": "bob"})
        assert [await _tokens(provider, user=user) for user in ("ada", "bob")] == [1, 2]
        assert await provider.erase(ada) == 0
        assert (await _tokens(provider), await _said(provider)) == (2, ["hi"])

    @_in_event_loop
    async def test_spending_counts_each_call_once(self, provider: Extended, peer: Extended) -> None:
        await _say(provider, "hi", usage=_paid(1, -1))
        await _say(provider, usage=_paid(2), metadata={"user": "ada"})
        await _say(provider, usage=_paid(4, 1), retract_from=0)
        await provider.write_record((await _record(provider)).model_copy(update={"id": "copy"}))
        for user in (None, "ada", "bob"):
            await _say(provider, metadata={"user": user})
        await provider.delete("s")
        for spender in ("s", _ADA):
            assert await peer.read_spending(spender) == (1.75, 7)
            assert await peer.read_spending(spender, _DAY.date()) == (1.5, 6)
        assert (
            await peer.read_spending("copy") == await peer.read_spending(("user", "bob")) == (0, 0)
        )

    @_in_event_loop
    async def test_values_expire_or_are_erased(self, provider: Extended, peer: Extended) -> None:
        keys = ["old", _TEXT * 500, "of s", "of ada", "of her session", "missing"]
        await _say(provider)
        await _say(provider, to="t", metadata={"user": "ada"})
        await provider.put_values({"old": 1, keys[1]: 1}, ttl=60)
        await provider.put_values({keys[1]: {"text": _TEXT}}, ttl=60)
        await provider.put_values({"old": 2}, ttl=0)
        await provider.put_values({"of s": [3]}, ttl=60, session_id="s")
        await provider.put_values({"of ada": None}, ttl=60, owner=_ADA)
        await provider.put_values({"of her session": 5}, ttl=60, session_id="t")
        assert await peer.get_values(keys) == dict(
            zip(keys[1:5], [{"text": _TEXT}, [3], None, 5], strict=True)
        )
        await provider.delete("s")
        await provider.erase(SessionFilter(where={"user": "ada"}))
        assert list(await peer.get_values(keys)) == [keys[1]]
