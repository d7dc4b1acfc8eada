"""Calling an adapter directly, as the client would after the handoff."""

import json

import pytest

from routing_adapters.options import ChatOptions
from routing_adapters.protocol import ChatRequest, RenderedTurn, ToolDeclaration
from routing_history.messages import Message
from tests.routes import NATIVE

each_dialect = pytest.mark.parametrize("dialect", NATIVE)
each_sdk = pytest.mark.parametrize("dialect", ["openai", "responses", "anthropic"])
each_mode = pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])

LOOKUP = ToolDeclaration(
    "lookup",
    "Look something up.",
    {"type": "object", "properties": {"q": {"type": "string"}}, "required": ["q"]},
)


def request_for(adapter, *messages, system=None, tools=(), output=None, **options):
    return ChatRequest(
        system=system,
        turns=[RenderedTurn(messages or [Message.user("Hi")])],
        tools=tools,
        options=adapter.options.overlaid(ChatOptions(**options)),
        output_schema=output,
        context=None,
    )


async def ask(adapter, *messages, streamed=False, **fields):
    """The completion. A stream's deltas must add up to it, and a preview must foretell it."""
    request = request_for(adapter, *messages, **fields)
    if streamed:
        *deltas, completion = [event async for event in adapter.stream(request)]
        assert "".join(delta.text for delta in deltas) == completion.message.text
        assert "".join(delta.reasoning for delta in deltas) == completion.message.reasoning
    else:
        completion = await adapter.complete(request)
    assert list(adapter.preview(request)) == list(completion.changes)
    return completion


def results_for(message):
    return [Message.tool(call.id, "42", name=call.name) for call in message.tool_calls]


def sse(*events):
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events)


def reported(completion):
    return " | ".join(change.detail for change in completion.changes)
