"""A request's options, tools and output schema as the arguments of a LiteLLM call."""

from collections.abc import Collection
from dataclasses import replace

from routing_adapters.protocol import Change, ChatRequest
from routing_adapters.providers.litellm.messages import MessageWriter
from routing_adapters.providers.litellm.models import Model
from routing_adapters.providers.litellm.profiles import LiteLLMProfile
from routing_adapters.wire import Json
from routing_adapters.wire.anthropic.profile import AnthropicProfile
from routing_adapters.wire.anthropic.requests import cache_mark, option_fields
from routing_adapters.wire.anthropic.tools import declare
from routing_adapters.wire.chat.requests import chat_fields
from routing_adapters.wire.options import option_change, schema_in_instructions
from routing_adapters.wire.payload import with_extras

# LiteLLM flattens these providers' messages to text, and loses documents, audio and some images.
_SENT_UNTRANSLATED = ("mistral", "deepseek")
_CLAUDE_CHOICES = {"auto": "auto", "none": "none", "any": "required"}
_CLAUDE_ARGUMENTS = ("max_tokens", "temperature", "top_p", "thinking", "output_config")


def call_arguments(
    request: ChatRequest, writer: MessageWriter, supported: Collection[str], changes: list[Change]
) -> Json:
    """What to ask. `supported` are the OpenAI parameters that LiteLLM passes on to this model."""
    model, profile = writer.model, writer.profile
    extra_body = dict(request.options.extra_body or {})
    # A provider's own tools, such as search, must join ours and not replace them.
    server_tools = {"tools": extra_body.pop("tools", [])}
    if model.provider == "bedrock":
        request = _fit_to_bedrock(request, changes)
    if "response_format" not in supported:
        request = schema_in_instructions(request, changes)
    if isinstance(profile, AnthropicProfile):
        system, arguments = _claude_arguments(request, profile, changes)
        extra_body = {k: v for k, v in extra_body.items() if k not in _CLAUDE_ARGUMENTS}
    else:
        assert isinstance(profile, LiteLLMProfile)
        system, arguments = _chat_arguments(request, model, profile, changes)
    with_extras({}, extra_body)  # It refuses the fields that would replace the history.
    arguments = with_extras(arguments, server_tools)
    for name in [name for name in arguments if name not in (*supported, "output_config")]:
        del arguments[name]
        changes.append(option_change(f"left out {name}: LiteLLM does not send it to this model"))
    if model.api == "gemini" and request.tools and "tools" in arguments:
        declarations = [_declaration(tool) for tool in arguments["tools"][: len(request.tools)]]
        extra_body["tools"] = [{"functionDeclarations": declarations}, *server_tools["tools"]]
    arguments["messages"] = writer.history(system, request.turns)
    if model.provider in _SENT_UNTRANSLATED:
        extra_body["messages"] = arguments["messages"]
        arguments["messages"] = [_text_only(message) for message in arguments["messages"]]
    if isinstance(profile, AnthropicProfile):
        _mark_for_caching(arguments["messages"], cache_mark(request, profile))
    return arguments | ({"extra_body": extra_body} if extra_body else {})


def _chat_arguments(
    request: ChatRequest, model: Model, profile: LiteLLMProfile, changes: list[Change]
) -> tuple[str | None, Json]:
    beside_tools = request.tools and not profile.supports_output_schema_with_tools
    if beside_tools or (model.api == "converse" and profile.structured_output == "json"):
        request = schema_in_instructions(request, changes)
    system, fields = chat_fields(request, profile, changes)
    if model.api == "responses":  # It makes a tool strict unless told otherwise.
        for tool in fields.get("tools", ()):
            tool["function"].setdefault("strict", False)
    for name in ("temperature", "top_p"):
        if not profile.supports_sampling and fields.pop(name, None) is not None:
            changes.append(option_change(f"left out {name}: this model ignores it"))
    if fields.get("temperature", 0) > (most := profile.max_temperature):
        fields["temperature"] = most
        changes.append(option_change(f"lowered temperature to {most}, the most allowed"))
    return system, fields


def _claude_arguments(
    request: ChatRequest, profile: AnthropicProfile, changes: list[Change]
) -> tuple[str | None, Json]:
    """Fit the request by Anthropic's rules, then put it back into OpenAI's terms for LiteLLM."""
    if declare(request, profile, []).answer_tool:
        request = schema_in_instructions(request, changes)
    declared = declare(request, profile, changes)
    fields = option_fields(request, profile, declared, {}, changes)
    arguments = {name: fields.get(name) for name in _CLAUDE_ARGUMENTS}
    arguments["stop"] = fields.get("stop_sequences")
    arguments["tools"] = [_as_function(tool) for tool in declared.tools]
    if choice := fields.get("tool_choice"):
        named = {"type": "function", "function": {"name": choice.get("name")}}
        arguments["tool_choice"] = _CLAUDE_CHOICES.get(choice["type"], named)
        arguments["parallel_tool_calls"] = False if "disable_parallel_tool_use" in choice else None
    return request.system, {name: v for name, v in arguments.items() if v not in (None, [])}


def _as_function(tool: Json) -> Json:
    function = {"parameters" if key == "input_schema" else key: v for key, v in tool.items()}
    return {"type": "function", "function": function}


def _declaration(tool: Json) -> Json:
    """Gemini's form with the whole schema, from which LiteLLM would drop keywords."""
    function: Json = tool["function"]
    schema = {key: value for key, value in function.pop("parameters").items() if key != "$schema"}
    return function | {"parametersJsonSchema": schema}


def _fit_to_bedrock(request: ChatRequest, changes: list[Change]) -> ChatRequest:
    if request.tools and request.options.tool_choice == "none":
        changes.append(option_change("left out the tools: Bedrock has no tool_choice 'none'"))
        request = replace(request, tools=())
    if not request.tools and any(message.role == "tool" for message in request.messages):
        detail = "gave earlier tool calls and results as text, as Bedrock needs without tools"
        changes.append(Change("tool_result", detail))  # LiteLLM does the rewriting.
    return request


def _text_only(message: Json) -> Json:
    """What LiteLLM checks, counts and logs in place of a message that is sent untranslated."""
    content = message["content"] or ""
    if isinstance(content, list):
        content = "".join(part.get("text", "") for part in content)
    return message | {"content": content}


def _mark_for_caching(messages: list[Json], mark: Json) -> None:
    for message in [m for m in messages[:1] if m["role"] == "system"] + messages[-1:]:
        on_block = message["role"] == "user" and isinstance(message["content"], list)
        marked = message["content"][-1] if on_block else message
        marked |= mark
