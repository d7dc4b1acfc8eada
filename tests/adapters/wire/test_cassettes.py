"""Whole recorded exchanges with real hosts. ROUTING_TEST_CASSETTES names another folder of them."""

import json
import os
from pathlib import Path

import pytest

from routing_client import (
    AnthropicAdapter,
    BadRequestError,
    GeminiAdapter,
    LiteLLMAdapter,
    Message,
    OpenAIChatAdapter,
    OpenAIResponsesAdapter,
    ProviderError,
    RetryPolicy,
)
from tests.adapters.stand_in import stand_in
from tests.adapters.wire import cassettes
from tests.bots import answer, client_for
from tests.routes import NATIVE, route_for
from tests.shared_data import SHARED_DATA, needs_shared_data

FOLDER = Path(os.environ.get("ROUTING_TEST_CASSETTES") or SHARED_DATA / "cassettes")
ADAPTERS = {
    "gemini": GeminiAdapter,
    "anthropic": AnthropicAdapter,
    "responses": OpenAIResponsesAdapter,
    "chat": OpenAIChatAdapter,
}


def adapter_for(exchange, url):
    if exchange.api == "bedrock":
        region = {"aws_region_name": "us-east-1"}
        return LiteLLMAdapter(
            f"bedrock/converse/{exchange.model}", base_url=url, api_key="k", litellm_params=region
        )
    tools = exchange.request.get("tools") or ()
    own = [
        t
        for t in tools
        if not {"function", "parameters", "input_schema", "functionDeclarations"} & set(t)
    ]
    return ADAPTERS[exchange.api](exchange.model, base_url=url, extra_body={"tools": own})


def check_reading(exchange, reply):
    events, [message] = exchange.events, reply.messages
    assert reply.usage.input_tokens >= cassettes.input_tokens(events)
    assert {passage.source for passage in reply.sources} >= cassettes.cited_sources(events)
    assert "<think>" not in reply.text
    declared = set(map(str, cassettes.values(exchange.request, "name")))
    server_tools = set(cassettes.values(cassettes.values(exchange.request, "systemTool"), "name"))
    assert {call.name for call in reply.tool_calls} <= declared - server_tools
    if cassettes.values(events, "executableCode", "executed_tools", "toolResult", "toolCall"):
        assert any(part.type == "server_tool" for part in message.parts)
    if cassettes.values(events, "thought", "reasoningContent", "reasoning_details"):
        assert message.reasoning and message.reasoning not in reply.text
    is_blocked = set(cassettes.values(events, "finishReason")) & {"SAFETY", "MODEL_ARMOR"}
    assert (reply.finish_reason == "content_filter") == bool(is_blocked)
    assert is_blocked or reply.text or reply.tool_calls


def check_replay(exchange, accepted, reply, sent):
    """`accepted` is the next request that the host really took, and `sent` is ours."""
    issued = cassettes.signatures(exchange.events)
    assert cassettes.signatures(sent) >= issued & cassettes.signatures(accepted)
    for field in (
        "executableCode",
        "codeExecutionResult",
        "functionCall",
        "toolCall",
        "toolResponse",
    ):
        if cassettes.values(accepted, field):
            assert cassettes.values(sent, field) == cassettes.values(exchange.events, field)
    said = [node["text"] for node in cassettes.nodes(sent) if node.keys() == {"text"}]
    assert (reply.messages[0].reasoning or None) not in said


@needs_shared_data
@pytest.mark.parametrize("path", sorted(FOLDER.rglob("*.yaml")), ids=lambda path: path.stem)
async def test_each_reply_is_read_whole_and_goes_back_as_the_host_accepts(referee, path):
    exchanges = cassettes.read_cassette(path)
    for exchange, following in zip(exchanges, [*exchanges[1:], None], strict=True):
        is_stream = isinstance(exchange.reply, str)
        response = exchange.status, [exchange.reply.encode()] if is_stream else exchange.reply
        with stand_in(lambda _, response=response: response) as server:
            routes = {"host": adapter_for(exchange, server.url)}
            routes |= {dialect: route_for(referee, dialect) for dialect in NATIVE}
            async with client_for(routes, retry=RetryPolicy(retries=0)) as client:
                if exchange.status != 200:
                    with pytest.raises(ProviderError) as caught:
                        await answer(client, "Hi", stream=is_stream)
                    if "tool_use_failed" in json.dumps(exchange.reply):
                        assert not isinstance(caught.value, BadRequestError)
                    continue
                reply = await answer(client, "Hi", stream=is_stream)
                check_reading(exchange, reply)
                results = [Message.tool(call.id, "42") for call in reply.tool_calls]
                tools = [{"name": name} for name in {call.name for call in reply.tool_calls}]
                transcript = [Message.user("Hi"), *reply.messages, *(results or ["Go on"])]
                for dialect in NATIVE:
                    await client.dispatch(transcript, route=dialect, tools=tools)
                if following and following.model == exchange.model:
                    await answer(client, results or "Go on", stream=is_stream, tools=tools)
                    check_replay(exchange, following.request, reply, server.requests[-1].json)
    assert all(request.ok for request in referee.requests)
