"""Anthropic Messages: the ANT rules, and replies."""

from __future__ import annotations

import json
from typing import Any

from tests.referee.common import (
    MAGIC,
    NAME,
    as_parts,
    fits,
    halves,
    joined_turns,
    model_version,
    random_id,
    sign,
)
from tests.referee.records import WARN, Built, Finding, Findings, Issued, Json, Reply, Request


def _prefix(body: Json, blocks: list[tuple[str, Json]]) -> str:
    """What a Claude signature is bound to. Cache marks and earlier thinking are left out."""

    def plain(node: Any) -> Any:
        if isinstance(node, dict):
            kept = {
                k: v
                for k, v in node.items()
                if v is not None and k not in ("cache_control", "caller")
            }
            return {k: plain(as_parts(v) if k == "content" else v) for k, v in kept.items()}
        return [plain(n) for n in node] if isinstance(node, (list, tuple)) else node

    spoken = [(role, p) for role, p in blocks if "thinking" not in p["type"]]
    return json.dumps(
        plain([as_parts(body.get("system")), body.get("tools") or [], spoken]), sort_keys=True
    )


def check_anthropic(q: Request, issued: Issued | None) -> Findings:
    b, version, turns = q.body, model_version(q.model), joined_turns(q.body["messages"], "content")
    thinking = b.get("thinking") or {}
    binds = version >= (5, 1) and "mythos-5-1" not in q.model
    drops = (thinking.get("block_binding") or {}).get("prefix_mismatch_behavior") == "drop_block"
    if not turns or any(not m["content"] for m in b["messages"] if m["role"] == "user"):
        yield Finding("ANT-6", "messages must have non-empty content")
    if any(set(m) - {"role", "content"} for m in b["messages"] if m["role"] != "system"):
        yield Finding("ANT-7", "messages: Extra inputs are not permitted")
    names = [t["name"] for t in b.get("tools") or () if "name" in t]
    if len(set(names)) < len(names) or not all(fits(NAME + "{1,128}", n) for n in names):
        yield Finding("ANT-5", "tool names must be unique and should match pattern")
    roles = ["start", *(role for role, _ in turns), "end"]
    seen: set[str] = set()
    waiting: list[str] = []
    earlier: list[tuple[str, Json]] = []
    for i, (role, blocks) in enumerate([*turns, ("end", [])]):
        if role == "system" and (version < (4, 8) or roles[i] != "user" or roles[i + 2] == "user"):
            yield Finding("ANT-7", "role 'system' is not supported on this model or at this place")
        elif role not in ("user", "assistant", "system", "end"):
            yield Finding("ANT-7", f"Unexpected role {role!r}")
        if role == "assistant" and roles[i + 2] == "end":
            if version >= (4, 6) and not any(p["type"] == "server_tool_use" for p in blocks):
                yield Finding("ANT-8", "This model does not support assistant message prefill")
        elif role == "assistant" and not blocks:
            yield Finding("ANT-6", "messages must have non-empty content")
        for p in blocks:
            if p["type"] == "tool_result" and p["tool_use_id"] in waiting and role == "user":
                waiting.remove(p["tool_use_id"])
            elif p["type"] == "tool_result":
                yield Finding(
                    "ANT-4",
                    f"unexpected `tool_use_id` found in `tool_result` blocks: {p['tool_use_id']}",
                )
            elif waiting:
                break  # results must come first in their turn
        if waiting:
            yield Finding(
                "ANT-3", f"`tool_use` ids were found without `tool_result` blocks: {waiting}"
            )
        waiting = [p["id"] for p in blocks if p["type"] == "tool_use"]
        for p in blocks:
            if p["type"] == "tool_use":
                if not fits(NAME + "+", p["id"]):
                    yield Finding("ANT-1", f"tool_use.id {p['id']!r}: String should match pattern")
                if p["id"] in seen:
                    yield Finding(
                        "ANT-2", "`tool_use` ids must be unique", waiting.count(p["id"]) > 1
                    )
                if not isinstance(p["input"], dict):
                    yield Finding("ANT-5", "tool_use.input: Input should be a valid dictionary")
                seen.add(p["id"])
            elif p["type"] == "text" and not p["text"].strip():
                yield Finding("ANT-6", "text content blocks must contain non-whitespace text")
            elif p["type"] in ("thinking", "redacted_thinking"):
                token = p.get("signature") or p.get("data")
                origin = (issued or {}).get(token or "")
                if not token or (issued is not None and not isinstance(origin, tuple)):
                    yield Finding("ANT-9", "Invalid `signature` in `thinking` block")
                elif origin and origin[1] != p.get("thinking"):
                    yield Finding("ANT-9", "`thinking` blocks cannot be modified")
                elif origin and origin[0] != q.model:
                    yield Finding("ANT-11", f"a block from {origin[0]} may be dropped", WARN)
                elif origin and binds and origin[2] != _prefix(b, earlier):
                    why = (
                        "Invalid `signature` in `thinking` block. "
                        "The block is bound to a different conversation."
                    )
                    yield Finding("ANT-10", why, not drops)
            for m in as_parts(p.get("content")) if p["type"] == "tool_result" else [p]:
                source = m.get("source") if m["type"] == "image" else None
                if (
                    source
                    and "data" in source
                    and not source["data"].startswith(MAGIC.get(source["media_type"], "?"))
                ):
                    yield Finding("ANT-15", "Image does not match the provided media type")
                media = m["type"] in ("image", "document")
                if m["type"] in ("image_url", "input_audio", "file") or (media and role != "user"):
                    yield Finding(
                        "ANT-15", f"a {m['type']!r} block is not accepted in a {role} turn"
                    )
            earlier.append((role, p))
    asked = [
        i
        for i, (r, ps) in enumerate(turns)
        if r == "user" and all(p["type"] != "tool_result" for p in ps)
    ]
    loop = [ps for r, ps in turns[max(asked, default=-1) + 1 :] if r == "assistant" and ps]
    if thinking.get("type") == "enabled" and loop and "thinking" not in loop[0][0]["type"]:
        yield Finding(
            "ANT-12", "Expected `thinking` or `redacted_thinking` at the start of the turn", WARN
        )
    sampling = {k for k in ("temperature", "top_p", "top_k") if b.get(k) is not None}
    tuned = (
        b.get("temperature") not in (None, 1) or "top_k" in sampling or (b.get("top_p") or 1) < 0.95
    )
    if (
        (sampling and q.headers.get("anthropic-version", "") >= "2026-10-21")
        or (tuned and (version >= (4, 7) or thinking.get("type") in ("enabled", "adaptive")))
        or (sampling >= {"temperature", "top_p"} and version >= (4, 5))
    ):
        yield Finding(
            "ANT-13", f"{sorted(sampling)} not accepted by this model, mode or API version"
        )
    manual, limit = thinking.get("type") == "enabled", b.get("max_tokens")
    if limit is None or (
        manual and (version >= (4, 7) or not 1024 <= thinking["budget_tokens"] < limit)
    ):
        yield Finding("ANT-14", "max_tokens is missing, or this thinking budget is not accepted")
    forced = (b.get("tool_choice") or {}).get("type") in ("any", "tool")
    if forced and (manual or (version >= (5, 1) and "haiku" not in q.model)):
        yield Finding("ANT-14", "a forced tool_choice is not accepted by this model or mode")


def build_anthropic(q: Request, reply: Reply, text: str, issued: Issued) -> Built:
    blocks: list[Json] = []
    if reply.reasoning is not None:
        earlier = [
            (role, p) for role, parts in joined_turns(q.body["messages"], "content") for p in parts
        ]
        signature = sign(issued, (q.model, reply.reasoning, _prefix(q.body, earlier)))
        blocks.append({"type": "thinking", "thinking": reply.reasoning, "signature": signature})
    blocks += as_parts(text or None)
    blocks += [
        {"type": "tool_use", "id": random_id("toolu_01", 22), "name": n, "input": a}
        for n, a in reply.calls
    ]
    usage = {
        "input_tokens": 60,
        "cache_read_input_tokens": 40,
        "cache_creation_input_tokens": 0,
        "output_tokens": 20,
    }
    head = {"id": random_id("msg_01", 22), "type": "message", "role": "assistant", "model": q.model}
    stop = {"stop_reason": "tool_use" if reply.calls else "end_turn", "stop_sequence": None}
    opening: Json = {
        **head,
        "content": [],
        "stop_reason": None,
        "usage": {**usage, "output_tokens": 1},
    }
    events: list[Json] = [{"type": "message_start", "message": opening}]
    for index, block in enumerate(blocks):
        kind = block["type"]
        if kind == "tool_use":
            blank = {**block, "input": {}}
            deltas = [
                {"type": "input_json_delta", "partial_json": h}
                for h in halves(json.dumps(block["input"]))
            ]
        else:
            blank = {**dict.fromkeys(block, ""), "type": kind}
            deltas = [{"type": f"{kind}_delta", kind: half} for half in halves(block[kind])]
        if kind == "thinking":
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
        events.append({"type": "content_block_start", "index": index, "content_block": blank})
        events += [
            {"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas
        ]
        events.append({"type": "content_block_stop", "index": index})
    events += [{"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]
    return {**head, "content": blocks, **stop, "usage": usage}, events
