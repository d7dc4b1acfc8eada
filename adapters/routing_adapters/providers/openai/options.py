"""Fitting a request's options, tools and output schema to a model on one of OpenAI's APIs."""

import json
import re

from routing_adapters.errors import UnsupportedInputError
from routing_adapters.options import ChatOptions, ReasoningEffort
from routing_adapters.protocol import Change, ChatRequest, OutputSchema, ToolDeclaration
from routing_adapters.providers.openai.profiles import OpenAIProfile
from routing_adapters.providers.option_rules import fit_effort, fit_max_tokens, option_change
from routing_adapters.wire.chat.messages import Json
from routing_adapters.wire.schemas import (
    StrictRules,
    copy_schema,
    count_optional,
    strict_schema,
    tool_parameters,
)

TOOL_MODES = ("auto", "none", "required")

_MAX_TEMPERATURE = 2.0
_STRICT = StrictRules(
    keywords=frozenset(
        {"pattern", "minItems", "maxItems", "multipleOf"}
        | {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}
    ),
    requires_every_key=True,
    supports_recursion=True,
    max_depth=10,
    max_enum_values=1_000,
)


def chat_fields(
    request: ChatRequest, profile: OpenAIProfile, changes: list[Change]
) -> tuple[str | None, Json]:
    """The system text, and a Chat Completions body without its model, messages and extras."""
    options = fit_options(request, profile, changes)
    system, output_format = fit_output(request, profile, changes)
    fields: Json = {
        profile.max_tokens_field: options.max_tokens,
        "temperature": options.temperature,
        "top_p": options.top_p,
        "stop": list(options.stop) if options.stop else None,
        "reasoning_effort": options.reasoning_effort,
        "tool_choice": options.tool_choice,
        "parallel_tool_calls": options.parallel_tool_calls,
        "response_format": output_format,
    }
    if profile.requires_thinking_switch and options.reasoning_effort:
        off = options.reasoning_effort == "none"
        fields["thinking"] = {"type": "disabled" if off else "enabled"}
        fields["reasoning_effort"] = None if off else options.reasoning_effort
    if request.tools:
        functions = [write_function(tool, profile, changes) for tool in request.tools]
        fields["tools"] = [{"type": "function", "function": function} for function in functions]
    if options.tool_choice not in (None, *TOOL_MODES):
        fields["tool_choice"] = {"type": "function", "function": {"name": options.tool_choice}}
    if output_format and output_format["type"] == "json_schema":
        fields["response_format"] = {
            "type": output_format.pop("type"),
            "json_schema": output_format,
        }
    return system, {name: value for name, value in fields.items() if value is not None}


def fit_options(request: ChatRequest, profile: OpenAIProfile, changes: list[Change]) -> ChatOptions:
    """The request's options as this model accepts them."""
    options = request.options
    fitted: Json = {}

    def leave_out(name: str, reason: str) -> None:
        if getattr(options, name) is not None:
            fitted[name] = None
            changes.append(option_change(f"left out {name}: {reason}"))

    effort = fitted["reasoning_effort"] = _choose_effort(request, profile, changes)
    fitted["max_tokens"] = fit_max_tokens(options, effort, profile, changes)
    if _reasons(effort, profile) and not profile.supports_sampling_while_reasoning:
        leave_out("temperature", "this model refuses it while it reasons")
        leave_out("top_p", "this model refuses it while it reasons")
    elif (options.temperature or 0) > _MAX_TEMPERATURE:
        fitted["temperature"] = _MAX_TEMPERATURE
        changes.append(
            option_change(f"lowered temperature to {_MAX_TEMPERATURE}, the most allowed")
        )
    if options.stop and not profile.max_stop_sequences:
        leave_out("stop", "this model does not take it on this API")
    elif options.stop and len(options.stop) > (most := profile.max_stop_sequences):
        fitted["stop"] = options.stop[:most]
        changes.append(option_change(f"kept only the first {most} stop sequences"))
    if not (request.tools or (options.extra_body or {}).get("tools")):
        fitted["tool_choice"] = fitted["parallel_tool_calls"] = None
        if _forces_tool(options):
            leave_out("tool_choice", "the request has no tools")
    else:
        if not profile.supports_parallel_option:
            leave_out("parallel_tool_calls", "this model does not take it")
        if _cannot_force(options, effort, profile):
            leave_out("tool_choice", "this model cannot be made to call a tool while it reasons")
    return options.model_copy(update=fitted)


def _choose_effort(
    request: ChatRequest, profile: OpenAIProfile, changes: list[Change]
) -> ReasoningEffort | None:
    effort = fit_effort(request.options.reasoning_effort, profile.reasoning_efforts, changes)
    if not request.tools or not _reasons(effort, profile):
        return effort
    can_stop = "none" in profile.reasoning_efforts
    why = "Chat Completions refuses it beside tools on this model, and Responses does not"
    if profile.reasoning_with_tools == "default" and effort:
        changes.append(option_change(f"left out reasoning_effort: {why}"))
        return None
    if profile.reasoning_with_tools == "none":
        if not can_stop:
            raise UnsupportedInputError(
                "This model cannot use tools on Chat Completions, because it always reasons. "
                "Reach it through Responses: `openai:MODEL`, or `OpenAIResponsesAdapter`."
            )
        changes.append(option_change(f"turned reasoning off: {why}"))
        return "none"
    if can_stop and _cannot_force(request.options, effort, profile):
        changes.append(option_change("turned reasoning off, which a forced tool_choice needs"))
        return "none"
    return effort


def _reasons(effort: ReasoningEffort | None, profile: OpenAIProfile) -> bool:
    return effort != "none" if effort else profile.reasons_by_default


def _forces_tool(options: ChatOptions) -> bool:
    return options.tool_choice not in (None, "auto", "none")


def _cannot_force(
    options: ChatOptions, effort: ReasoningEffort | None, profile: OpenAIProfile
) -> bool:
    refuses = _reasons(effort, profile) and not profile.supports_forced_tools_while_reasoning
    return refuses and _forces_tool(options)


def write_function(tool: ToolDeclaration, profile: OpenAIProfile, changes: list[Change]) -> Json:
    """A function's declaration, which is strict only if it asks to be and can be."""
    parameters = tool_parameters(tool, changes)
    function = {"name": tool.name, "description": tool.description, "parameters": parameters}
    if not tool.strict:
        return function
    # Making an optional parameter required would change what the tool is called with.
    possible = profile.supports_strict_tools and not count_optional(parameters)
    if possible and (strict := strict_schema(parameters, _STRICT)):
        return function | {"parameters": strict, "strict": True}
    detail = f"sent tool {tool.name!r} without strict: this model cannot enforce its schema"
    changes.append(Change("tool_schema", detail))
    return function


def fit_output(
    request: ChatRequest, profile: OpenAIProfile, changes: list[Change]
) -> tuple[str | None, Json | None]:
    """The system text and the output format, in the flat form that Responses uses."""
    if (output := request.output_schema) is None:
        return request.system, None
    if profile.structured_output == "none":
        raise UnsupportedInputError(
            "This model cannot give structured output. Use another route, or no `output_type`."
        )
    schema = copy_schema(output.schema)
    is_object = schema.get("type") == "object"
    if profile.structured_output == "json" or not is_object:
        changes.append(option_change("put the output schema in the instructions, unenforced"))
        system = "\n\n".join(filter(None, (request.system, ask_for_json(output))))
        return system, {"type": "json_object"} if is_object else None
    strict = strict_schema(schema, _STRICT)
    if strict is None:
        changes.append(option_change("sent the output schema without strict, which it cannot meet"))
    name = re.sub(r"[^a-zA-Z0-9_-]", "_", output.name)[:64] or "answer"
    fields = {"name": name, "schema": strict or schema, "strict": strict is not None}
    return request.system, {"type": "json_schema", **fields}


def ask_for_json(output: OutputSchema) -> str:
    schema = json.dumps(copy_schema(output.schema), ensure_ascii=False)
    return f"Answer with JSON that follows this JSON schema, and nothing else:\n{schema}"
