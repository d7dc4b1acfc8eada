"""OpenTelemetry spans, by the GenAI semantic conventions."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from opentelemetry import trace
from opentelemetry.trace import INVALID_SPAN, Span, SpanKind, StatusCode

from routing_adapters.protocol import ChatRequest, Completion
from routing_client.core.response import ChatResponse, Decision
from routing_history.messages import Message, Origin, Part, ToolCallPart
from routing_history.usage import Usage

CAPTURE_CONTENT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"

# The conventions' names, for LiteLLM's prefixes and for the hosts of compatible APIs.
_PROVIDER_NAMES = {
    "azure": "azure.ai.openai",
    "azure_ai": "azure.ai.inference",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "mistral": "mistral_ai",
    "vertex_ai": "gcp.vertex_ai",
    "watsonx": "ibm.watsonx.ai",
    "xai": "x_ai",
}
_PROVIDER_AT = {
    r"\.(openai|cognitiveservices)\.azure\.com$": "azure",
    r"\.ai\.azure\.com$": "azure_ai",
    r"bedrock.*\.(amazonaws\.com|api\.aws)$": "bedrock",
    r"^generativelanguage\.googleapis\.com$": "gemini",
    r"aiplatform.*\.googleapis\.com$": "vertex_ai",
    r"^api\.x\.ai$": "xai",
    **{
        rf"(^|\.){name}\.(ai|com)$": name
        for name in ("cohere", "deepseek", "groq", "mistral", "openrouter", "perplexity")
    },
}

_tracer = trace.get_tracer("routing_client")


def turn_span(session_id: str | None) -> AbstractContextManager[Span]:
    attributes = {"gen_ai.agent.name": "routing-client", "gen_ai.conversation.id": session_id}
    return _span("invoke_agent", "routing-client", attributes)


def attempt_span(origin: Origin, task: str, is_streamed: bool) -> AbstractContextManager[Span]:
    attributes = {**attempt_attributes(origin, task), "gen_ai.request.stream": is_streamed or None}
    return _span("chat", origin.model, attributes, SpanKind.CLIENT)


@lru_cache(maxsize=256)
def attempt_attributes(origin: Origin, task: str) -> Mapping[str, Any]:
    """What an attempt's span and its metrics share."""
    own = {"routing_client.route": origin.route, "routing_client.task": task}
    return _present({**_provider(origin), "gen_ai.request.model": origin.model, **own})


def tool_span(call: ToolCallPart) -> AbstractContextManager[Span]:
    attributes = {
        "gen_ai.tool.name": call.name,
        "gen_ai.tool.call.id": call.id,
        "gen_ai.tool.type": "function",
    }
    return _span("execute_tool", call.name, attributes)


def describe_turn(
    turn_id: str | None, decision: Decision | None, reply: ChatResponse | None
) -> None:
    """Describe the turn whose span is the current one."""
    if not (span := trace.get_current_span()).is_recording():
        return
    # The decision's reason is left out, since a router may quote the conversation in it.
    names = ("by", "route", "intent", "score", "member", "detour") if decision else ()
    attributes = {f"routing_client.decision.{name}": getattr(decision, name) for name in names}
    attributes["routing_client.turn.id"] = turn_id
    if reply:
        attributes["routing_client.route"] = reply.route
        attributes |= _outcome(reply.finish_reason, reply.usage)
    span.set_attributes(_present(attributes))


def describe_attempt(
    span: Span, request: ChatRequest, completion: Completion, with_input: bool, *, with_output: bool
) -> None:
    if not span.is_recording():
        return
    sent = completion.sent_options
    if sent is None:
        sent = request.options.model_dump(include={"max_tokens", "temperature", "top_p"})
        sent["stop_sequences"] = request.options.stop
    attributes = {
        "gen_ai.conversation.id": request.session_id,
        "gen_ai.response.model": completion.model,
        "gen_ai.response.id": completion.response_id,
        "gen_ai.output.type": request.output_schema and "json",
        **{f"gen_ai.request.{name}": value for name, value in sent.items()},
        **_outcome(completion.finish_reason, completion.usage),
    }
    if with_input and _captures_content():
        attributes["gen_ai.input.messages"] = _messages(request.messages)
    if with_output and _captures_content():
        attributes["gen_ai.output.messages"] = _messages(
            [completion.message], finish_reason=completion.finish_reason
        )
    span.set_attributes(_present(attributes))


def describe_tool(span: Span, call: ToolCallPart, result: Message) -> None:
    if not span.is_recording():
        return
    if result.tool_results[0].is_error:
        _mark_failed(span, "tool_error")
    if _captures_content():
        span.set_attribute("gen_ai.tool.call.arguments", call.raw_arguments)
        span.set_attribute("gen_ai.tool.call.result", result.text)


@contextmanager
def _span(
    operation: str, subject: str, attributes: Mapping[str, Any], kind: SpanKind = SpanKind.INTERNAL
) -> Iterator[Span]:
    if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        yield INVALID_SPAN
        return
    # An exception's message can quote the conversation, so only its type is recorded.
    with _tracer.start_as_current_span(
        f"{operation} {subject}",
        kind=kind,
        attributes=_present({"gen_ai.operation.name": operation, **attributes}),
        record_exception=False,
        set_status_on_exception=False,
    ) as span:
        try:
            yield span
        except Exception as error:
            _mark_failed(span, type(error).__name__)
            raise


def _provider(origin: Origin) -> dict[str, Any]:
    address = urlsplit(origin.endpoint)
    host = address.hostname if address.scheme in ("http", "https") else None
    name = origin.protocol.partition("-")[0]
    if name == "litellm":
        name = origin.model.partition("/")[0]
    for domain, hosted_by in _PROVIDER_AT.items():
        if re.search(domain, host or ""):
            name = hosted_by
    return {
        "gen_ai.provider.name": _PROVIDER_NAMES.get(name, name),
        "server.address": host,
        "server.port": host and (address.port or (443 if address.scheme == "https" else 80)),
    }


def _mark_failed(span: Span, kind: str) -> None:
    span.set_attribute("error.type", kind)
    span.set_status(StatusCode.ERROR)


def _outcome(finish_reason: str, usage: Usage) -> dict[str, Any]:
    return {
        "gen_ai.response.finish_reasons": (finish_reason,),
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens,
        "gen_ai.usage.cache_creation.input_tokens": usage.cache_write_tokens,
        "gen_ai.usage.reasoning.output_tokens": usage.reasoning_tokens,
    }


def _present(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in attributes.items() if value is not None}


def _captures_content() -> bool:
    return os.environ.get(CAPTURE_CONTENT, "").lower() in ("true", "span_only", "span_and_event")


def _messages(messages: Iterable[Message], **more: str) -> str:
    described = [{"role": m.role, "parts": list(map(_part, m.parts)), **more} for m in messages]
    return json.dumps(described, ensure_ascii=False)


def _part(part: Part) -> dict[str, Any]:
    if part.type == "tool_call":
        return {"type": "tool_call", "id": part.id, "name": part.name, "arguments": part.arguments}
    if part.type == "tool_result":
        return {"type": "tool_call_response", "id": part.call_id, "response": part.text}
    if part.type == "media":
        return {"type": "attachment", "mime_type": part.media_type}
    return {"type": "reasoning" if part.type == "reasoning" else "text", "content": part.text}
