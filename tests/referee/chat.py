"""The chat-completions wire format that OpenAI, Mistral and DeepSeek share."""

from __future__ import annotations

import json

from tests.referee.common import NAME, as_parts, fits, halves, random_id
from tests.referee.records import FAIL, Built, Finding, Findings, Issued, Json, Reply, Request


def check_chat_tools(
    q: Request, missing: str, orphan: str, name: str, name_fatal: bool = FAIL
) -> Findings:
    """Pairing and tool names, for the three chat-completions dialects."""
    waiting: list[str] = []
    functions = [t["function"] for t in q.body.get("tools") or () if "function" in t]
    messages: list[Json] = [*q.body["messages"], {"role": "end"}]
    for m in messages:
        if m["role"] != "tool":
            if waiting:
                yield Finding(missing, f"'tool_calls' must be followed by tool messages: {waiting}")
            waiting = [c["id"] for c in m.get("tool_calls") or ()]
            functions += [c["function"] for c in m.get("tool_calls") or () if "function" in c]
        elif m.get("tool_call_id") in waiting:
            waiting.remove(m["tool_call_id"])
        else:
            yield Finding(
                orphan,
                f"role 'tool' must be a response to a preceding call: {m.get('tool_call_id')}",
            )
    for f in functions:
        if not fits(NAME + "{1,64}", f["name"]):
            yield Finding(name, f"function name {f['name']!r} does not match pattern", name_fatal)


def build_chat(q: Request, reply: Reply, text: str, issued: Issued) -> Built:
    prefix, length = {"openai": ("call_", 24), "mistral": ("", 9), "deepseek": ("call_00_", 24)}[
        q.dialect
    ]
    message: Json = {"role": "assistant", "content": text or None}
    deltas: list[Json] = [{"role": "assistant", "content": ""}]
    if q.dialect == "deepseek" and (reply.reasoning or reply.calls):
        message["reasoning_content"] = reply.reasoning or ""
        deltas += [{"reasoning_content": half} for half in halves(reply.reasoning or "")]
    elif q.dialect == "mistral" and reply.reasoning:
        thought = {"type": "thinking", "thinking": as_parts(reply.reasoning)}
        message["content"] = [thought, *as_parts(text or None)]
        deltas.append({"content": [thought]})
    deltas += [{"content": half} for half in halves(text)]
    for index, (name, args) in enumerate(reply.calls):
        function = {"name": name, "arguments": json.dumps(args)}
        call = {"id": random_id(prefix, length), "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(call)
        pieces: list[Json] = [call]  # Mistral streams a call whole
        if q.dialect != "mistral":
            pieces = [{**call, "function": {"name": name, "arguments": ""}}]
            pieces += [{"function": {"arguments": half}} for half in halves(function["arguments"])]
        deltas += [{"tool_calls": [{"index": index, **piece}]} for piece in pieces]
    head = {
        "id": random_id("chatcmpl-", 29),
        "object": "chat.completion.chunk",
        "created": 1,
        "model": q.model,
    }
    done = {"index": 0, "finish_reason": "tool_calls" if reply.calls else "stop"}
    usage: Json = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
    usage["prompt_tokens_details"] = {"cached_tokens": 40}
    events = [
        {**head, "choices": [{"index": 0, "delta": d, "finish_reason": None}]} for d in deltas
    ]
    events.append(
        {
            **head,
            "choices": [{**done, "delta": {}}],
            "usage": None if q.dialect == "openai" else usage,
        }
    )
    if q.dialect == "openai" and (q.body.get("stream_options") or {}).get("include_usage"):
        events.append({**head, "choices": [], "usage": usage})
    return {
        **head,
        "object": "chat.completion",
        "choices": [{**done, "message": message}],
        "usage": usage,
    }, events
