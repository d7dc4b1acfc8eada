"""Tool declarations and structured output, within Anthropic's limits on strict schemas."""

from typing import NamedTuple

from routing_adapters.errors import UnsupportedInputError
from routing_adapters.protocol import Change, ChatRequest, ToolDeclaration
from routing_adapters.wire import Json
from routing_adapters.wire.anthropic.profile import AnthropicProfile
from routing_adapters.wire.options import option_change
from routing_adapters.wire.schemas import (
    StrictRules,
    count_optional,
    count_unions,
    plain_schema,
    strict_schema,
    tool_parameters,
)

_RULES = StrictRules(keywords=frozenset({"default"}))
_MAX_STRICT_TOOLS, _MAX_OPTIONAL, _MAX_UNIONS = 20, 24, 16


class AnswerTool(NamedTuple):
    """A tool whose arguments are the structured answer, or hold it under `key`."""

    name: str
    key: str | None


class Declared(NamedTuple):
    tools: list[Json]
    output_format: Json | None = None
    answer_tool: AnswerTool | None = None


class _StrictBudget:
    """The limits hold for all the strict schemas of a request together."""

    def __init__(self, profile: AnthropicProfile) -> None:
        self._schemas = _MAX_STRICT_TOOLS if profile.supports_strict else 0
        self._optional, self._unions = _MAX_OPTIONAL, _MAX_UNIONS

    def take(self, schema: Json) -> Json | None:
        strict = strict_schema(schema, _RULES) if self._schemas else None
        if strict is None:
            return None
        optional, unions = count_optional(strict), count_unions(strict)
        if optional > self._optional or unions > self._unions:
            return None
        self._schemas -= 1
        self._optional -= optional
        self._unions -= unions
        return strict


def declare(request: ChatRequest, profile: AnthropicProfile, changes: list[Change]) -> Declared:
    budget = _StrictBudget(profile)
    schema = plain_schema(request.output_schema.schema) if request.output_schema else None
    strict_output = None if schema is None else budget.take(schema)
    tools = [_write_tool(tool, budget, changes) for tool in request.tools]
    if schema is None:
        return Declared(tools)
    if strict_output:
        return Declared(tools, {"type": "json_schema", "schema": strict_output})
    if not profile.supports_tools:
        raise UnsupportedInputError(
            "This model cannot give structured output. Use another route, or no `output_type`."
        )
    changes.append(option_change("asked for the structured output as a tool call, unenforced"))
    name, key = "final_answer", None
    while any(tool.name == name for tool in request.tools):
        name += "_"
    if schema.get("type") != "object":
        key, definitions = "answer", {"$defs": schema.pop("$defs")} if "$defs" in schema else {}
        schema = {"type": "object", "properties": {key: schema}, "required": [key], **definitions}
    description = "Give your final answer. Always answer by calling this tool, never in text."
    tools.append(_write_tool(ToolDeclaration(name, description, schema), budget, changes))
    return Declared(tools, answer_tool=AnswerTool(name, key))


def _write_tool(tool: ToolDeclaration, budget: _StrictBudget, changes: list[Change]) -> Json:
    schema = tool_parameters(tool, changes)
    written: Json = {"name": tool.name, "input_schema": schema}
    if tool.description:
        written["description"] = tool.description
    if tool.strict and (strict := budget.take(schema)):
        return written | {"input_schema": strict, "strict": True}
    if tool.strict:
        detail = f"sent tool {tool.name!r} without strict: this model cannot enforce its schema"
        changes.append(Change("tool_schema", detail))
    return written
