"""Token estimates. They need no tokenizer, and the provider has the last word."""

import json
from collections.abc import Iterable

from routing_adapters.protocol import ChatRequest, OutputSchema, ToolDeclaration
from routing_history.messages import Message

BYTES_PER_TOKEN = 3.5  # English prose is above 4; code and JSON are near 3.
_PER_MESSAGE = 4
_PER_ATTACHMENT = 800


def estimate_text(text: str, *, messages: int = 0) -> int:
    size = len(text) if text.isascii() else len(text.encode(errors="replace"))
    return int(size / BYTES_PER_TOKEN) + messages * _PER_MESSAGE


def estimate_request(request: ChatRequest) -> int:
    """The input tokens of a request. A turn that the handoff rendered is not read again."""
    history = sum(turn.tokens or estimate_messages(turn.messages) for turn in request.turns)
    schemas = estimate_schemas(request.tools, request.output_schema)
    return estimate_text(request.system or "") + history + schemas


def estimate_schemas(tools: Iterable[ToolDeclaration], output: OutputSchema | None) -> int:
    texts = [json.dumps(output.schema, default=str)] if output else []
    for tool in tools:
        texts += [tool.name, tool.description, json.dumps(tool.parameters, default=str)]
    return sum(map(estimate_text, texts))


def estimate_messages(messages: Iterable[Message]) -> int:
    tokens = 0
    for message in messages:
        tokens += _PER_MESSAGE
        for part in message.parts:
            for piece in part.content if part.type == "tool_result" else (part,):
                if piece.type == "media":
                    tokens += _PER_ATTACHMENT
                elif piece.type == "tool_call":
                    tokens += _PER_MESSAGE + estimate_text(piece.name + piece.raw_arguments)
                else:
                    tokens += estimate_text(piece.text)
    return tokens
