import json
from datetime import UTC, datetime

import pytest

from routing_client import (
    InvalidInputError,
    MediaPart,
    Message,
    SessionExistsError,
    SessionNotFoundError,
)
from tests.bots import Bot, client_for, texts
from tests.referee import Reply
from tests.routes import route_for


@pytest.fixture(params=["memory", "sqlite"])
async def client(request, tmp_path):
    history = f"sqlite:///{tmp_path}/h.db" if request.param == "sqlite" else None
    async with client_for({"a": Bot("A"), "b": Bot("B")}, history=history) as client:
        yield client


async def test_a_fork_has_the_history_and_the_route_and_then_goes_its_own_way(client):
    await client.set_active_route("s", "b")
    await client.get_response("one", session_id="s")
    fork = await client.fork_session("s")
    await client.get_response("two", session_id=fork.id)
    assert texts(await client.get_messages(fork.id)) == ["one", "B", "two", "B"]
    assert texts(await client.get_messages("s")) == ["one", "B"]
    assert (await client.fork_session("s", "start", keep=1)).message_count == 1
    assert [total.calls for total in await client.get_usage()] == [2]
    with pytest.raises(SessionExistsError):
        await client.fork_session("s", "start")
    with pytest.raises(SessionNotFoundError):
        await client.fork_session("nobody")


async def test_sessions_are_listed_in_pages_and_deleted(client):
    for session_id in "cab":
        await client.add_messages(session_id, "hi")
    assert [session.id for session in await client.list_sessions(limit=2)] == ["a", "b"]
    assert [session.id for session in await client.list_sessions(after="b")] == ["c"]
    assert [await client.delete_session("a") for _ in range(2)] == [True, False]
    assert await client.get_session("a") is None


async def test_a_retracted_message_is_not_sent_but_stays_in_the_export(client):
    await client.get_response("one", session_id="s")
    assert texts(await client.retract_messages("s")) == ["A"]
    assert await client.export_session("s", "openai") == [{"role": "user", "content": "one"}]
    assert len((await client.export_session("s"))["log"]) == 2
    assert texts(await client.retract_messages("s", 5)) == ["one"]


async def test_an_export_is_lossless_and_its_signatures_still_hold(referee):
    referee.script(Reply(reasoning="hmm"))
    first, second = (client_for({"a": route_for(referee, "anthropic")}) for _ in range(2))
    await first.set_active_route("s", "a")
    photo = MediaPart(media_type="image/png", data=b"\x89PNG\r\n\x1a\n\xff\xfe")
    await first.get_response(Message.user("Look \0 é 🙂", photo), session_id="s")
    exported = await first.export_session("s")
    await second.import_session("\ufeff" + json.dumps(exported))
    assert await second.export_session("s") == exported
    await second.get_response("And?", session_id="s")
    assert [request.ok for request in referee.requests] == [True, True]
    assert referee.requests[-1].body["messages"][1]["content"][0]["thinking"] == "hmm"


async def test_openai_messages_round_trip(client):
    call = {"id": "c1", "type": "function", "function": {"name": "f", "arguments": '{"x": 1}'}}
    image = {
        "type": "image_url",
        "image_url": {"url": "data:image/png;base64,iVBO", "detail": "low"},
    }
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "Look"}, image], "name": "ada"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": "7"},
    ]
    await client.import_session({"messages": messages}, "s")
    assert await client.export_session("s", "openai") == messages


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("{", "not valid JSON"),
        ("[" * 100_000, "nested over 100 levels"),
        ("3", "neither"),
        ([{"role": "robot", "content": "hi"}], "role 'robot'"),
        ([{"role": "user"}], "'content' is missing"),
        ([{"role": "user", "content": [{"type": "hologram"}]}], "'hologram' is unknown"),
    ],
    ids=lambda value: str(value)[:20],
)
async def test_a_bad_import_names_its_cause_and_stores_nothing(client, data, cause):
    with pytest.raises(InvalidInputError, match=cause):
        await client.import_session(data, "s")
    assert await client.list_sessions() == []


@pytest.mark.parametrize(
    ("input", "session_id", "cause"),
    [
        ([], "s", "empty list"),
        (None, "s", "no messages to go on from"),
        ("half \ud83d", "s", "surrogate"),
        ("hi", "", "non-empty string"),
        ("hi", None, "non-empty string"),
        ("hi", "x" * 513, "the limit is 512"),
    ],
    ids=lambda value: ascii(value)[:20],
)
async def test_bad_input_is_refused_before_anything_is_sent(input, session_id, cause):
    bot = Bot()
    with pytest.raises(InvalidInputError, match=cause):
        await client_for({"a": bot}).get_response(input, session_id=session_id)
    assert bot.seen == []


async def test_a_new_route_or_title_is_no_activity(client):
    await client.get_response("Hi", session_id="idle")
    cut_off = datetime.now(UTC)
    await client.dispatch("Hi", session_id="busy")
    await client.set_active_route("idle", "b", immediately=True)
    await client.reset_active_route("idle")
    await client.update_session("idle", title="Old", metadata={"plan": "free"})
    assert [each.id for each in await client.list_sessions(order="recent")] == ["busy", "idle"]
    assert await client.delete_sessions(before=cut_off) == 1


async def test_a_session_whose_caller_holds_the_messages_says_so(client):
    await client.dispatch("Hi", session_id="s")
    assert "elsewhere" in str((await client.preview_route("s", "b")).changes)
    with pytest.raises(InvalidInputError, match="elsewhere"):
        await client.export_session("s", "openai")
    exported = await client.export_session("s")
    assert "elsewhere" in exported["notice"]
    await client.import_session(exported, "moved")
    assert await client.export_session("moved") == exported | {"id": "moved"}
