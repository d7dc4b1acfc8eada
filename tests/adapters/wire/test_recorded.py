"""Replies that real providers gave, decoded and then sent back."""

import json

import pytest

from routing_adapters.errors import BadRequestError
from routing_history.messages import Message
from tests.adapters.calls import ask, results_for
from tests.referee import Referee, Reply, check
from tests.routes import NATIVE, route_for
from tests.shared_data import SHARED_DATA, needs_shared_data

pytestmark = needs_shared_data

FOLDER = SHARED_DATA / "recorded"
INDEX = json.loads((FOLDER / "index.json").read_text())["responses"] if FOLDER.is_dir() else []
RECORDS = {record["file"]: record for record in INDEX if record["dialect"] != "gemini"}


def adapter_for(referee, record):
    dialect = record["dialect"]
    native = dialect if dialect in NATIVE else "openai"
    return route_for(referee, native, record["model"], base_url=referee.url(dialect))


async def decode(referee, name):
    record = RECORDS[name]
    text = (FOLDER / name).read_bytes().decode()
    body = text if record["streamed"] else json.loads(text)
    referee.script(Reply(status=record["status"], body=body))
    return await ask(adapter_for(referee, record), streamed=record["streamed"])


async def replay(name, message, **options):
    """The request that continues from `message`. Its signatures are real, so taken on trust."""
    stored = Message.model_validate_json(message.model_dump_json())
    following = results_for(stored) or [Message.user("Go on")]
    with Referee() as referee:
        adapter = adapter_for(referee, RECORDS[name])
        try:
            await ask(adapter, Message.user("Hi"), stored, *following, **options)
        except BadRequestError as error:
            assert "ANT-9" in str(error) or "RSP-7" in str(error)
    assert check(referee.requests[-1]) == []
    return referee.requests[-1].body


@pytest.mark.parametrize("name", RECORDS)
async def test_a_real_reply_is_decoded_and_replayed(referee, name):
    expected = RECORDS[name]["expected"]
    if "error" in expected:
        with pytest.raises(BadRequestError) as caught:
            await decode(referee, name)
        assert expected["error"] in str(caught.value)
        return
    completion = await decode(referee, name)
    message = completion.message
    calls = [{"id": c.id, "name": c.name, "arguments": c.arguments} for c in message.tool_calls]
    # The index joins separate passages with nothing between them.
    assert message.text.replace("\n\n", "") == expected["text"].replace("\n\n", "")
    assert calls == expected["tool_calls"]
    assert len(message.reasoning) == expected["reasoning_chars"]
    assert completion.finish_reason == ("tool_calls" if calls else "stop")

    sent = json.dumps(await replay(name, message))
    assert json.dumps(message.reasoning)[1:-1] in sent
    for part in message.parts:
        for key in ("signature", "data", "encrypted_content"):
            assert (part.opaque or {}).get(key, "") in sent


async def test_a_search_is_kept_for_its_issuer_and_readable_for_others(referee):
    name = "responses-server-tool-stream.sse"
    message = (await decode(referee, name)).message
    search = message.parts[0]
    assert search.name == "web_search"
    assert "tallest mountain in Alberta" in search.text
    assert "https://www.britannica.com/place/Mount-Columbia" in search.text
    assert (await replay(name, message))["input"][1]["type"] == "web_search_call"


async def test_advice_goes_back_as_blocks_only_while_the_advisor_is_declared(referee):
    name = "anthropic-thinking-server-tool-stream.sse"
    completion = await decode(referee, name)
    assert (completion.usage.input_tokens, completion.usage.reasoning_tokens) == (4954, 47)
    advisor = {"tools": [{"type": "advisor_20260301", "name": "advisor"}]}

    declared = (await replay(name, completion.message, extra_body=advisor))["messages"][1]
    kinds = [block["type"] for block in declared["content"]]
    assert kinds == ["thinking", "text", "server_tool_use", "advisor_tool_result", "text"]

    retold = (await replay(name, completion.message))["messages"][1]["content"]
    assert [block["type"] for block in retold] == ["thinking", *["text"] * 4]
    assert "Ship it" in retold[3]["text"]
