"""Writing a Responses request."""

from routing_adapters.protocol import Change, ChatRequest
from routing_adapters.wire import Json
from routing_adapters.wire.chat.profile import OpenAIProfile
from routing_adapters.wire.chat.requests import TOOL_MODES, fit_options, fit_output, write_function
from routing_adapters.wire.payload import Payload, encode_history, encode_items, with_extras
from routing_adapters.wire.responses.items import encode_turn
from routing_adapters.wire.responses.replies import ResponsesReply


def write_request(
    request: ChatRequest, model: str, profile: OpenAIProfile, stream: bool
) -> Payload:
    """The whole body, fitted to the model. It always asks the provider to store nothing."""
    changes: list[Change] = []
    options = fit_options(request, profile, changes)
    system, output_format = fit_output(request, profile, changes)
    tools = [
        # A tool that leaves `strict` out is made strict by this API.
        {"type": "function", "strict": False, **write_function(tool, profile, changes)}
        for tool in request.tools
    ]
    fields: Json = {
        "model": model,
        "instructions": None if profile.instructions_in_input else system,
        "tools": tools or None,
        "tool_choice": options.tool_choice,
        "parallel_tool_calls": options.parallel_tool_calls,
        "max_output_tokens": options.max_tokens,
        "temperature": options.temperature,
        "top_p": options.top_p,
        "prompt_cache_key": options.prompt_cache_key,
        "reasoning": {"effort": options.reasoning_effort} if options.reasoning_effort else None,
        "text": {"format": output_format} if output_format else None,
        "include": ["reasoning.encrypted_content"] if profile.encrypts_reasoning else None,
        "stream": stream or None,
    }
    if options.tool_choice not in (None, *TOOL_MODES):
        fields["tool_choice"] = {"type": "function", "name": options.tool_choice}
    history = encode_history(request.turns, encode_turn, changes)
    if system and profile.instructions_in_input:
        history.insert(0, encode_items([{"role": "developer", "content": system}]))
    if output_format == {"type": "json_object"}:  # It looks for the word JSON in `input` only.
        history.insert(0, encode_items([{"role": "system", "content": "Answer in JSON."}]))
    fields = with_extras(fields, options.extra_body) | {"store": False}
    return Payload(fields, "input", history, changes, ResponsesReply)
