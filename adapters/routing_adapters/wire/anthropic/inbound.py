"""Reading a caller's Anthropic Messages request."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from pydantic_core import to_json

from routing_adapters.errors import ServiceManagedHistoryError
from routing_adapters.protocol import OutputSchema
from routing_adapters.wire import Json
from routing_adapters.wire.anthropic.answers import MessagesWriter
from routing_adapters.wire.call_ids import original_id
from routing_adapters.wire.inward import InboundRequest, optional, reading, required, unread_fields
from routing_adapters.wire.media import decode_base64, media_from_url
from routing_adapters.wire.server_tools import describe_step
from routing_history.errors import InvalidInputError
from routing_history.limits import check_depth
from routing_history.messages import (
    MediaPart,
    Message,
    Part,
    ServerToolPart,
    TextPart,
    ToolCallPart,
)

_READ_HERE = frozenset(
    {"model", "messages", "system", "stream", "tools", "tool_choice"}
    | {"thinking", "output_config", "output_format", "cache_control"}
)
_KNOWN_FIELDS = frozenset(
    {"type", "name", "description", "input_schema", "strict"}
    | {"cache_control", "eager_input_streaming"}
)
_TOOL_CHANGES = ("tool_addition", "tool_removal")
_EFFORT_BY_BUDGET = ((16_000, "high"), (4_096, "medium"), (1, "low"))
_TOOL_MODES = {"auto": "auto", "any": "required", "none": "none"}


def read_request(body: Json) -> InboundRequest:
    items, tools = required(body, "messages", list), optional(body, "tools", list) or []
    output = optional(body, "output_config", dict) or {}
    with reading("The request", "Messages"):
        settings = {name: value for name, value in body.items() if name not in _READ_HERE}
        tools = _with_changes(tools, items)
        functions = [tool for tool in tools if _is_function(tool)]
        server_tools = [tool for tool in tools if not _is_function(tool)]
        settings |= _read_tool_choice(optional(body, "tool_choice", dict), server_tools)
        settings["cache_ttl"] = _read_cache_ttl(body, items)
        settings["reasoning_effort"] = _read_effort(optional(body, "thinking", dict), output)
        system = "\n\n".join([block["text"] for block in _blocks(body.get("system") or [])])
        return InboundRequest(
            model=required(body, "model", str),
            items=items,
            read_item=_read_message,
            instructions=system or None,
            tools=list(map(_read_tool, functions)),
            server_tools=[str(tool["type"]) for tool in server_tools],
            ignored=unread_fields(functions, _KNOWN_FIELDS),
            output_schema=_read_format(output.get("format") or body.get("output_format")),
            stream=bool(optional(body, "stream", bool)),
            settings=settings,
            writer=MessagesWriter(_call_ids(items)),
        )


def _is_function(tool: Json) -> bool:
    return tool.get("type") in (None, "custom")


def _read_tool(tool: Json) -> Json:
    described = {name: tool.get(name) for name in ("description", "strict")}
    return {"name": tool["name"], "parameters": tool["input_schema"], **described}


def _with_changes(tools: list[Json], items: list[Json]) -> list[Json]:
    """The tools as the conversation's system messages have left them."""
    systems = (item for item in items if item.get("role") == "system")
    changes = [
        b for item in systems for b in _blocks(item["content"]) if b["type"] in _TOOL_CHANGES
    ]
    defined, is_removed = dict[object, Json](), dict[object, bool]()
    for change in changes:
        tool = change["tool"].get("definition")
        if name := (tool or change["tool"]).get("name"):
            is_removed[name] = change["type"] == "tool_removal"
            defined |= {name: tool} if tool else {}
    current = [*(defined.pop(tool.get("name"), tool) for tool in tools), *defined.values()]
    return [tool for tool in current if not is_removed.get(tool.get("name"))]


def _read_cache_ttl(body: Json, items: list[Json]) -> str | None:
    """The longest that the caller asks for. Its marks stand at the ends of the request's parts."""
    contents = [
        body.get("tools"),
        body.get("system"),
        *(item.get("content") for item in items[-4:]),
    ]
    marked = [body, *(block for c in contents if isinstance(c, list) for block in c)]
    asked = [(block.get("cache_control") or {}).get("ttl") for block in marked]
    return next((ttl for ttl in ("1h", "5m") if ttl in asked), None)


def _read_tool_choice(choice: Json | None, server_tools: list[Json]) -> Json:
    if choice is None or any(choice.get("name", "") == tool.get("name") for tool in server_tools):
        return {}
    mode = choice["name"] if choice["type"] == "tool" else _TOOL_MODES.get(choice["type"], choice)
    parallel = False if choice.get("disable_parallel_tool_use") else None
    return {"tool_choice": mode, "parallel_tool_calls": parallel}


def _read_effort(thinking: Json | None, output: Json) -> object:
    if thinking and thinking["type"] == "disabled":
        return "none"
    if output.get("effort") or not thinking:
        return output.get("effort")
    budget = thinking.get("budget_tokens") or 0  # opencode sends -1, for the model to choose.
    return next((effort for least, effort in _EFFORT_BY_BUDGET if budget >= least), "medium")


def _read_format(output_format: object) -> OutputSchema | None:
    match output_format:
        case None:
            return None
        case {"type": "json_schema", "schema": dict(schema)}:
            return OutputSchema("answer", schema)
    raise InvalidInputError("The output format must have the type 'json_schema' and a `schema`.")


def _call_ids(items: list[Json]) -> Iterator[str]:
    for item in items:
        yield from (block["id"] for block in _blocks(item["content"]) if _is_call(block))


def _is_call(block: Json) -> bool:
    return bool(block["type"] == "tool_use")


def _blocks(content: Any) -> list[Json]:
    if not isinstance(content, str | list):
        raise TypeError("content must be text or a list of blocks")
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _read_message(item: Json) -> list[Message]:
    with reading("A message", "Messages"):
        role, blocks = item["role"], _blocks(item["content"])
        if role == "assistant":
            return [Message(role=role, parts=tuple(_read_reply(blocks)))]
        if role not in ("user", "system"):
            raise ValueError(f"its role is {role!r}; use 'user' or 'assistant'")
        messages: list[Message] = []
        for are_results, run in groupby(blocks, lambda block: block["type"] == "tool_result"):
            if are_results:
                messages += map(_read_result, run)
            else:
                parts = tuple(part for block in run for part in _read_content(block))
                messages.append(Message(role=role, parts=parts))
        return messages


def _read_reply(blocks: list[Json]) -> Iterator[Part]:
    """Thinking is skipped, as nothing says which model produced it."""
    for block in blocks:
        if _is_call(block):
            check_depth(block["input"], "A tool call's input")
            call_id, arguments = original_id(block["id"]), to_json(block["input"]).decode()
            yield ToolCallPart(id=call_id, name=block["name"], raw_arguments=arguments)
        elif block["type"].endswith(("_tool_use", "_tool_result")):
            yield ServerToolPart(name=block.get("name") or block["type"], text=describe_step(block))
        elif block["type"] not in ("thinking", "redacted_thinking"):
            yield from _read_content(block)


def _read_result(block: Json) -> Message:
    parts = (p for inner in _blocks(block.get("content") or []) for p in _read_content(inner))
    failed = bool(block.get("is_error"))
    return Message.tool(original_id(block["tool_use_id"]), *parts, is_error=failed)


def _read_content(block: Json) -> Iterator[TextPart | MediaPart]:
    match kind := block["type"]:
        case "text":
            yield TextPart(text=block["text"])
        case "image" | "document":
            yield from _read_source(block["source"], kind, block.get("title"))
        case "search_result":
            yield TextPart(text=describe_step(block))
        case "tool_reference":
            yield TextPart(text=f"You can now call: {block.get('tool_name') or block['name']}")
        case "tool_addition" | "tool_removal":
            pass  # The request's tools show it.
        case _:
            raise ValueError(f"a block of type {kind!r} cannot stand here")


def _read_source(source: Json, kind: str, title: str | None) -> Iterator[TextPart | MediaPart]:
    match source["type"]:
        case "base64":
            data = decode_base64(source["data"])
            yield MediaPart(media_type=source["media_type"], data=data, filename=title)
        case "url":
            likely_type = "image/jpeg" if kind == "image" else "application/pdf"
            yield media_from_url(source["url"], likely_type, filename=title)
        case "text":
            yield TextPart(text=f"{title}\n\n{source['data']}" if title else source["data"])
        case "content":
            yield from (p for inner in _blocks(source["content"]) for p in _read_content(inner))
        case "file":
            raise ServiceManagedHistoryError("A `file_id`", "Send the file's bytes as base64")
        case other:
            raise ValueError(f"a source of type {other!r} is unknown")
