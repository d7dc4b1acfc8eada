"""The framework's chat options, as arguments of `dispatch`."""

import re
from collections.abc import Mapping
from typing import Any

import agent_framework as af
from pydantic import BaseModel

from routing_adapters.protocol import OutputSchema
from routing_client.integrations._shared import (
    AUTO,
    read_options,
    read_response_format,
    refuse_service_history,
)
from routing_history.errors import InvalidInputError

_HARMLESS = ("store", "metadata", "user", "conversation_id")


def read_call(options: Mapping[str, Any]) -> dict[str, Any]:
    settings = dict(options)
    refuse_service_history(settings, "store", "background", "continuation_token")
    model = settings.pop("model", None)
    mode = af.validate_tool_mode(settings.pop("tool_choice", None)) or af.ToolMode()
    tools = [
        tool.to_json_schema_spec() if isinstance(tool, af.FunctionTool) else tool
        for tool in af.normalize_tools(settings.pop("tools", None))
        if _is_allowed(tool, mode)
    ]
    parallel = settings.pop("allow_multiple_tool_calls", None)
    if tools:
        settings["tool_choice"] = mode.get("required_function_name") or mode.get("mode")
        settings.setdefault("parallel_tool_calls", parallel)
    if isinstance(settings.get("reasoning"), Mapping):  # As the OpenAI Responses client takes it.
        settings.setdefault("reasoning_effort", settings.pop("reasoning").get("effort"))
    return {
        "route": None if model == AUTO else model,
        "tools": tools,
        "instructions": _read_instructions(settings.pop("instructions", None)),
        "output_type": _read_output_type(settings.pop("response_format", None)),
        "options": read_options(settings, harmless=_HARMLESS),
    }


def _is_allowed(tool: object, mode: af.ToolMode) -> bool:
    match tool:
        case af.FunctionTool(name=name) | {"function": {"name": name}} | {"name": name}:
            return name in mode.get("allowed_tools", [name])
    return True


def _read_instructions(instructions: object) -> str | None:
    match instructions:
        case None | str():
            return instructions
        case {"text": str(text)}:
            return text
        case [*blocks]:
            return "\n".join(filter(None, map(_read_instructions, blocks)))
    raise InvalidInputError(f"`instructions` must be text, not a {type(instructions).__name__}.")


def _read_output_type(response_format: object) -> OutputSchema | None:
    """Only the schema, because the framework parses the answer itself."""
    if isinstance(response_format, type) and issubclass(response_format, BaseModel):
        response_format = response_format.model_json_schema()
    match response_format:
        case {"type": "text" | "json_object" | "json_schema"}:
            pass
        case Mapping():
            name = re.sub(r"[^a-zA-Z0-9_-]", "_", response_format.get("title") or "answer")
            return OutputSchema(name[:64], response_format)
    return read_response_format(response_format)
