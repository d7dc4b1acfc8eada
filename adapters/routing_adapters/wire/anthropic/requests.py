"""Writing a Messages request, with its options fitted to the model."""

from collections.abc import Sequence
from functools import partial

from routing_adapters.options import ChatOptions
from routing_adapters.protocol import Change, ChatRequest, RenderedTurn
from routing_adapters.wire import Json
from routing_adapters.wire.anthropic.blocks import FRAGILE_TOOLS, turn_encoder, write_messages
from routing_adapters.wire.anthropic.containers import live_container, with_container
from routing_adapters.wire.anthropic.profile import AnthropicProfile
from routing_adapters.wire.anthropic.replies import AnthropicReply
from routing_adapters.wire.anthropic.tools import Declared, declare
from routing_adapters.wire.options import fit_effort, fit_max_tokens, option_change
from routing_adapters.wire.payload import Payload, encode_history, encode_items, with_extras

_NO_SAMPLING = (
    "Anthropic's API refuses it; for a server that takes it, set `supports_sampling` in the profile"
)
# A mark finds an earlier request's cache only within about 20 blocks:
# https://platform.claude.com/docs/en/build-with-claude/prompt-caching
CACHE_LOOKBACK = 18
_LEAST_BUDGET = 1_024
_BUDGETS = {
    "minimal": _LEAST_BUDGET,
    "low": 2_048,
    "medium": 8_192,
    "high": 16_384,
    "xhigh": 24_576,
    "max": 32_768,
}


def write_request(
    request: ChatRequest, model: str, profile: AnthropicProfile, stream: bool
) -> Payload:
    """The whole body, fitted to the model."""
    changes: list[Change] = []
    declared = declare(request, profile, changes)
    mark = cache_mark(request, profile)
    fields: Json = {"model": model, "stream": stream or None}
    if request.system and request.system.strip():
        # A mark of its own lets sessions share the tools and instructions.
        fields["system"] = [{"type": "text", "text": request.system, **mark}]
    fields = option_fields(request, profile, declared, fields, changes)
    if (request.options.extra_body or {}).get("tools"):
        fields = with_container(fields, live_container(request.turns))
    history = _write_history(request.turns, _undeclared_tools(fields), mark, changes)
    reader = partial(AnthropicReply, answer_tool=declared.answer_tool)
    return Payload(fields, "messages", history, changes, reader)


def cache_mark(request: ChatRequest, profile: AnthropicProfile) -> Json:
    """The field that ends a cached prefix. Empty if caching is off, or the caller manages it."""
    if not profile.prompt_caching or "cache_control" in (request.options.extra_body or ()):
        return {}
    ttl = request.options.cache_ttl or profile.cache_ttl
    return {"cache_control": {"type": "ephemeral", **({} if ttl == "5m" else {"ttl": ttl})}}


def _undeclared_tools(fields: Json) -> tuple[str, ...]:
    types = [str(tool.get("type")) for tool in fields.get("tools", ())]
    return tuple(name for name in FRAGILE_TOOLS if not any(t.startswith(name) for t in types))


def _write_history(
    turns: Sequence[RenderedTurn], undeclared: tuple[str, ...], mark: Json, changes: list[Change]
) -> list[bytes]:
    history = encode_history(turns, turn_encoder(undeclared), changes)
    if not (mark and turns):
        return history
    tail = [write_messages(turns[-1].messages, undeclared)]
    if len(tail[0]) == 1 and len(turns) > 1:  # The last answer is in the turn before.
        earlier = turns[-2].messages
        if sum(len(m.parts) for m in (*earlier, *turns[-1].messages)) > CACHE_LOOKBACK:
            tail.insert(0, write_messages(earlier, undeclared))
    messages = [message for turn in tail for message in turn]
    if messages:
        messages[-1]["content"][-1] |= mark
    answer = max((i for i, m in enumerate(messages) if m["role"] == "assistant"), default=0)
    if answer and sum(len(m["content"]) for m in messages[answer:]) > CACHE_LOOKBACK:
        messages[answer - 1]["content"][-1] |= mark  # where the last request ended
    history[-len(tail) :] = map(encode_items, tail)
    return history


def option_fields(
    request: ChatRequest,
    profile: AnthropicProfile,
    declared: Declared,
    fields: Json,
    changes: list[Change],
) -> Json:
    """`fields` with the options, and with the user's `extra_body`, whose `thinking` also counts."""
    options = request.options
    fields = fields | _thinking_fields(options, profile, changes)
    if declared.output_format:
        fields["output_config"] = {
            **fields.get("output_config", {}),
            "format": declared.output_format,
        }
    fields["tools"] = declared.tools or None
    fields["tool_choice"] = _tool_choice(request, profile, declared, changes)
    fields["stop_sequences"] = [stop for stop in options.stop or () if stop.strip()] or None
    if len(fields["stop_sequences"] or ()) < len(options.stop or ()):
        changes.append(option_change("left out blank stop sequences, which this API refuses"))
    for name in ("temperature", "top_p"):
        if profile.supports_sampling:
            fields[name] = getattr(options, name)
        elif getattr(options, name) is not None:
            changes.append(option_change(f"left out {name}: {_NO_SAMPLING}"))
    fields = with_extras(fields, options.extra_body)
    thinking = fields.get("thinking")
    if isinstance(thinking, dict) and thinking.get("type") == "enabled":
        _fit_budget(fields, request, profile, changes)
    return fields


def _thinking_fields(
    options: ChatOptions, profile: AnthropicProfile, changes: list[Change]
) -> Json:
    effort = fit_effort(options.reasoning_effort, profile.reasoning_efforts, changes)
    limit = fit_max_tokens(options, effort, profile, changes) or profile.default_max_tokens
    fields: Json = {"max_tokens": limit}
    if effort is None:
        return fields
    if effort == "none":
        return fields | {"thinking": {"type": profile.thinking_off}}
    if profile.thinking == "manual":
        return fields | {"thinking": {"type": "enabled", "budget_tokens": _BUDGETS[effort]}}
    thinking = {"type": "adaptive", "display": "summarized"}
    return fields | {"thinking": thinking, "output_config": {"effort": effort}}


def _fit_budget(
    fields: Json, request: ChatRequest, profile: AnthropicProfile, changes: list[Change]
) -> None:
    """Manual thinking has conditions of its own. Where one cannot be met, it is left out."""
    budget = fields["thinking"].get("budget_tokens", _LEAST_BUDGET)
    limit = fields.get("max_tokens", profile.default_max_tokens)
    obstacle = None
    if fields.get("tool_choice", {}).get("type") in ("any", "tool"):
        obstacle = "it cannot be combined with a forced tool call"
    elif _continues_without_thinking(request.turns):
        # "Expected `thinking`, but found `tool_use`": https://github.com/anomalyco/opencode/issues/3077
        obstacle = "it cannot start in the middle of a tool loop"
    elif not (request.options.max_tokens or "max_tokens" in (request.options.extra_body or ())):
        limit = min(limit + budget, profile.max_output_tokens or limit + budget)
    elif limit <= _LEAST_BUDGET:
        obstacle = f"it needs max_tokens above {_LEAST_BUDGET}"
    if obstacle:
        del fields["thinking"]
        changes.append(option_change(f"turned thinking off for this call: {obstacle}"))
        return
    fields["max_tokens"] = limit
    if budget >= limit:
        budget = max(limit // 2, _LEAST_BUDGET)
        fields["thinking"] = fields["thinking"] | {"budget_tokens": budget}
        changes.append(option_change(f"lowered the thinking budget to {budget}, below max_tokens"))


def _continues_without_thinking(turns: Sequence[RenderedTurn]) -> bool:
    """Whether the open tool loop began with no thinking of this model's."""
    lacks_thinking, asked = False, False
    for message in (m for turn in reversed(turns) for m in reversed(turn.messages)):
        if message.role != "assistant":
            asked = message.role != "tool"  # Text that follows a result is part of the same loop.
        elif asked:
            break
        elif message.parts:
            first = message.parts[0]
            lacks_thinking = not (first.type == "reasoning" and first.opaque)
    return lacks_thinking


def _tool_choice(
    request: ChatRequest, profile: AnthropicProfile, declared: Declared, changes: list[Change]
) -> Json | None:
    options, answer = request.options, declared.answer_tool
    choice: Json
    match options.tool_choice:
        case None | "auto" | "none" if answer:
            only_answer = options.tool_choice == "none" or not request.tools
            choice = {"type": "tool", "name": answer.name} if only_answer else {"type": "any"}
        case None | "auto":
            choice = {"type": "auto"}
        case "none":
            choice = {"type": "none"}
        case "required":
            choice = {"type": "any"}
        case name:
            choice = {"type": "tool", "name": name}
    forced = choice["type"] in ("any", "tool")
    if not (declared.tools or (options.extra_body or {}).get("tools")):
        if forced:
            changes.append(option_change("left out tool_choice: the request has no tools"))
        return None
    if forced and not profile.supports_forced_tools:
        changes.append(option_change("sent tool_choice as 'auto': this model cannot be forced"))
        choice = {"type": "auto"}
    if options.parallel_tool_calls is False and choice["type"] != "none":
        return choice | {"disable_parallel_tool_use": True}
    return None if choice["type"] == "auto" and options.tool_choice is None else choice
