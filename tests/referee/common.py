"""What the dialects' rules and replies share."""

from __future__ import annotations

import base64
import re
import secrets
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from tests.referee.records import Issued, Json

NAME = r"[a-zA-Z0-9_-]"
MAGIC = {"image/png": "iVBOR", "image/jpeg": "/9j/", "image/gif": "R0lGO", "image/webp": "UklGR"}


def fits(pattern: str, value: object) -> bool:
    return isinstance(value, str) and re.fullmatch(pattern, value) is not None


def model_version(model: str) -> tuple[int, int]:
    found = re.search(r"-(\d)(?:[.-](\d)(?!\d))?", model)
    return (int(found[1]), int(found[2] or 0)) if found else (0, 0)


def as_parts(content: Any) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def walk(node: Any) -> Iterator[Json]:
    if isinstance(node, dict):
        yield node
    for child in (
        node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
    ):
        yield from walk(child)


def subschemas(schema: Any) -> Iterator[Json]:
    if isinstance(schema, dict):
        yield schema
        named = [s for key in ("properties", "$defs") for s in (schema.get(key) or {}).values()]
        for child in (*named, *(schema.get("anyOf") or ()), schema.get("items")):
            yield from subschemas(child)


def joined_turns(messages: list[Json], key: str) -> list[tuple[str, list[Json]]]:
    """Join neighbouring messages of one role, as Anthropic and Gemini do."""
    runs = groupby(messages, lambda m: m.get("role") or "user")
    return [(role, [p for m in run for p in as_parts(m.get(key))]) for role, run in runs]


def random_id(prefix: str, length: int) -> str:
    return prefix + secrets.token_hex(length)[:length]


def sign(issued: Issued, binding: Any, prefix: str = "") -> str:
    token = prefix + base64.b64encode(secrets.token_bytes(96)).decode()
    issued[token] = binding
    return token


def halves(text: str) -> list[str]:
    return [half for half in (text[: len(text) // 2], text[len(text) // 2 :]) if half]
