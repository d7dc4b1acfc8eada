"""A caller's namespaced, custom and search tools as plain functions, which every route can call."""

import json
import re
from collections.abc import Iterable

from pydantic_core import to_json

from routing_adapters.wire import Json
from routing_adapters.wire.call_ids import original_id
from routing_adapters.wire.inward import required, unread_fields
from routing_adapters.wire.responses.answers import call_item
from routing_history.messages import ToolCallPart

_TEXT_INPUT = {
    "type": "object",
    "properties": {"input": {"type": "string", "description": "The tool's whole input, as text."}},
    "required": ["input"],
    "additionalProperties": False,
}
_SEARCH = "tool_search"
_KNOWN_FIELDS = ("type", "name", "description", "parameters", "strict", "format", "execution")
_INPUT_OPENING = re.compile(r'\s*\{\s*"input"\s*:\s*"')
_LONGEST_OPENING = 100
# A surrogate pair is one character, so its first half waits for the second.
_WHOLE_CHARACTERS = re.compile(
    r'(?:[^"\\]+|\\["\\/bfnrt]|\\u(?![dD][89a-fA-F])[0-9a-fA-F]{4}'
    r"|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2})*+"
)


class CallerTools:
    """The tools of one request, and the way back from a function's call to the caller's form."""

    def __init__(self, tools: Iterable[Json]) -> None:
        self.functions: dict[str, Json] = {}
        self.server_tools: list[str] = []
        self.ignored: list[str] = []
        self._identities: dict[str, Json] = {}
        self._kinds: dict[str, str] = {}
        for tool in tools:
            self._add(tool, None)

    def add_found(self, tools: Iterable[Json]) -> None:
        """Add tools that the conversation has loaded. Their `defer_loading` has done its work."""
        ignored = self.ignored.copy()
        for tool in tools:
            self._add(tool, None)
        self.ignored = ignored

    def write_call(self, call: ToolCallPart, call_id: str) -> Json:
        item = call_item(call, call_id) | self._identities.get(call.name, {})
        if (kind := self._kinds.get(call.name)) == _SEARCH:
            del item["name"]
            item |= {"type": "tool_search_call", "execution": "client", "arguments": call.arguments}
        elif kind == "custom":
            text, whole = call.arguments.get("input"), item.pop("arguments")
            item |= {"type": "custom_tool_call", "input": text if isinstance(text, str) else whole}
        return item

    def _add(self, tool: Json, namespace: Json | None) -> None:
        kind = required(tool, "type", str)
        if kind == "namespace" and namespace is None:
            for member in tool["tools"]:
                self._add(member, tool)
            return
        if kind == _SEARCH and tool.get("execution") == "client":
            tool = tool | {"name": _SEARCH}
        elif kind not in ("function", "custom"):
            self.server_tools.append(kind)
            return
        self.ignored += unread_fields([tool], _KNOWN_FIELDS)
        identity = {"name": required(tool, "name", str)}
        if namespace is not None:
            identity["namespace"] = required(namespace, "name", str)
        name = flat_name(identity)
        is_same_kind = self._kinds.setdefault(name, kind) == kind
        if self._identities.setdefault(name, identity) != identity or not is_same_kind:
            raise ValueError(f"two tools would both be named {name!r}; rename one")
        notes = [tool.get("description"), namespace and namespace.get("description")]
        parameters = tool.get("parameters")
        if kind == "custom":
            notes.append(_describe_input(tool.get("format") or {}))
            parameters = _TEXT_INPUT
        self.functions[name] = {
            "type": "function",
            "name": name,
            "description": "\n\n".join(str(note) for note in notes if note),
            "parameters": parameters,
            "strict": bool(tool.get("strict")),
        }


class InputReader:
    """Takes a custom tool's text out of its function's arguments, as they come."""

    def __init__(self) -> None:
        self._unread = ""
        self._has_begun = False

    def read(self, piece: str) -> str:
        if len(self._unread) > _LONGEST_OPENING:  # The text has ended, or is not where it belongs.
            return ""
        self._unread += piece
        if not self._has_begun:
            if not (opening := _INPUT_OPENING.match(self._unread)):
                return ""
            self._unread, self._has_begun = self._unread[opening.end() :], True
        found = _WHOLE_CHARACTERS.match(self._unread)
        escaped = found[0] if found else ""
        self._unread = self._unread[len(escaped) :]
        text: str = json.loads(f'"{escaped}"', strict=False)
        return text


def flat_name(named: Json) -> str:
    """The function's name for a tool, a call or a choice that may have a `namespace`."""
    name: str = named["name"]
    return f"{named['namespace']}__{name}" if named.get("namespace") else name


def is_callers_search(item: Json) -> bool:
    """Whether this holds the result of a search for tools that the caller ran itself."""
    is_result = item.get("type") == "tool_search_output" and item.get("execution") != "server"
    return is_result and bool(item.get("call_id"))


def as_function_item(item: Json) -> Json:
    """An item of the transcript, as it would be had every tool been a plain function."""
    if not isinstance(item.get("call_id"), str):
        return item
    plain = item | {"call_id": original_id(item["call_id"])}
    if item.get("type") == "tool_search_call" and item.get("execution") != "server":
        arguments = to_json(item["arguments"]).decode()
        return plain | {"type": "function_call", "name": _SEARCH, "arguments": arguments}
    if item.get("type") == "tool_search_output":
        found = ", ".join(CallerTools(item["tools"]).functions)
        output = f"You can now call: {found}" if found else "No tools were found."
        return plain | {"type": "function_call_output", "output": output}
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
