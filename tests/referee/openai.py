"""OpenAI Chat Completions: the OAI rules."""

from __future__ import annotations

import json
import re

from tests.referee.chat import check_chat_tools
from tests.referee.common import MAGIC, as_parts, fits, model_version, subschemas
from tests.referee.records import Finding, Findings, Issued, Json, Request


def _reasons(model: str, effort: str | None) -> bool:
    if not re.match(r"o\d|gpt-[5-9]", model) or model.startswith("gpt-5-chat"):
        return False
    off_by_default = (5, 1) <= model_version(model) <= (5, 4) and not re.search(
        "pro|chat|1-codex", model
    )
    return effort != "none" if effort else not off_by_default


def check_openai_options(q: Request, effort: str | None, holders: list[Json]) -> Findings:
    if _reasons(q.model, effort):
        for key, default in (("temperature", 1), ("top_p", 1), ("presence_penalty", 0)):
            if q.body.get(key) not in (None, default):
                yield Finding("OAI-9", f"Unsupported parameter: '{key}' with this model")
    for holder in holders:
        if holder.get("strict"):
            for s in subschemas(holder.get("parameters") or holder.get("schema")):
                optional = set(s.get("properties") or ()) - set(s.get("required") or ())
                if s.get("type") == "object" and (
                    optional or s.get("additionalProperties") is not False
                ):
                    yield Finding(
                        "OAI-12", "Invalid schema: strict needs closed objects, all keys required"
                    )


def check_openai(q: Request, issued: Issued | None) -> Findings:
    b, effort = q.body, q.body.get("reasoning_effort")
    yield from check_chat_tools(q, "OAI-2", "OAI-3", "OAI-4")
    kinds = {"text", "refusal", "image_url", "file"} | (
        {"input_audio"} if "audio" in q.model else set()
    )
    for m in b["messages"]:
        role, content, calls = m["role"], m.get("content"), m.get("tool_calls")
        for call in calls or ():
            if (size := len(call["id"])) > 40:
                yield Finding("OAI-1", f"tool call id: string too long ({size})", size > 64)
        if calls == [] or content == []:
            yield Finding("OAI-5", "empty array. Expected an array with minimum length 1")
        if content is None and not (calls or m.get("refusal") or m.get("audio")):
            yield Finding("OAI-5", "'content': expected a string, got null")
        if m.get("name") is not None and not fits(r"[^\s<|\\/>]+", m["name"]):
            yield Finding("OAI-6", "message name: string does not match pattern")
        if role in ("system", "developer") and q.model.startswith("o1-mini"):
            yield Finding("OAI-13", f"role does not support '{role}' with this model")
        for p in as_parts(content):
            mime = re.search(r'"data:([\w/.+-]+)', json.dumps(p.get(p["type"])))
            if p["type"] not in kinds:
                yield Finding("OAI-8", f"content part {p['type']!r} is not accepted by this model")
            elif p["type"] not in ("text", "refusal") and role != "user":
                unread = role == "tool" and model_version(q.model) >= (5, 2)
                yield Finding(
                    "OAI-7", "media is only allowed for messages with role 'user'", not unread
                )
            elif mime and mime[1] not in {"image_url": MAGIC, "file": ["application/pdf"]}.get(
                p["type"], mime[1]
            ):
                yield Finding("OAI-8", f"unsupported MIME type {mime[1]!r}")
    if b.get("max_tokens") is not None and _reasons(q.model, "low"):
        yield Finding("OAI-10", "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'")
    refuses_tools = model_version(q.model) >= (5, 4) and (
        effort or model_version(q.model) != (5, 5)
    )
    if b.get("tools") and _reasons(q.model, effort) and refuses_tools:
        yield Finding("OAI-11", "function tools with reasoning need /v1/responses")
    holders = [t.get("function") or {} for t in b.get("tools") or ()]
    yield from check_openai_options(
        q, effort, [*holders, (b.get("response_format") or {}).get("json_schema") or {}]
    )
