"""Writing a generateContent request, with its options fitted to the model."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from pydantic.alias_generators import to_camel

from routing_adapters.options import ChatOptions
from routing_adapters.protocol import Change, ChatRequest, ToolDeclaration
from routing_adapters.wire import Json
from routing_adapters.wire.gemini.contents import turn_encoder
from routing_adapters.wire.gemini.profile import GeminiProfile
from routing_adapters.wire.gemini.replies import GeminiReply
from routing_adapters.wire.options import (
    fit_effort,
    fit_max_tokens,
    option_change,
    schema_in_instructions,
)
from routing_adapters.wire.payload import Payload, with_extras
from routing_adapters.wire.schemas import plain_schema, subschemas, tool_parameters

_BUDGETS = {"none": 0, "minimal": 512, "low": 2_048, "medium": 8_192, "high": 24_576}
_MODES = {"auto": "AUTO", "none": "NONE", "required": "ANY"}
_MAX_TEMPERATURE = 2.0


def write_request(
    request: ChatRequest, model: str, profile: GeminiProfile, stream: bool
) -> Payload:
    """The whole body, fitted to the model. The URL names the model, and whether to stream."""
    changes: list[Change] = []
    extra_body = _in_camel_case(request.options.extra_body or {})
    config = _generation_config(request.options, profile, changes)
    if not profile.supports_output_schema:
        request = schema_in_instructions(request, changes)
    if request.output_schema:
        config["responseMimeType"] = "application/json"
        config["responseJsonSchema"] = _fit_schema(
            plain_schema(request.output_schema.schema, inline=True)
        )
    fields: Json = {"generationConfig": config or None}
    if request.system and request.system.strip():
        fields["systemInstruction"] = {"parts": [{"text": request.system}]}
    if request.tools:
        declarations = [_declare(tool, changes) for tool in request.tools]
        fields["tools"] = [{"functionDeclarations": declarations}]
    tool_config = _function_calling(request, changes)
    if extra_body.get("tools") and profile.reports_server_tools:
        tool_config["includeServerSideToolInvocations"] = True
    fields["toolConfig"] = tool_config or None
    encoder = turn_encoder(profile)
    history = [turn.encoded(encoder) for turn in request.turns]
    # Before Gemini 3, a prompt is billed for one search however many it runs.
    reader = partial(GeminiReply, bills_each_query=profile.thinking == "level")
    return Payload(with_extras(fields, extra_body), "contents", history, changes, reader)


def _in_camel_case(extra_body: Mapping[str, Any]) -> Json:
    """The API reads both spellings of a field, and refuses a request that has the two."""
    fields = {to_camel(name): value for name, value in extra_body.items()}
    for name in ("generationConfig", "toolConfig"):
        if isinstance(fields.get(name), Mapping):
            fields[name] = {to_camel(key): value for key, value in fields[name].items()}
    return fields


def _generation_config(options: ChatOptions, profile: GeminiProfile, changes: list[Change]) -> Json:
    config: Json = {}
    effort = fit_effort(options.reasoning_effort, profile.reasoning_efforts, changes)
    if effort and (profile.thinking == "budget" or effort == "none"):
        config["thinkingConfig"] = {"thinkingBudget": _BUDGETS.get(effort, _BUDGETS["high"])}
    elif effort:
        config["thinkingConfig"] = {"thinkingLevel": effort.upper()}
    if effort and options.reasoning_effort != "none":
        config["thinkingConfig"]["includeThoughts"] = True
    if limit := fit_max_tokens(options, effort, profile, changes):
        config["maxOutputTokens"] = limit
    for name, value in (("temperature", options.temperature), ("top_p", options.top_p)):
        if value is not None and profile.supports_sampling:
            config[to_camel(name)] = min(value, _MAX_TEMPERATURE)
        elif value is not None:
            changes.append(option_change(f"left out {name}: this model ignores it"))
    if profile.supports_sampling and (options.temperature or 0) > _MAX_TEMPERATURE:
        changes.append(
            option_change(f"lowered temperature to {_MAX_TEMPERATURE}, the most allowed")
        )
    if options.stop:
        config["stopSequences"] = list(options.stop[: (most := profile.max_stop_sequences)])
        if len(options.stop) > most:
            changes.append(option_change(f"kept only the first {most} stop sequences"))
    return config


def _function_calling(request: ChatRequest, changes: list[Change]) -> Json:
    choice = request.options.tool_choice
    if not request.tools:  # The API refuses this setting where no function is declared.
        if choice not in (None, "auto", "none"):
            changes.append(option_change("left out tool_choice: the request has no tools"))
        return {}
    if request.options.parallel_tool_calls is False:
        changes.append(option_change("left out parallel_tool_calls: this model does not take it"))
    config: Json
    if choice in (None, "auto") and any(tool.strict for tool in request.tools):
        config = {"mode": "VALIDATED"}  # "AUTO", with every call held to its schema
    elif choice is None:
        return {}
    elif choice in _MODES:
        config = {"mode": _MODES[choice]}
    else:
        config = {"mode": "ANY", "allowedFunctionNames": [choice]}
    return {"functionCallingConfig": config}


def _declare(tool: ToolDeclaration, changes: list[Change]) -> Json:
    # `parameters` refuses most of JSON Schema: https://github.com/openswarm-ai/openswarm/issues/24
    schema = _fit_schema(tool_parameters(tool, changes, inline=True))
    return {"name": tool.name, "description": tool.description, "parametersJsonSchema": schema}


def _fit_schema(schema: Json) -> Json:
    """Gemini does not know `const`, and holds a model to an `enum` of one value."""
    schema.pop("$schema", None)
    for node in subschemas(schema):
        if isinstance(node.get("const"), str):
            node |= {"type": "string", "enum": [node.pop("const")]}
    return schema
