"""Files that releases wrote. Every later release must open them, so never write them again."""

import asyncio
import json
import shutil
import time
from datetime import UTC, datetime
from itertools import product
from pathlib import Path

import httpx2
import psycopg
import pytest

from routing_client import (
    InMemoryHistoryProvider,
    InvalidInputError,
    MediaPart,
    Message,
    Origin,
    Passage,
    ReasoningPart,
    ServerToolPart,
    TextPart,
    Tool,
    ToolCallPart,
    Usage,
)
from routing_client.gateway import create_app
from routing_history.record import LogEntry, SessionRecord
from routing_history.sql import search
from routing_history.usage import UsageRecord
from tests.bots import Bot, client_for
from tests.history.helpers import run_sql
from tests.history.processes import client_on
from tests.history.released.write import ROUTES

DATABASE = Path(__file__).with_name("released") / "0.1.0.sqlite"
EXPORT = DATABASE.with_suffix(".json")


def at(second):
    return datetime(2026, 12, 25, 12, 0, second, 123456, tzinfo=UTC)


CLAUDE = Origin(
    route="deep", protocol="anthropic", endpoint="https://api.anthropic.com", model="claude"
)
QUESTION = Message.user(
    "O\u00f9 est le caf\u00e9? \U0001f5fa",
    MediaPart(media_type="image/png", data=b"\x89PNG\xfb\xff", filename="map.png", detail="low"),
    MediaPart(media_type="application/pdf", url="https://example.com/menu.pdf"),
    name="Ada",
)
CALL = Message(
    role="assistant",
    parts=(
        ReasoningPart(text="Look it up.", opaque={"signature": "c2ln"}),
        ServerToolPart(name="web_search", text="Two results.", opaque={"id": "srv_1"}),
        TextPart(text="One moment.", opaque={"id": "msg_1"}),
        ToolCallPart(id="call_1", name="find", raw_arguments='{"what": "caf\u00e9"}'),
    ),
    origin=CLAUDE,
    passages=(Passage(source="guide.md", text="By the station.", score=0.75),),
)
RESULT = Message.tool(
    "call_1", "a\0b", MediaPart(media_type="image/gif", data=b"GIF"), name="find", is_error=True
)
REFUSAL = Message.assistant("No.").model_copy(update={"refused": True, "private": True})
ANSWER = Message.assistant("Left.", state={"step": [1, None]}, finished=True)
RECORD = SessionRecord(
    id="Ada/\u00e9 \U0001f600",
    route="deep",
    route_set_by="application",
    notes={"example": {"count": 2}},
    created_at=at(0),
    updated_at=at(7),
    log=(
        LogEntry(message=Message.system("Be brief."), created_at=at(1)),
        LogEntry(message=QUESTION, created_at=at(2)),
        LogEntry(message=CALL, created_at=at(3)),
        LogEntry(message=RESULT, created_at=at(4)),
        LogEntry(message=REFUSAL, created_at=at(5), retracted_at=at(6)),
        LogEntry(message=ANSWER, created_at=at(7)),
    ),
    usage=(
        UsageRecord(
            route="deep",
            model="claude",
            usage=Usage(
                input_tokens=100,
                output_tokens=20,
                cached_tokens=40,
                cache_write_tokens=10,
                reasoning_tokens=5,
                cost=0.00125,
            ),
            created_at=at(3),
        ),
        UsageRecord(
            route=None, model="tiny", task="route", usage=Usage(input_tokens=7), created_at=at(2)
        ),
    ),
)


def restore(release, url, sqlite_file):
    if url.startswith("sqlite"):
        shutil.copy(DATABASE.with_name(f"{release}.sqlite"), sqlite_file)
    else:
        with psycopg.connect(url) as connection:
            connection.execute(DATABASE.with_name(f"{release}.postgres.sql").read_text("utf-8"))
    return url


@pytest.fixture
def released_url(url, sqlite_file):
    return restore("0.1.0", url, sqlite_file)


async def test_the_database_opens_with_its_exact_content_and_goes_on(released_url, open_store):
    at_once = [open_store(released_url).read_record(RECORD.id) for _ in range(4)]
    assert await asyncio.gather(*at_once) == [RECORD] * 4
    async with client_on(released_url) as client:
        assert tuple(await client.get_messages(RECORD.id)) == RECORD.messages
        assert [found.id for found in await client.list_sessions(search=ANSWER.text)] == [RECORD.id]
        assert (await client.get_response("Thanks.", session_id=RECORD.id)).route == "deep"


async def test_the_export_imports_with_its_exact_content(url, open_store):
    async with client_on(url) as client:
        await client.import_session(EXPORT.read_bytes())
    assert await open_store(url).read_record(RECORD.id) == RECORD


# On day 0, release 0.2.0 stored and indexed two sessions, and its gateway stored two responses.
# On day 20 it stored a third, which goes on from the first, and kept a reply in the session "chat".
DAY_0, DAY = 1_798_761_600, 86_400


async def test_sessions_of_release_0_2_are_found_and_erased(url, sqlite_file):
    async with client_on(restore("0.2.0", url, sqlite_file)) as client:
        assert [each.id for each in await client.list_sessions(search="trip")] == ["ada", "bob"]
        await client.delete_sessions(where={"user": "ada"})
        for file in sqlite_file.parent.iterdir():
            assert b"zebrafever" not in file.read_bytes()
            assert search._term("zebrafever").encode() not in file.read_bytes()
        assert [each.id for each in await client.list_sessions(search="trip ferry")] == ["bob"]


async def test_the_gateways_values_of_release_0_2_last_for_their_month(
    url, sqlite_file, monkeypatch
):
    def values():
        return repr(run_sql(url, "SELECT body FROM routing_client_values"))

    monkeypatch.setattr(time, "time", lambda: DAY_0 + 45 * DAY)
    client = client_for({"a": (bot := Bot())}, history=restore("0.2.0", url, sqlite_file))
    transport = httpx2.ASGITransport(create_app(client))
    async with client, httpx2.AsyncClient(transport=transport, base_url="http://127.0.0.1") as http:
        body = {"input": "three", "previous_response_id": f"resp_{3:032}", "store": False}
        await http.post("/v1/responses", json={"model": "auto", **body})
        assert bot.last_texts[::2] == ["one", "two", "three"]
        assert "okapipox" not in values()

        said = [("user", "Valid?"), ("assistant", "Yes."), ("user", "Why?")]
        messages = [{"role": role, "content": text} for role, text in said]
        await http.post("/s/chat/v1/chat/completions", json={"model": "auto", "messages": messages})
        assert bot.seen[-1][1].state == "kept"

        for day, is_kept in ((19, True), (21, False)):
            await client.delete_sessions(before=datetime.fromtimestamp(DAY_0 + day * DAY, UTC))
            assert (f"resp_{3:032}" in values()) == is_kept


@pytest.fixture(
    params=[*product(["database", "export"], ["sqlite", "postgres"]), ("export", "memory")],
    ids=" in ".join,
)
def upgraded(request, sqlite_file):
    """Gives a client on what `released/write.py` left, and the release's exports of that."""
    source, kind = request.param
    url = InMemoryHistoryProvider() if kind == "memory" else request.getfixturevalue(f"{kind}_url")

    async def upgrade(release):
        written = json.loads(DATABASE.with_name(f"{release}-talks.json").read_text("utf-8"))
        exports = written["postgresql" if kind == "postgres" else "sqlite"]
        if source == "database":
            return client_for(
                ROUTES, history=restore(f"{release}-talks", url, sqlite_file)
            ), exports
        client = client_for(ROUTES, history=url)
        for export in exports:
            await client.import_session(export)
        return client, exports

    return upgrade


def is_within(old, new):
    """Whether all of an old export is in a new one, which may have more fields."""
    if isinstance(old, dict):
        return all(name in new and is_within(value, new[name]) for name, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
async def test_a_releases_sessions_open_whole_with_no_turns_and_go_on(upgraded, release):
    client, exports = await upgraded(release)
    async with client:
        assert [each.id for each in await client.list_sessions()] == [e["id"] for e in exports]
        assert [each.id for each in await client.list_sessions(search="ferry")] == ["chat"]
        for old in exports:
            session_id = old["id"]
            assert is_within(old | {"version": 3}, await client.export_session(session_id))
            assert await client.get_turns(session_id) == []

            reply = await client.get_response("Thanks.", session_id=session_id)

            [turn] = await client.get_turns(session_id)
            assert (turn.id, turn.status, turn.input) == (reply.turn_id, "completed", reply.input)
            assert reply.route == old.get("route", "fast")
            log = (await client.export_session(session_id))["log"]
            whose = [entry.get("turn_id") for entry in log]
            assert set(whose[: len(old["log"])]) == {None}
            assert set(whose[len(old["log"]) :]) == {turn.id}


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
async def test_an_answer_that_has_no_turn_can_be_regenerated(upgraded, release):
    client, _ = await upgraded(release)
    async with client:
        before = await client.get_messages("chat")
        reply = await client.get_response(session_id="chat", regenerate=True)
        kept = before[: -len(reply.messages)]
        assert list(await client.get_messages("chat")) == [*kept, *reply.messages]


@pytest.mark.parametrize(("session_id", "order"), [("pending", 2), ("partly", 5)])
async def test_only_the_calls_that_release_0_2_left_waiting_can_run(upgraded, session_id, order):
    ran = []

    def refund(order: int) -> str:
        ran.append(order)
        return "refunded"

    client, _ = await upgraded("0.2.0")
    arguments = {"session_id": session_id, "tools": [Tool(refund, needs_approval=True)]}
    async with client:
        assert [call.id for call in await client.pending_calls(session_id)] == [f"c{order}"]
        for decided in ("c3", "c4"):
            with pytest.raises(InvalidInputError, match="not waiting"):
                await client.get_response(approvals={decided: True}, **arguments)
        reply = await client.get_response(approvals={f"c{order}": True}, **arguments)
        assert (ran, reply.text.split()[0]) == ([order], "saw")
        assert await client.pending_calls(session_id) == []
        notes = (await client.export_session(session_id))["notes"]
        assert notes.keys().isdisjoint({"pending_approvals", "claims"})
