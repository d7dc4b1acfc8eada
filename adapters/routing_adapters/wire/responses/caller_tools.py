"""A caller's namespaced and custom tools as plain functions, which every route can call."""

from collections.abc import Iterable

from pydantic_core import to_json

from routing_adapters.wire import Json
from routing_adapters.wire.inward import required
from routing_adapters.wire.responses.answers import call_item
from routing_adapters.wire.responses.call_ids import original_id
from routing_history.messages import ToolCallPart

_TEXT_INPUT = {
    "type": "object",
    "properties": {"input": {"type": "string", "description": "The tool's whole input, as text."}},
    "required": ["input"],
    "additionalProperties": False,
}


class CallerTools:
    """The tools of one request, and the way back from a function's call to the caller's form."""

    def __init__(self, tools: Iterable[Json]) -> None:
        self.functions: dict[str, Json] = {}
        self.server_tools: list[str] = []
        self._identities: dict[str, Json] = {}
        self._custom: set[str] = set()
        for tool in tools:
            self._add(tool, None)

    def write_call(self, call: ToolCallPart, call_id: str) -> Json:
        item = call_item(call, call_id) | self._identities.get(call.name, {})
        if call.name in self._custom:
            text, whole = call.arguments.get("input"), item.pop("arguments")
            item |= {"type": "custom_tool_call", "input": text if isinstance(text, str) else whole}
        return item

    def _add(self, tool: Json, namespace: Json | None) -> None:
        kind = required(tool, "type", str)
        if kind == "namespace" and namespace is None:
            for member in tool["tools"]:
                self._add(member, tool)
            return
        if kind not in ("function", "custom"):
            self.server_tools.append(kind)
            return
        identity = {"name": required(tool, "name", str)}
        if namespace is not None:
            identity["namespace"] = required(namespace, "name", str)
        name = flat_name(identity)
        if self._identities.setdefault(name, identity) != identity:
            raise ValueError(f"two tools would both be named {name!r}; rename one")
        notes = [tool.get("description"), namespace and namespace.get("description")]
        parameters = tool.get("parameters")
        if kind == "custom":
            self._custom.add(name)
            notes.append(_describe_input(tool.get("format") or {}))
            parameters = _TEXT_INPUT
        self.functions[name] = {
            "type": "function",
            "name": name,
            "description": "\n\n".join(str(note) for note in notes if note),
            "parameters": parameters,
            "strict": bool(tool.get("strict")),
        }


def flat_name(named: Json) -> str:
    """The function's name for a tool, a call or a choice that may have a `namespace`."""
    name: str = named["name"]
    return f"{named['namespace']}__{name}" if named.get("namespace") else name


def as_function_item(item: Json) -> Json:
    """An item of the transcript, as it would be had every tool been a plain function."""
    if "call_id" not in item:
        return item
    plain = item | {"call_id": original_id(item["call_id"])}
    if item.get("type") in ("function_call", "custom_tool_call"):
        plain |= {"type": "function_call", "name": flat_name(item)}
    if item.get("type") == "custom_tool_call":
        plain["arguments"] = to_json({"input": item["input"]}).decode()
    return plain


def _describe_input(input_format: Json) -> str:
    note = "Pass the tool's free-form text as the `input` argument."
    if input_format.get("type") != "grammar":
        return note
    syntax, grammar = input_format["syntax"], input_format["definition"]
    return f"{note} It must follow this {syntax} grammar:\n{grammar}"
