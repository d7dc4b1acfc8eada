"""Replies that real providers gave, and the rarer ways in which a reply can end."""

import json

import pytest

from routing_client import (
    BadRequestError,
    Message,
    OverloadedError,
    ReasoningRejectedError,
    RouteUnavailableError,
    StreamCutError,
)
from tests.adapters.calls import ask, each_mode, results_for, sse
from tests.adapters.handoff.histories import PNG
from tests.adapters.providers.litellm.targets import through_litellm
from tests.bots import answer, client_for
from tests.referee import Referee, Reply, check
from tests.routes import route_for
from tests.shared_data import SHARED_DATA, needs_shared_data

FOLDER = SHARED_DATA / "recorded"
INDEX = json.loads((FOLDER / "index.json").read_text())["responses"] if FOLDER.is_dir() else []
RECORDS = {record["file"]: record for record in INDEX}
FINISH_REASONS = {"SAFETY": "content_filter", "MAX_TOKENS": "length"}


def adapter_for(referee, record):
    provider = record["dialect"].replace("responses", "openai/responses")
    return through_litellm(referee, record["dialect"], f"{provider}/{record['model']}")


def recorded_reply(record):
    text = (FOLDER / record["file"]).read_bytes().decode()
    return Reply(status=record["status"], body=text if record["streamed"] else json.loads(text))


@needs_shared_data
@pytest.mark.parametrize("name", RECORDS)
async def test_a_real_reply_is_decoded_and_replayed(referee, name):
    record, expected = RECORDS[name], RECORDS[name]["expected"]
    referee.script(recorded_reply(record))
    call = ask(adapter_for(referee, record), streamed=record["streamed"])
    if "error" in expected:
        with pytest.raises(RouteUnavailableError if "404" in name else BadRequestError) as caught:
            await call
        assert expected["error"].removesuffix(".") in str(caught.value)
        return
    completion = await call
    message = Message.model_validate_json(completion.message.model_dump_json())
    calls = [(c["name"], c["arguments"]) for c in expected["tool_calls"]]
    assert message.text == expected["text"]
    assert [(c.name, c.arguments) for c in message.tool_calls] == calls
    # LiteLLM joins OpenAI's summaries with white space of its own.
    slack = 16 if record["dialect"] == "responses" else 0
    assert len(message.reasoning) == pytest.approx(expected["reasoning_chars"], abs=slack)
    usual = "tool_calls" if calls else "stop"
    assert completion.finish_reason == FINISH_REASONS.get(expected["stop"], usual)
    if message.parts:
        await check_replay(record, message)


async def check_replay(record, message):
    """The signatures are real, so the referee refuses them and is asked to take them on trust."""
    following = results_for(message) or [Message.user("Go on")]
    with Referee() as referee:
        try:
            await ask(adapter_for(referee, record), Message.user("Hi"), message, *following)
        except BadRequestError as error:
            assert any(rule in str(error) for rule in ("ANT-9", "GEM-7", "RSP-7"))
    (request,) = referee.requests
    assert check(request) == []
    sent = json.dumps(request.body)
    secrets = [
        word for word in str([p.opaque for p in message.parts]).split("'") if is_secret(word)
    ]
    assert [secret for secret in secrets if secret not in sent] == []


def is_secret(word):
    return len(word) > 100 and " " not in word


@needs_shared_data
@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("gemini-server-tool-stream.sse", "https://ai.pydantic.dev"),
        ("anthropic-thinking-server-tool-stream.sse", "Ship it"),
    ],
)
async def test_a_server_tools_findings_survive_a_switch(referee, name, found):
    routes = {"a": adapter_for(referee, RECORDS[name]), "b": route_for(referee, "mistral")}
    referee.script(recorded_reply(RECORDS[name]))
    async with client_for(routes) as client:
        await answer(client, "Search.", stream=True)
        await answer(client, "Go on.", stream=False, route="b")
    assert found in json.dumps(referee.requests[-1].body)


def gemini_reply(parts, reason, streamed):
    body = {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": reason}],
        "usageMetadata": {"promptTokenCount": 1, "totalTokenCount": 1},
    }
    return Reply(body=sse(body) if streamed else body)


@each_mode
async def test_a_malformed_gemini_call_is_not_an_ordinary_stop(referee, streamed):
    referee.script(gemini_reply([], "MALFORMED_FUNCTION_CALL", streamed))
    with pytest.raises(OverloadedError, match="MALFORMED_FUNCTION_CALL"):
        await ask(through_litellm(referee, "gemini"), streamed=streamed)


@each_mode
async def test_a_prompt_that_gemini_blocks(referee, streamed):
    body = {"promptFeedback": {"blockReason": "SAFETY"}, "usageMetadata": {"promptTokenCount": 1}}
    referee.script(Reply(body=sse(body) if streamed else body))
    completion = await ask(through_litellm(referee, "gemini"), streamed=streamed)
    assert completion.finish_reason == "content_filter"


@each_mode
async def test_an_image_that_gemini_draws_is_kept(referee, streamed):
    image = {"inlineData": {"mimeType": "image/png", "data": PNG}}
    referee.script(gemini_reply([{"text": "Here."}, image], "STOP", streamed))
    text, drawn = (await ask(through_litellm(referee, "gemini"), streamed=streamed)).message.parts
    assert (text.text, drawn.data[:4]) == ("Here.", b"\x89PNG")


each_chat_provider = pytest.mark.parametrize(
    "provider", ["mistral", "deepseek", "openai", "openrouter", "hosted_vllm"]
)


def half_an_answer(reason, streamed):
    said = {"delta" if streamed else "message": {"role": "assistant", "content": "Half"}}
    choice = {"index": 0, "finish_reason": reason, **said}
    body = {"id": "1", "created": 1, "model": "m", "choices": [choice]}
    return Reply(body=sse(body) + "data: [DONE]\n\n" if streamed else body)


@each_mode
@each_chat_provider
@pytest.mark.parametrize("reason", ["error", "insufficient_system_resource"])
async def test_an_answer_that_the_provider_gave_up_on(referee, provider, reason, streamed):
    referee.script(half_an_answer(reason, streamed))
    with pytest.raises(OverloadedError):
        await ask(through_litellm(referee, "openai", f"{provider}/m"), streamed=streamed)


@each_chat_provider
async def test_a_stream_that_is_closed_without_a_reason_is_cut(referee, provider):
    referee.script(half_an_answer(None, streamed=True))
    with pytest.raises(StreamCutError):
        await ask(through_litellm(referee, "openai", f"{provider}/m"), streamed=True)


@each_mode
@pytest.mark.parametrize(
    ("dialect", "refusal"),
    [
        ("gemini", "Corrupted thought signature."),
        ("responses", "The encrypted content for item rs_1 could not be verified."),
    ],
)
async def test_only_the_client_repeats_a_request_whose_reasoning_is_refused(
    referee, dialect, refusal, streamed
):
    thought = "hmm" if dialect == "responses" else None  # Gemini signs its text as well.
    referee.script(Reply(reasoning=thought), Reply(refusal, status=400))
    async with client_for({"a": through_litellm(referee, dialect)}) as client:
        await answer(client, "one", stream=streamed)
        reply = await answer(client, "two", stream=streamed)
    assert [type(a.error) for a in reply.attempts] == [ReasoningRejectedError, type(None)]
    assert [change.kind for change in reply.changes] == ["reasoning"]
    assert len(referee.requests) == 3


async def test_an_unlisted_model_has_no_cost(referee):
    assert (await ask(through_litellm(referee, "openai", "openai/my-own"))).usage.cost is None
