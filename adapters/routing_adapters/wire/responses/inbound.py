"""Reading a caller's Responses request."""

from itertools import groupby

from routing_adapters.protocol import OutputSchema
from routing_adapters.wire import Json
from routing_adapters.wire.chat.inbound import read_response_format
from routing_adapters.wire.inward import InboundRequest, optional, reading, required
from routing_adapters.wire.responses.caller_tools import (
    CallerTools,
    as_function_item,
    flat_name,
    is_callers_search,
)
from routing_adapters.wire.responses.transcripts import is_from_model, read_transcript
from routing_adapters.wire.responses.writer import ResponsesWriter
from routing_history.errors import InvalidInputError
from routing_history.messages import Message

_READ_HERE = frozenset(
    {"model", "input", "instructions", "stream", "stream_options", "tools", "text", "include"}
    | {"store", "previous_response_id", "conversation", "truncation", "client_metadata"}
)
_TOOL_LISTS = ("additional_tools", "tool_search_output")


def read_request(body: Json, response_id: str) -> InboundRequest:
    """The links to stored history, such as `previous_response_id`, are left to the server."""
    if body.get("background") or body.get("prompt"):
        raise InvalidInputError(
            "`background` and `prompt` are not supported. Stream the response, and give the "
            "prompt's text as `instructions`."
        )
    with reading("The request", "Responses"):
        items, tools = [], CallerTools(optional(body, "tools", list) or ())
        for item in input_items(body):
            if item.get("type") in _TOOL_LISTS:
                tools.add_found(item["tools"])
                items += [as_function_item(item)] if is_callers_search(item) else []
            elif item.get("type") != "reasoning":  # Nothing says which model produced it.
                items.append(item)
        settings = {name: value for name, value in body.items() if name not in _READ_HERE}
        settings["tool_choice"] = _read_tool_choice(body.get("tool_choice"), tools)
        optional(body, "reasoning", dict)
        return InboundRequest(
            model=required(body, "model", str),
            items=_by_message(items),
            read_item=_read_items,
            instructions=optional(body, "instructions", str),
            tools=list(tools.functions.values()),
            server_tools=tools.server_tools,
            ignored=tools.ignored,
            output_schema=_read_format((optional(body, "text", dict) or {}).get("format")),
            stream=bool(optional(body, "stream", bool)),
            settings=settings,
            writer=ResponsesWriter(body, response_id, tools, (i.get("call_id", "") for i in items)),
        )


def input_items(body: Json) -> list[Json]:
    given = body.get("input") or []
    if isinstance(given, str):
        return [{"role": "user", "content": given}]
    if not isinstance(given, list) or not all(isinstance(item, dict) for item in given):
        raise InvalidInputError("`input` must be text or a list of objects.")
    return given


def _by_message(items: list[Json]) -> list[list[Json]]:
    groups: list[list[Json]] = []
    for is_reply, run in groupby(items, is_from_model):
        together = list(run)
        groups += [together] if is_reply else [[item] for item in together]
    return groups


def _read_items(items: list[Json]) -> list[Message]:
    with reading("An input item", "Responses"):
        for item in items:
            if "role" not in item and item.get("type") == "message":
                raise KeyError("role")
        return read_transcript(map(as_function_item, items))


def _read_tool_choice(choice: object, tools: CallerTools) -> object:
    match choice:
        case {"type": "allowed_tools", "tools": list(allowed)} if isinstance(choice, dict):
            names = {flat_name(tool) for tool in allowed if "name" in tool}
            tools.functions = {n: tool for n, tool in tools.functions.items() if n in names}
            return choice.get("mode")
        case {"type": "function" | "custom"} if isinstance(choice, dict):
            return flat_name(choice)
        case {"type": str(kind)} if kind in tools.functions:  # The caller's own search for tools
            return kind
        case {"type": str(kind), **rest} if kind in tools.server_tools or "name" not in rest:
            tools.server_tools.append(kind)
            return None
    return choice


def _read_format(output_format: Json | None) -> OutputSchema | None:
    """This API has the fields that Chat Completions nests under `json_schema` at the top."""
    return read_response_format(output_format and output_format | {"json_schema": output_format})
