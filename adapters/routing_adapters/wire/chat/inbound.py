"""Reading a caller's Chat Completions request."""

from collections.abc import Mapping

from routing_adapters.protocol import OutputSchema
from routing_adapters.wire import Json
from routing_adapters.wire.chat.answers import ChatWriter
from routing_adapters.wire.inward import InboundRequest
from routing_history.errors import InvalidInputError

_READ_HERE = ("messages", "model", "tools", "response_format", "stream", "stream_options", "n")


def read_request(body: Json, *, with_envelope: bool = False) -> InboundRequest:
    if body.get("n") not in (None, 1):
        raise InvalidInputError("`n` must be 1. Make one call for each answer.")
    if body.get("functions"):
        raise InvalidInputError("`functions` is not supported. Declare them as `tools`.")
    with_usage = bool((body.get("stream_options") or {}).get("include_usage"))
    return InboundRequest(
        model=body.get("model"),
        items=body.get("messages") or [],
        tools=body.get("tools") or (),
        output_schema=read_response_format(body.get("response_format")),
        stream=bool(body.get("stream")),
        settings={name: value for name, value in body.items() if name not in _READ_HERE},
        writer=ChatWriter(with_usage=with_usage, with_envelope=with_envelope),
    )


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
