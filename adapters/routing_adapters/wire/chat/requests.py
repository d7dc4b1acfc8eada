"""Writing a Chat Completions request. Responses shares its rules for options and schemas."""

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

from routing_adapters.errors import UnsupportedInputError
from routing_adapters.options import ChatOptions, ReasoningEffort
from routing_adapters.profile import Profile
from routing_adapters.protocol import Change, ChatRequest, ToolDeclaration
from routing_adapters.wire import Json
from routing_adapters.wire.chat.messages import to_openai, write_call
from routing_adapters.wire.chat.profile import OpenAIProfile
from routing_adapters.wire.chat.replies import ChatReply
from routing_adapters.wire.gemini.profile import SKIP_SIGNATURE
from routing_adapters.wire.media import media_url
from routing_adapters.wire.options import (
    fit_effort,
    fit_max_tokens,
    option_change,
    schema_in_instructions,
)
from routing_adapters.wire.payload import Payload, encode_items, with_extras
from routing_adapters.wire.schemas import (
    StrictRules,
    count_optional,
    plain_schema,
    strict_schema,
    tool_parameters,
)
from routing_history.messages import Message, ToolResultPart

TOOL_MODES = ("auto", "none", "required")

_MAX_TEMPERATURE = 2.0
_MAX_CACHE_KEY = 64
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


def write_request(
    request: ChatRequest, model: str, profile: OpenAIProfile, stream: bool
) -> Payload:
    """The whole body, fitted to the model."""
    changes: list[Change] = []
    system, fields = chat_fields(request, profile, changes)
    if stream:
        fields["stream"] = True
        if profile.supports_stream_options:
            fields["stream_options"] = {"include_usage": True}
    encoder = _turn_encoder(profile)
    history = [encode_items(write_system(system, profile))]
    history += [turn.encoded(encoder) for turn in request.turns]
    fields = with_extras({"model": model, **fields}, request.options.extra_body)
    return Payload(fields, "messages", history, changes, ChatReply)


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
        "prompt_cache_key": options.prompt_cache_key,
        "response_format": output_format,
    }
    if profile.requires_thinking_switch and options.reasoning_effort:
        off = options.reasoning_effort == "none"
        fields["thinking"] = {"type": "disabled" if off else "enabled"}
        has_levels = len(set(profile.reasoning_efforts) - {"none"}) > 1
        fields["reasoning_effort"] = options.reasoning_effort if has_levels and not off else None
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
    if options.max_tokens:
        fitted["max_tokens"] = fit_max_tokens(options, effort, profile, changes)
    if _reasons(effort, profile) and not profile.supports_sampling_while_reasoning:
        leave_out("temperature", "this model refuses it while it reasons")
        leave_out("top_p", "this model refuses it while it reasons")
    elif (options.temperature or 0) > _MAX_TEMPERATURE:
        fitted["temperature"] = _MAX_TEMPERATURE
        changes.append(
            option_change(f"lowered temperature to {_MAX_TEMPERATURE}, the most allowed")
        )
    if (key := options.prompt_cache_key) and not profile.supports_cache_key:
        fitted["prompt_cache_key"] = None
    elif key and len(key) > _MAX_CACHE_KEY:
        fitted["prompt_cache_key"] = hashlib.sha256(key.encode(errors="replace")).hexdigest()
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
    asked = request.options.reasoning_effort
    effort = fit_effort(asked, profile.reasoning_efforts, changes) if asked else None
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
    parameters = tool_parameters(tool, changes, inline=not profile.supports_schema_references)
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
    schema = plain_schema(output.schema)
    is_object = schema.get("type") == "object"
    if profile.structured_output == "json" or not is_object:
        system = schema_in_instructions(request, changes).system
        return system, {"type": "json_object"} if is_object else None
    strict = strict_schema(schema, _STRICT)
    if strict is None:
        changes.append(option_change("sent the output schema without strict, which it cannot meet"))
    name = re.sub(r"[^a-zA-Z0-9_-]", "_", output.name)[:64] or "answer"
    fields = {"name": name, "schema": strict or schema, "strict": strict is not None}
    return request.system, {"type": "json_schema", **fields}


@lru_cache(maxsize=256)
def _turn_encoder(profile: OpenAIProfile) -> Callable[[Sequence[Message]], bytes]:
    """The same function for the same profile, so that a turn is encoded once."""
    return lambda messages: encode_items(write_chat_messages(messages, profile))


def write_system(system: str | None, profile: Profile) -> list[Json]:
    role = "system" if profile.supports_system_role else "user"
    return [{"role": role, "content": system}] if system and system.strip() else []


def write_chat_messages(messages: Sequence[Message], profile: OpenAIProfile) -> Iterator[Json]:
    """Handed-off messages as dicts, with the reasoning and signatures that `ChatReply` kept."""
    for message in messages:
        if message.role == "assistant":
            yield _write_assistant(message, profile)
        elif message.role == "tool":
            for result in message.tool_results:
                yield {
                    "role": "tool",
                    "tool_call_id": result.call_id,
                    "content": result_text(result),
                }
        else:
            yield _write_input(message, profile)


def _write_input(message: Message, profile: OpenAIProfile) -> Json:
    texts = [part.text for part in message.parts if part.type == "text"]
    if len(texts) == len(message.parts):  # Every server reads a string, and not all read a list.
        named = {"name": message.name} if message.name else {}
        return {"role": message.role, "content": "\n\n".join(texts), **named}
    [written] = to_openai(message)
    if profile.pdf_part == "document_url":
        for index, part in enumerate(message.parts):
            if part.type == "media" and part.media_type == "application/pdf":
                document = {"type": "document_url", "document_url": media_url(part)}
                written["content"][index] = document
    return written


def _write_assistant(message: Message, profile: OpenAIProfile) -> Json:
    text, calls = message.text, message.tool_calls
    written: Json = {"role": "assistant", "content": text or (None if calls else "")}
    if message.name:
        written["name"] = message.name
    if calls:
        written["tool_calls"] = [write_call(call) | (call.opaque or {}) for call in calls]
        if profile.requires_reasoning_on_calls:
            written["reasoning_content"] = ""
        if profile.requires_signatures:
            placeholder = {"google": {"thought_signature": SKIP_SIGNATURE}}
            written["tool_calls"][0].setdefault("extra_content", placeholder)
    thoughts = []
    for part in message.parts:
        if part.type != "reasoning":
            continue
        signed: Json = dict(part.opaque or {})
        field = signed.pop("field", "reasoning_content")
        for name, blocks in signed.items():
            if isinstance(blocks, list):
                written[name] = [*written.get(name, ()), *blocks]
        if tag := signed.get("tag"):
            written["content"] = f"<{tag}>{part.text}</{tag}>\n\n{text}".rstrip()
        elif field == "content":
            thoughts.append({"type": "thinking", "thinking": [{"type": "text", "text": part.text}]})
        elif field:
            written[field] = written.get(field, "") + part.text
    if thoughts:
        written["content"] = [*thoughts, {"type": "text", "text": text}] if text else thoughts
    return written


def result_text(result: ToolResultPart) -> str:
    """OpenAI's APIs have no error flag, so the text itself has to say it."""
    text = result.text
    return f"Error: {text}" if result.is_error and not text.startswith("Error") else text
