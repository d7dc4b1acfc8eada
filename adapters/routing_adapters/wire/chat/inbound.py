"""Reading a caller's Chat Completions request."""

from collections.abc import Mapping
from typing import TypeGuard

from routing_adapters.protocol import OutputSchema
from routing_adapters.wire import Json
from routing_adapters.wire.chat.answers import ChatWriter
from routing_adapters.wire.chat.messages import ENVELOPE_KEY, from_openai
from routing_adapters.wire.inward import InboundRequest, optional, required
from routing_history.errors import InvalidInputError
from routing_history.messages import Message

_READ_HERE = ("messages", "model", "tools", "response_format", "stream", "stream_options", "n")


def read_request(body: Json, *, with_envelope: bool = False) -> InboundRequest:
    """Envelopes are unsigned, so `with_envelope` is only for a caller in this process."""
    if body.get("n") not in (None, 1):
        raise InvalidInputError("`n` must be 1. Make one call for each answer.")
    if body.get("functions"):
        raise InvalidInputError("`functions` is not supported. Declare them as `tools`.")
    with_usage = bool((optional(body, "stream_options", dict) or {}).get("include_usage"))
    tools = optional(body, "tools", list) or ()
    settings = {name: value for name, value in body.items() if name not in _READ_HERE}
    server_tools = [tool["type"] for tool in tools if _is_server_tool(tool)]
    if _is_server_tool(choice := settings.get("tool_choice")) and choice["type"] in server_tools:
        del settings["tool_choice"]
    return InboundRequest(
        model=required(body, "model", str),
        items=required(body, "messages", list),
        read_item=_read_with_envelope if with_envelope else _read_without_envelope,
        tools=[tool for tool in tools if not _is_server_tool(tool)],
        server_tools=server_tools,
        output_schema=read_response_format(body.get("response_format")),
        stream=bool(optional(body, "stream", bool)),
        settings=settings,
        writer=ChatWriter(with_usage=with_usage, with_envelope=with_envelope),
    )


def _is_server_tool(tool: object) -> TypeGuard[Json]:
    """OpenAI has none on this API, but other hosts do."""
    kind = tool.get("type") if isinstance(tool, dict) and "function" not in tool else None
    return isinstance(kind, str) and kind not in ("function", "custom")


def _read_with_envelope(item: object) -> list[Message]:
    if not isinstance(item, dict):
        raise InvalidInputError("Each of `messages` must be an object with a `role`.")
    return [from_openai(item)]


def _read_without_envelope(item: object) -> list[Message]:
    return _read_with_envelope(item | {ENVELOPE_KEY: None} if isinstance(item, dict) else item)


def read_response_format(response_format: object) -> OutputSchema | None:
    match response_format:
        case None | {"type": "text"}:
            return None
        case {"type": "json_object"}:
            return OutputSchema("answer", {"type": "object", "additionalProperties": True})
        case {"type": "json_schema", "json_schema": {"schema": Mapping() as schema} as described}:
            return OutputSchema(str(described.get("name") or "answer"), schema)
    raise InvalidInputError(
        "`response_format` must have the type 'text' or 'json_object', or the type 'json_schema' "
        "with a `json_schema` that holds a `schema`."
    )
