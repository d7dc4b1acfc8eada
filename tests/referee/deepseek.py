"""DeepSeek: the DSK rules."""

from __future__ import annotations

import re

from tests.referee.chat import check_chat_tools
from tests.referee.common import as_parts
from tests.referee.records import WARN, Finding, Findings, Issued, Request


def check_deepseek(q: Request, issued: Issued | None) -> Findings:
    b, messages = q.body, q.body["messages"]
    yield from check_chat_tools(q, "DSK-2", "DSK-2", "DSK-7", WARN)
    mode = (b.get("thinking") or {}).get("type")
    thinking = (
        mode == "enabled"
        if mode
        else q.model != "deepseek-chat" and b.get("reasoning_effort") != "none"
    )
    last_user = max((i for i, m in enumerate(messages) if m["role"] == "user"), default=-1)
    kinds = {"text", "image_url"} if re.search("flash|vision", q.model) else {"text"}
    seen: set[str] = set()
    for i, m in enumerate(messages):
        ids = [c["id"] for c in m.get("tool_calls") or ()]
        if ids and thinking and m.get("reasoning_content") is None:
            yield Finding(
                "DSK-1",
                "`reasoning_content` in the thinking mode must be passed back",
                i > last_user,
            )
        if len(set(ids)) < len(ids) or seen & set(ids):
            yield Finding("DSK-3", "Duplicate value for 'tool_call_id'", len(set(ids)) < len(ids))
        seen |= set(ids)
        odd = {p["type"] for p in as_parts(m.get("content"))} - kinds
        for variant in sorted(odd | {m["role"]} - {"system", "user", "assistant", "tool"}):
            yield Finding(
                "DSK-4", f"Failed to deserialize the JSON body: unknown variant `{variant}`"
            )
    if thinking and b.get("tool_choice") not in (None, "auto", "none"):
        yield Finding("DSK-5", "Thinking mode does not support this tool_choice")
    if (b.get("response_format") or {}).get("type") == "json_schema":
        yield Finding("DSK-5", "This response_format type is unavailable now")
    if "max_completion_tokens" in b:
        yield Finding("DSK-6", "max_completion_tokens is ignored; send max_tokens", WARN)
