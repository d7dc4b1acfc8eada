import json
import re
from pathlib import Path

import pytest

from routing_client import MediaPart, Message, UnsupportedInputError
from tests.adapters.handoff import histories as h
from tests.bots import client_for
from tests.referee import Reply
from tests.routes import DIALECTS, route_for

CASES = json.loads((Path(__file__).parents[2] / "referee" / "cases.json").read_text())
STOCK = CASES[0]["tools"]
for name, messages in h.HISTORIES.items():
    text = json.dumps(messages)
    CASES.append(
        {
            "id": name,
            "messages": messages,
            "tools": STOCK,
            "must_keep": re.findall(r"(?:ASK|SAID|SYS|ARG|RES)\d", text),
            "must_keep_if_vision": [h.PNG] if h.PNG in text else [],
        }
    )
TARGETS = [(dialect, None) for dialect in DIALECTS] + [
    ("openai", "gpt-5.2"),
    ("anthropic", "claude-sonnet-4-5"),
    ("gemini", "gemini/gemini-2.5-flash"),
]


@pytest.mark.parametrize(("dialect", "model"), TARGETS)
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
async def test_every_history_is_accepted_with_its_content_intact(referee, case, dialect, model):
    async with client_for({"a": route_for(referee, dialect, model)}) as client:
        await client.dispatch(case["messages"], tools=case.get("tools", ()))
    [request] = referee.requests
    sent = json.dumps(request.body)
    media = [] if dialect == "deepseek" else case.get("must_keep_if_vision", [])
    assert request.findings == []
    assert [kept for kept in case["must_keep"] + media if kept not in sent] == []
    assert not re.search("PRIVATE|I should count them|c2lnbmVk", sent)


async def test_changes_are_listed_and_previewed_and_the_log_is_not_altered(referee):
    client = client_for({"a": route_for(referee, "anthropic")})
    await client.add_messages("s", [h.user("go"), h.assistant(calls=[h.call("a.b", "{", "x.y")])])
    stored = await client.get_messages("s")
    preview = await client.preview_route("s", "a")
    reply = await client.get_response("never mind", session_id="s")
    kinds = [(change.kind, change.message_index) for change in reply.changes]
    assert kinds == [("call_id", 1), ("tool_name", 1), ("tool_arguments", 1), ("tool_result", 1)]
    assert preview.changes == reply.changes
    assert (await client.get_messages("s"))[:2] == stored
    missing = referee.requests[0].body["messages"][2]["content"][0]
    assert missing["is_error"]
    assert "unknown" in str(missing["content"])


@pytest.mark.parametrize("dialect", DIALECTS)
async def test_tool_names_stay_distinct_and_map_back(referee, dialect):
    tools = [{"function": {"name": name}} for name in ("depot.stock", "depot/stock", "depot_stock")]
    client = client_for({"a": route_for(referee, dialect)})
    await client.dispatch("go", tools=tools)
    sent = re.findall(r"depot_stock\w*", json.dumps(referee.requests[0].body))
    referee.script(Reply(calls=[(name, {}) for name in sent]))
    reply = await client.dispatch("go", tools=tools)
    assert [call.name for call in reply.tool_calls] == ["depot.stock", "depot/stock", "depot_stock"]


async def test_unreadable_media_is_an_error_in_new_input_and_a_note_in_old(referee):
    client = client_for({"a": route_for(referee, "anthropic")})
    memo = Message.user(MediaPart(media_type="audio/wav", data=b"RIFF", filename="memo.wav"))
    with pytest.raises(UnsupportedInputError, match=r"cannot read memo\.wav"):
        await client.get_response(memo, session_id="s")
    assert referee.requests == []
    await client.add_messages("s", memo)
    reply = await client.get_response("hi", session_id="s")
    assert "memo.wav" in str(referee.requests[0].body)
    assert [change.kind for change in reply.changes] == ["media"]


async def test_a_model_without_a_system_role_still_gets_its_instructions(referee):
    client = client_for({"a": route_for(referee, "openai", "o1-mini")}, instructions="SYS1")
    await client.dispatch(h.HISTORIES["system-after-result"])
    assert all(text in str(referee.requests[0].body) for text in ("SYS1", "SYS2", "RES1"))


@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("sales.csv", "Save it as UTF-8"),
        ("sales.csv.gz", "application/gzip"),
        ("sales.png", "not a PNG"),
    ],
)
async def test_a_file_that_is_not_what_it_seems_is_refused_and_not_garbled(
    referee, tmp_path, name, remedy
):
    (tmp_path / name).write_text("a,é", encoding="utf-16")
    client = client_for({"a": route_for(referee, "openai")})
    with pytest.raises(UnsupportedInputError, match=remedy):
        await client.dispatch(Message.user(MediaPart.from_file(tmp_path / name)))
