"""What the referee is sent, what it finds, and what it is told to answer."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Json = dict[str, Any]
Issued = dict[str, Any]  # each signature or item id handed out -> what it is bound to
Built = tuple[Json, list[Json]]
FAIL, WARN = True, False


class Finding(NamedTuple):
    rule: str
    message: str
    fatal: bool = FAIL


Findings = Iterator[Finding]


@dataclass
class Request:
    """One request and its verdict. Header names are lower case."""

    dialect: str
    model: str
    body: Json
    headers: Mapping[str, str] = field(default_factory=dict)
    stream: bool = False
    findings: list[Finding] = field(default_factory=list)
    ok: bool = True


@dataclass(frozen=True)
class Reply:
    """What to answer to the next request that passes the rules."""

    text: str | None = None  # default: "ok", or nothing when there are calls
    calls: Sequence[tuple[str, Json]] = ()
    reasoning: str | None = None  # signed or encrypted the way the dialect does it
    status: int = 200  # 400 and up: an error in the dialect's shape, with `text` as message
    code: str | None = None  # that error's code, type or status name
    headers: Mapping[str, str] = field(default_factory=dict)
    body: Json | str | None = None  # send exactly this instead (JSON, or raw SSE text)
    cut: int | None = None  # stop after this many events (unstreamed: half the body) ...
    end: Literal["drop", "eof", "error"] = "drop"  # ... by hang-up, clean end or error event
    more_input: int = 0  # tokens to report beyond the usual 100
    dialect: str | None = None  # keep this reply for that dialect
