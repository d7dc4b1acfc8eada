"""OpenAI Responses: the RSP rules, and replies."""

from __future__ import annotations

import json
import re
from itertools import pairwise

from tests.referee.common import NAME, fits, halves, model_version, random_id, sign
from tests.referee.openai import check_openai_options
from tests.referee.records import WARN, Built, Finding, Findings, Issued, Json, Reply, Request

ITEM_EVENTS: dict[
    str, tuple[str, str, str, Json]
] = {  # Responses item -> field, part event, text event, position
    "reasoning": (
        "summary",
        "reasoning_summary_part",
        "reasoning_summary_text",
        {"summary_index": 0},
    ),
    "message": ("content", "content_part", "output_text", {"content_index": 0, "logprobs": []}),
    "function_call": ("arguments", "", "function_call_arguments", {}),
}


def check_responses(q: Request, issued: Issued | None) -> Findings:
    b = q.body
    items: list[Json] = [] if isinstance(b["input"], str) else b["input"]
    stored, linked = (
        b.get("store") is not False,
        b.get("previous_response_id") or b.get("conversation"),
    )
    if stored or linked:
        yield Finding(
            "RSP-12", "the service keeps this history; send store=false and no link", WARN
        )
    functions = [t for t in b.get("tools") or () if t["type"] == "function"]
    for f in (*functions, *(i for i in items if i.get("type") == "function_call")):
        if not fits(NAME + "{1,128}", f.get("name")):
            yield Finding("RSP-4", f"name {f.get('name')!r}: string does not match pattern")
    called: set[str] = set()
    waiting: set[str] = set()
    for item, after in pairwise([*items, {}]):
        kind, item_id, secret = (
            item.get("type", "message"),
            item.get("id"),
            item.get("encrypted_content"),
        )
        prefix = {"message": "msg", "function_call": "fc", "reasoning": "rs"}.get(kind)
        if (
            prefix
            and item_id
            and not (item_id.startswith(prefix) and fits(NAME + "{1,64}", item_id))
        ):
            yield Finding(
                "RSP-5", f"Invalid id {item_id!r}. Expected an ID that begins with '{prefix}'"
            )
        if kind.endswith("_call"):
            called.add(item.get("call_id", ""))
        if kind == "function_call":
            waiting.add(item["call_id"])
            if not 0 < len(item["call_id"]) <= 64:
                yield Finding("RSP-1", "call_id: string too long or empty; maximum length 64")
        elif kind == "function_call_output":
            waiting.discard(item["call_id"])
            if item["call_id"] not in called and not linked:
                yield Finding(
                    "RSP-3", f"No tool call found for function call output {item['call_id']}"
                )
        elif kind in ("reasoning", "item_reference") and item_id and not secret and not stored:
            yield Finding("RSP-6", f"Item with id '{item_id}' not found. Items are not persisted")
        elif kind == "reasoning":
            if (
                secret
                and issued is not None
                and (secret not in issued or item_id not in (None, issued[secret]))
            ):
                yield Finding("RSP-7", "The encrypted content could not be verified")
            if item_id and not after.get("id"):
                yield Finding(
                    "RSP-8", f"'{item_id}' was provided without its required following item", stored
                )
        partner = (issued or {}).get(item_id or "")
        if partner and all(i.get("id") != partner for i in items):
            yield Finding(
                "RSP-9", f"'{item_id}' was provided without its required 'reasoning' item", stored
            )
        if kind in ("message", "function_call_output"):
            content = item["content" if kind == "message" else "output"]
            if kind == "message" and item["role"] not in (
                "user",
                "assistant",
                "system",
                "developer",
            ):
                yield Finding("RSP-10", f"Invalid value: {item['role']!r}")
            allowed = "output_text|refusal" if item.get("role") == "assistant" else r"input_\w+"
            for p in [] if isinstance(content, str) else content:
                if not fits(allowed, p["type"]):
                    yield Finding(
                        "RSP-10", f"Invalid value: {p['type']!r}. Supported values are: {allowed}"
                    )
                audio = p["type"] == "input_audio" and model_version(q.model) < (6, 3)
                if audio or re.match("data:(audio|video)/", p.get("file_data") or ""):
                    yield Finding("RSP-11", "unsupported MIME type: audio or video")
    if waiting:
        yield Finding("RSP-2", f"No tool output found for function call {sorted(waiting)}")
    holders = [*functions, (b.get("text") or {}).get("format") or {}]
    yield from check_openai_options(q, (b.get("reasoning") or {}).get("effort"), holders)


def build_responses(q: Request, reply: Reply, text: str, issued: Issued) -> Built:
    items: list[Json] = []
    if reply.reasoning is not None:
        item_id = random_id("rs_", 50)
        summary = [{"type": "summary_text", "text": reply.reasoning}] if reply.reasoning else []
        secret = sign(issued, item_id, "gAAAAA")
        items.append(
            {"type": "reasoning", "id": item_id, "summary": summary, "encrypted_content": secret}
        )
    if text:
        content = [{"type": "output_text", "text": text, "annotations": []}]
        items.append(
            {
                "type": "message",
                "id": random_id("msg_", 50),
                "role": "assistant",
                "content": content,
            }
        )
    for name, args in reply.calls:
        ids = {"id": random_id("fc_", 50), "call_id": random_id("call_", 24)}
        items.append({"type": "function_call", **ids, "name": name, "arguments": json.dumps(args)})
    if reply.reasoning is not None:
        issued.update({item["id"]: items[0]["id"] for item in items[1:]})
    head: Json = {
        "id": random_id("resp_", 50),
        "object": "response",
        "created_at": 1,
        "model": q.model,
    }
    head |= {
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "store": q.body.get("store", True),
    }
    events: list[Json] = [
        {"type": "created", "response": {**head, "status": "in_progress", "output": []}}
    ]
    for index, item in enumerate(items):
        at: Json = {"output_index": index, "item_id": item["id"]}
        key, part, stem, place = ITEM_EVENTS[item["type"]]
        blank = {**item, key: type(item[key])()}
        blank.pop("encrypted_content", None)  # only output_item.done has a usable one
        if item["type"] != "reasoning":
            item["status"], blank["status"] = "completed", "in_progress"
        events.append({"type": "output_item.added", "output_index": index, "item": blank})
        if item[key]:
            value = item[key][0]["text"] if part else item[key]
            inner: list[Json] = [{"type": f"{stem}.delta", "delta": half} for half in halves(value)]
            inner.append(
                {
                    "type": f"{stem}.done",
                    **({"text": value} if part else {key: value, "name": item["name"]}),
                }
            )
            if part:
                inner.insert(0, {"type": f"{part}.added", "part": {**item[key][0], "text": ""}})
                inner.append({"type": f"{part}.done", "part": item[key][0]})
            events += [{**event, **at, **place} for event in inner]
        events.append({"type": "output_item.done", "output_index": index, "item": item})
    usage: Json = {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120}
    usage["input_tokens_details"] = {"cached_tokens": 40, "cache_write_tokens": 0}
    usage["output_tokens_details"] = {"reasoning_tokens": 5}
    whole = {**head, "status": "completed", "output": items, "usage": usage}
    events.append({"type": "completed", "response": whole})
    return whole, [
        {**e, "type": f"response.{e['type']}", "sequence_number": n} for n, e in enumerate(events)
    ]
