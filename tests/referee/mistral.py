"""Mistral: the MIS rules."""

from __future__ import annotations

from tests.referee.chat import check_chat_tools
from tests.referee.common import as_parts, fits
from tests.referee.records import WARN, Finding, Findings, Issued, Request


def check_mistral(q: Request, issued: Issued | None) -> Findings:
    yield from check_chat_tools(q, "MIS-3", "MIS-3", "MIS-8")
    extras = {
        "system": set(),
        "user": set(),
        "assistant": {"tool_calls", "prefix"},
        "tool": {"tool_call_id", "name"},
    }
    before = None
    for m in q.body["messages"]:
        role = m["role"]
        if role not in extras:
            yield Finding("MIS-7", f"unknown role {role!r}")
        elif (
            unknown := {k for k, v in m.items() if v is not None}
            - {"role", "content"}
            - extras[role]
        ):
            yield Finding("MIS-7", f"Extra inputs are not permitted: {sorted(unknown)}")
        for call in m.get("tool_calls") or ():
            if not fits("[a-zA-Z0-9]{9}", call["id"]):
                yield Finding(
                    "MIS-1", f"Tool call id was {call['id']} but must have a length of 9", WARN
                )
        if (before, role) in (("tool", "user"), ("tool", "system"), ("assistant", "system")):
            rule = "MIS-2" if role == "user" else "MIS-4"
            yield Finding(rule, f"Unexpected role '{role}' after role '{before}'", WARN)
        if role == "assistant" and not (m.get("content") or m.get("tool_calls")):
            yield Finding("MIS-6", "Assistant message must have either content or tool_calls")
        if any(p["type"] == "file" and not p.get("file_id") for p in as_parts(m.get("content"))):
            yield Finding("MIS-9", "inline files go in a document_url part", WARN)
        before = role
    if before == "assistant" and not q.body["messages"][-1].get("prefix"):
        yield Finding("MIS-5", "Expected last role User or Tool (or Assistant with prefix True)")
