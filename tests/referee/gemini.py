"""Gemini generateContent: the GEM rules, and replies."""

from __future__ import annotations

import base64
import re

from tests.referee.common import (
    halves,
    joined_turns,
    model_version,
    random_id,
    sign,
    subschemas,
    walk,
)
from tests.referee.records import WARN, Built, Finding, Findings, Issued, Json, Reply, Request

DUMMY_SIGNATURES = ("skip_thought_signature_validator", "context_engineering_is_the_way_to_go")


def check_gemini(q: Request, issued: Issued | None) -> Findings:
    def camel(node: Json) -> Json:  # the API reads both spellings of a field
        return {
            re.sub(r"_(.)", lambda m: m[1].upper(), k): v for k, v in node.items() if v is not None
        }

    version, contents = model_version(q.model), q.body["contents"]
    if not contents or not all(c.get("parts") for c in contents):
        yield Finding("GEM-2", "contents.parts must not be empty")
    turns = [(role, [camel(p) for p in parts]) for role, parts in joined_turns(contents, "parts")]
    asked = [
        i
        for i, (r, ps) in enumerate(turns)
        if r == "user" and any("functionResponse" not in p for p in ps)
    ]
    expected = 0
    for i, (role, parts) in enumerate([*turns, ("user", [])]):
        calls = [p for p in parts if "functionCall" in p]
        results = [p["functionResponse"] for p in parts if "functionResponse" in p]
        if role not in ("user", "model", "function"):
            yield Finding("GEM-1", f"Please use a valid role, not {role!r}")
        if results and not expected:
            yield Finding(
                "GEM-4", "function response turn comes immediately after a function call turn"
            )
        elif len(results) != expected:
            yield Finding(
                "GEM-3", "number of function response parts must equal the function call parts"
            )
        expected = len(calls)
        if calls and i == 0:
            yield Finding("GEM-5", "function call turn comes immediately after a user turn")
        if (
            calls
            and version >= (3, 0)
            and i > max(asked, default=-1)
            and not calls[0].get("thoughtSignature")
        ):
            yield Finding(
                "GEM-6", "Function call is missing a thought_signature in functionCall parts"
            )
        for signature in filter(None, (p.get("thoughtSignature") for p in parts)):
            dummy = any(
                signature in (d, base64.b64encode(d.encode()).decode()) for d in DUMMY_SIGNATURES
            )
            if issued is not None and not dummy and issued.get(signature) != "gemini":
                yield Finding("GEM-7", "Corrupted thought signature.")
        payloads = [
            *(c["functionCall"].get("args", {}) for c in calls),
            *(r.get("response", {}) for r in results),
        ]
        if not all(isinstance(p, dict) for p in payloads) or not all(
            r.get("name") for r in results
        ):
            yield Finding(
                "GEM-9", "args and response must be objects, and a response needs its name"
            )
        for r in results:
            files = {d.get("displayName") or d.get("display_name") for d in walk(r.get("parts"))}
            if version >= (3, 0) and any(
                str(d["$ref"]) not in files for d in walk(r.get("response")) if "$ref" in d
            ):
                yield Finding("GEM-11", "a $ref in function_response.response names no part")
    if turns and turns[-1][0] == "model" and (version >= (3, 6) or "3.5-flash-lite" in q.model):
        yield Finding("GEM-8", "Requests ending with a model turn are not supported.")
    last = [camel(p) for c in contents[-1:] for p in c.get("parts") or ()]
    if any("functionResponse" in p for p in last) and "text" in last[-1]:
        yield Finding("GEM-12", "text after function responses in the last content", WARN)
    unknown = {
        "$schema",
        "$ref",
        "const",
        "additionalProperties",
        "exclusiveMinimum",
        "propertyNames",
    }
    for declaration in (
        d for t in walk(q.body.get("tools")) for d in camel(t).get("functionDeclarations", ())
    ):
        for s in subschemas(declaration.get("parameters")):
            if unknown & set(s) or isinstance(s.get("type"), list):
                yield Finding(
                    "GEM-10",
                    f"Invalid JSON payload received. Unknown name {sorted(unknown & set(s))}",
                )


def build_gemini(q: Request, reply: Reply, text: str, issued: Issued) -> Built:
    parts: list[Json] = [{"text": reply.reasoning, "thought": True}] if reply.reasoning else []
    parts += [{"text": piece} for piece in (halves(text) if q.stream else [text]) if piece]
    calls: list[Json] = [
        {"functionCall": {"name": name, "args": args}} for name, args in reply.calls
    ]
    if model_version(q.model) >= (3, 0):
        for call in calls:
            call["functionCall"]["id"] = random_id("", 8)
        for part in calls[:1] or parts[-1:]:
            part["thoughtSignature"] = sign(issued, "gemini")
    usage = {"promptTokenCount": 100, "cachedContentTokenCount": 40, "totalTokenCount": 120}
    usage |= {"candidatesTokenCount": 15, "thoughtsTokenCount": 5}
    head = {"modelVersion": q.model, "responseId": random_id("", 22)}

    def chunk(parts: list[Json], last: bool) -> Json:
        candidate = {"index": 0, "content": {"role": "model", "parts": parts}}
        if not last:
            return {**head, "candidates": [candidate]}
        return {
            **head,
            "candidates": [{**candidate, "finishReason": "STOP"}],
            "usageMetadata": usage,
        }

    groups = [[part] for part in parts] + ([calls] if calls or not parts else [])
    return chunk(parts + calls, True), [chunk(group, group is groups[-1]) for group in groups]
