"""Bedrock Converse, judged by botocore's model of the API and by the BED rules."""

import json
import re
import struct
import zlib
from functools import cache

import pytest
from botocore.session import Session
from botocore.validate import ParamValidator

from routing_adapters import errors
from routing_adapters.protocol import OutputSchema, ToolDeclaration
from routing_adapters.providers.litellm import LiteLLMAdapter
from routing_client import Message
from tests.adapters.calls import LOOKUP, ask, each_mode, reported, results_for
from tests.adapters.handoff.test_cases import CASES
from tests.adapters.stand_in import stand_in
from tests.bots import client_for

CLAUDE = "bedrock/us.anthropic.claude-sonnet-4-5-20250929-v1:0"
NOVA = "bedrock/us.amazon.nova-pro-v1:0"
LLAMA = "bedrock/us.meta.llama3-3-70b-instruct-v1:0"
IDENTITY = {"aws_access_key_id": "AKIDUMMY", "aws_secret_access_key": "dummy-secret"}
USAGE = {"inputTokens": 60, "cacheReadInputTokens": 40, "outputTokens": 20, "totalTokens": 120}
each_model = pytest.mark.parametrize("model", [CLAUDE, NOVA, LLAMA])


@cache
def request_shape():
    return Session().get_service_model("bedrock-runtime").operation_model("Converse").input_shape


def broken_rules(body):
    if (
        report := ParamValidator()
        .validate({"modelId": "m", **body}, request_shape())
        .generate_report()
    ):
        yield report
    messages, waiting = body["messages"], []
    if [m["role"] for m in messages] != ["user", "assistant"] * (len(messages) // 2) + ["user"]:
        yield "BED-5: turns must alternate, from and to the user"
    for blocks in (message["content"] for message in messages):
        calls = [block["toolUse"] for block in blocks if "toolUse" in block]
        results = [block["toolResult"] for block in blocks if "toolResult" in block]
        if not all(
            re.fullmatch(r"[\w.:-]{1,64} [\w-]{1,64}", "{toolUseId} {name}".format(**c))
            for c in calls
        ):
            yield "BED-1"
        if calls and not body.get("toolConfig", {}).get("tools"):
            yield "BED-2"
        if [result["toolUseId"] for result in results] != waiting:
            yield "BED-3"
        if not blocks or any(not block.get("text", "x").strip() for block in blocks):
            yield "BED-4"
        if results and any(block.keys() - {"toolResult", "cachePoint"} for block in blocks):
            yield "BED-5: results must have their turn to themselves"
        waiting = [call["toolUseId"] for call in calls]
    if body.get("inferenceConfig", {}).get("temperature", 0) > 1:
        yield "temperature is at most 1"


def frame(kind, payload):
    """One message of AWS's binary event stream."""
    named = {":event-type": kind, ":message-type": "event", ":content-type": "application/json"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in named.items()
    )
    body = json.dumps(payload).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + body
    return message + struct.pack(">I", zlib.crc32(message))


class Bedrock:
    """Answers "ok", or with reasoning and a call once `calls` is set."""

    calls = fault = cut = None

    def __call__(self, request):
        if problems := list(broken_rules(request.json)):
            return 400, {"message": str(problems)}
        if self.fault:
            return self.fault[0], {"message": self.fault[1]}
        stop = {"stopReason": "tool_use" if self.calls else "end_turn"}
        thought, call = (
            {"text": "Hm.", "signature": "SIGNED"},
            {"toolUseId": "t_1", "name": self.calls},
        )
        if not request.path.endswith("-stream"):
            calling = [
                {"reasoningContent": {"reasoningText": thought}},
                {"toolUse": call | {"input": {}}},
            ]
            message = {"role": "assistant", "content": calling if self.calls else [{"text": "ok"}]}
            return 200, {"output": {"message": message}, "usage": USAGE, **stop}
        calling = [
            *(delta(0, reasoningContent={key: value}) for key, value in thought.items()),
            ("contentBlockStop", {"contentBlockIndex": 0}),
            ("contentBlockStart", {"contentBlockIndex": 1, "start": {"toolUse": call}}),
            delta(1, toolUse={"input": "{}"}),
        ]
        events = [
            ("messageStart", {"role": "assistant"}),
            *(calling if self.calls else [delta(0, text="ok")]),
            ("messageStop", stop),
            ("metadata", {"usage": USAGE, "metrics": {"latencyMs": 1}}),
        ]
        return 200, [frame(*event) for event in events[: self.cut]]


def delta(index, **fields):
    return "contentBlockDelta", {"contentBlockIndex": index, "delta": fields}


@pytest.fixture
def bedrock(monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "ambient-token")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "ambient-id")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "ambient-secret")
    script = Bedrock()
    with stand_in(script) as server:
        server.script = script
        yield server


def route(bedrock, model=CLAUDE, identity=IDENTITY, **settings):
    params = {"aws_region_name": "us-east-1", **identity}
    return LiteLLMAdapter(model, base_url=bedrock.url, litellm_params=params, **settings)


@each_model
async def test_every_hard_history_is_accepted_with_its_content_intact(bedrock, model):
    async with client_for({"a": route(bedrock, model)}) as client:
        for case in CASES:
            await client.dispatch(case["messages"], tools=case.get("tools", ()))
            seen = case.get("must_keep_if_vision", []) if model != LLAMA else []
            sent = bedrock.requests[-1].body.decode()
            assert [kept for kept in case["must_keep"] + seen if kept not in sent] == [], case["id"]


@each_mode
async def test_a_tool_loop_with_signed_reasoning(bedrock, streamed):
    adapter, tool = route(bedrock), ToolDeclaration("2-look", "", {"type": "object"})
    await ask(adapter, tools=[tool])
    bedrock.script.calls = bedrock.requests[0].json["toolConfig"]["tools"][0]["toolSpec"]["name"]
    settings = {"tools": [tool], "reasoning_effort": "low", "streamed": streamed}
    first = await ask(adapter, **settings)
    await ask(adapter, Message.user("Hi"), first.message, *results_for(first.message), **settings)

    assert [call.name for call in first.message.tool_calls] == ["2-look"]
    assert (first.usage.input_tokens, first.usage.cached_tokens) == (100, 40)
    assert first.usage.cost > 0
    body = bedrock.requests[-1].json
    assert body["additionalModelRequestFields"]["thinking"]["type"] == "enabled"
    thought = body["messages"][1]["content"][0]["reasoningContent"]["reasoningText"]
    assert thought == {"text": "Hm.", "signature": "SIGNED"}


@pytest.mark.parametrize("model", [CLAUDE, "bedrock/us.anthropic.claude-sonnet-5-5", NOVA, LLAMA])
async def test_options_schemas_and_extra_fields(bedrock, model):
    adapter = route(bedrock, model, extra_body={"custom": 1})
    output = OutputSchema("City", {"type": "object", "properties": {"mayor": {"type": "string"}}})
    for tools in ((), [LOOKUP]):
        await ask(adapter, output=output, tools=tools, temperature=1.5, max_tokens=99)
        body = bedrock.requests[-1].json
        assert "mayor" in json.dumps(body)
        assert body["inferenceConfig"]["maxTokens"] == 99
        assert body["additionalModelRequestFields"]["custom"] == 1
    forbidden = await ask(adapter, tools=[LOOKUP], tool_choice="none")
    assert "toolConfig" not in bedrock.requests[-1].json
    assert "left out the tools" in reported(forbidden)


@each_mode
@pytest.mark.parametrize(
    ("status", "message", "cause"),
    [
        (429, "Too many requests", errors.RateLimitError),
        (503, "Try later", errors.OverloadedError),
        (408, "The model timed out", errors.ProviderTimeoutError),
        (403, "Not allowed", errors.AuthenticationError),
        (400, "Input is too long for requested model.", errors.ContextOverflowError),
    ],
)
async def test_faults(bedrock, status, message, cause, streamed):
    bedrock.script.fault = status, message
    with pytest.raises(cause, match=message):
        await ask(route(bedrock), streamed=streamed)
    assert len(bedrock.requests) == 1


async def test_a_stream_without_its_final_event(bedrock):
    bedrock.script.cut = 2
    with pytest.raises(errors.StreamCutError):
        await ask(route(bedrock), streamed=True)


async def test_a_routes_own_server_gets_only_credentials_that_it_names(bedrock):
    await ask(route(bedrock))
    await ask(route(bedrock, identity={}))
    await ask(route(bedrock, identity={}, api_key="named"))
    signed, keyless, bearer = (request.headers["authorization"] for request in bedrock.requests)
    assert "Credential=AKIDUMMY/" in signed
    assert (keyless, bearer) == ("Bearer none", "Bearer named")
