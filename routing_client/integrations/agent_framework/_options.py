"""The framework's chat options, as arguments of `dispatch`."""

from collections.abc import Mapping
from typing import Any

import agent_framework as af

from routing_client.transcripts.settings import (
    read_options,
    read_output_type,
    refuse_service_history,
)
from routing_history.errors import InvalidInputError


def read_call(options: Mapping[str, Any]) -> dict[str, Any]:
    settings = dict(options)
    refuse_service_history(settings, "store", "background", "continuation_token")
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
    return {
        "tools": tools,
        "instructions": _read_instructions(settings.pop("instructions", None)),
        "output_type": read_output_type(settings.pop("response_format", None)),
        "options": read_options(settings, harmless=("model", "conversation_id")),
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
