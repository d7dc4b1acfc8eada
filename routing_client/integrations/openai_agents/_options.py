"""The SDK's model settings, tools and output type, as arguments of `dispatch`."""

from collections.abc import Iterable
from dataclasses import fields
from typing import Any

from agents import AgentOutputSchemaBase, FunctionTool, Handoff, ModelSettings, Tool

from routing_adapters.options import ChatOptions
from routing_adapters.protocol import OutputSchema, ToolDeclaration
from routing_client.transcripts.settings import read_options, refuse_service_history
from routing_history.errors import InvalidInputError

# The runner applies `retry` and `timeout` itself.
_HARMLESS = ("include_usage", "preserve_raw_usage", "retry", "timeout")


def read_settings(model_settings: ModelSettings) -> ChatOptions:
    settings = {field.name: getattr(model_settings, field.name) for field in fields(model_settings)}
    settings |= settings.pop("extra_args") or {}
    refuse_service_history(settings, "store", "background", "context_management")
    return read_options(settings, harmless=_HARMLESS)


def read_tools(
    tools: Iterable[Tool], handoffs: Iterable[Handoff[Any, Any]]
) -> list[ToolDeclaration]:
    return [*map(_read_tool, tools), *map(_read_handoff, handoffs)]


def read_output_schema(output: AgentOutputSchemaBase | None) -> OutputSchema | None:
    if output is None or output.is_plain_text():
        return None
    return OutputSchema("final_output", output.json_schema())


def _read_tool(tool: Tool) -> ToolDeclaration:
    if not isinstance(tool, FunctionTool) or tool.qualified_name != tool.name:
        raise InvalidInputError(
            f"The tool {tool.name!r} works only on OpenAI's Responses API, so a session could not "
            "move with it. Use a function tool without a namespace. A provider's own tools go in "
            "the route's `extra_body`."
        )
    return ToolDeclaration(
        tool.name, tool.description, tool.params_json_schema, tool.strict_json_schema
    )


def _read_handoff(handoff: Handoff[Any, Any]) -> ToolDeclaration:
    schema = handoff.input_json_schema or {"type": "object", "properties": {}}
    return ToolDeclaration(
        handoff.tool_name, handoff.tool_description, schema, handoff.strict_json_schema
    )
