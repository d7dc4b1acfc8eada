"""The loopback server: it judges each request, then answers from its script."""

from __future__ import annotations

import json
import re
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

from tests.referee.anthropic import build_anthropic, check_anthropic
from tests.referee.chat import build_chat
from tests.referee.common import walk
from tests.referee.deepseek import check_deepseek
from tests.referee.gemini import build_gemini, check_gemini
from tests.referee.mistral import check_mistral
from tests.referee.openai import check_openai
from tests.referee.records import Built, Finding, Findings, Issued, Json, Reply, Request
from tests.referee.responses import build_responses, check_responses
from tests.servers import in_thread


class Dialect(NamedTuple):
    base: str
    path: str
    check: Callable[[Request, Issued | None], Findings]
    build: Callable[[Request, Reply, str, Issued], Built]


DIALECTS = {
    "openai": Dialect("/openai/v1", "/chat/completions", check_openai, build_chat),
    "responses": Dialect("/openai/v1", "/responses", check_responses, build_responses),
    "anthropic": Dialect("/anthropic", "/v1/messages", check_anthropic, build_anthropic),
    "gemini": Dialect(
        "/gemini/v1beta", "/models/(.+):(streamG|g)enerateContent", check_gemini, build_gemini
    ),
    "mistral": Dialect("/mistral/v1", "/chat/completions", check_mistral, build_chat),
    "deepseek": Dialect("/deepseek/v1", "/chat/completions", check_deepseek, build_chat),
}


def _error(dialect: str, status: int, message: str, code: str | None) -> Json:
    if dialect == "anthropic":
        kinds = {
            401: "authentication",
            402: "billing",
            403: "permission",
            429: "rate_limit",
            529: "overloaded",
        }
        kind = kinds.get(
            status, "not_found" if status == 404 else "api" if status >= 500 else "invalid_request"
        )
        return {"type": "error", "error": {"type": code or f"{kind}_error", "message": message}}
    if dialect == "gemini":
        kinds = {
            403: "PERMISSION_DENIED",
            404: "NOT_FOUND",
            429: "RESOURCE_EXHAUSTED",
            503: "UNAVAILABLE",
        }
        kind = kinds.get(status, "INTERNAL" if status >= 500 else "INVALID_ARGUMENT")
        return {"error": {"code": status, "message": message, "status": code or kind}}
    kind = (
        "server_error"
        if status >= 500
        else "rate_limit_error"
        if status == 429
        else "invalid_request_error"
    )
    error = {"message": message, "type": kind, "param": None, "code": code}
    return {"object": "error", **error} if dialect == "mistral" else {"error": error}


def _add_input(answers: list[Any], tokens: int) -> None:
    counts = {
        "prompt_tokens",
        "input_tokens",
        "total_tokens",
        "promptTokenCount",
        "totalTokenCount",
    }
    for node in {id(node): node for node in walk(answers)}.values():
        node |= {name: node[name] + tokens for name in node.keys() & counts}


def check(request: Request, issued: Issued | None = None) -> list[Finding]:
    """Judge a request without a server. With no `issued`, signatures are taken on trust."""
    try:
        return list(dict.fromkeys(DIALECTS[request.dialect].check(request, issued)))
    except (KeyError, TypeError, AttributeError) as error:
        return [Finding("SHAPE", f"a field is missing or has the wrong type: {error!r}")]


class Referee:
    """The server. Every reply reports 100 input tokens (40 cached) and 20 output tokens."""

    def __init__(self, *, strict: bool = False) -> None:
        self.strict = strict
        self.respond: Callable[[Request], Reply] = lambda request: Reply()
        """Answers when the script is empty."""
        self.requests: list[Request] = []
        self._replies: list[Reply] = []
        self._issued: Issued = {}
        self._lock = threading.Lock()

    def __enter__(self) -> Referee:
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.referee, self._server.connections = self, set()
        self._serving = in_thread(self._server)
        self._serving.__enter__()
        return self

    def __exit__(self, *exc: object) -> None:
        self._serving.__exit__(None, None, None)
        for connection in list(self._server.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def url(self, dialect: str) -> str:
        """The `base_url` (LiteLLM: `api_base`) for a dialect."""
        return f"http://127.0.0.1:{self._server.server_port}{DIALECTS[dialect].base}"

    def script(self, *replies: Reply) -> None:
        """Queue replies. A refused request uses none; an empty queue answers "ok"."""
        with self._lock:
            self._replies += replies

    def forget_script(self):
        """Drop the replies that nobody has asked for."""
        with self._lock:
            self._replies.clear()

    def _answer(self, q: Request) -> tuple[Reply, Json | list[str]]:
        """Judge and log a request; return its reply and either a JSON body or SSE events."""
        with self._lock:
            q.findings = check(q, self._issued)
            broken = [f"[{f.rule}] {f.message}" for f in q.findings if f.fatal or self.strict]
            q.ok = not broken
            self.requests.append(q)
            if broken:
                reply = Reply("; ".join(broken), status=400)
            elif due := [i for i, r in enumerate(self._replies) if r.dialect in (None, q.dialect)]:
                reply = self._replies.pop(due[0])
            else:
                reply = self.respond(q)
            if isinstance(reply.body, str):
                return reply, re.split(r"(?<=\n\n)|(?<=\r\n\r\n)", reply.body)
            if reply.body is not None:
                return reply, reply.body
            if reply.status >= 400:
                return reply, _error(
                    q.dialect, reply.status, reply.text or "scripted error", reply.code
                )
            text = reply.text if reply.text is not None else "" if reply.calls else "ok"
            whole, events = DIALECTS[q.dialect].build(q, reply, text, self._issued)
            if reply.more_input:
                _add_input([whole, events], reply.more_input)
        if not q.stream:
            return reply, whole
        if reply.cut is not None and reply.end == "error":
            error = _error(
                q.dialect, 529 if q.dialect == "anthropic" else 503, "Overloaded", reply.code
            )
            if q.dialect == "responses":
                failure = {"code": reply.code or "server_error", "message": "Overloaded"}
                failed = {**events[0]["response"], "status": "failed", "error": failure}
                error = {
                    "type": "response.failed",
                    "sequence_number": reply.cut,
                    "response": failed,
                }
            events = [*events[: reply.cut], error]
        named = q.dialect in ("anthropic", "responses")
        lines = [
            (f"event: {e['type']}\n" if named else "") + f"data: {json.dumps(e)}\n\n"
            for e in events
        ]
        return reply, lines if named or q.dialect == "gemini" else [*lines, "data: [DONE]\n\n"]


class _Server(ThreadingHTTPServer):
    request_queue_size = 512
    referee: Referee
    connections: set[socket.socket]


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True  # TCP_NODELAY

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        with suppress(ConnectionError):
            super().handle()
        self.server.connections.discard(self.connection)

    def do_POST(self) -> None:
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        path = self.path.split("?")[0]
        routes = [
            (name, hit)
            for name, d in DIALECTS.items()
            if (hit := re.fullmatch(d.base + d.path, path))
        ]
        if not routes:
            self.send_error(404)
            return
        name, found = routes[0]
        try:
            body = json.loads(raw)
            model, stream = (
                (found[1], found[2] != "g")
                if name == "gemini"
                else (body["model"], body.get("stream"))
            )
        except (ValueError, KeyError, TypeError):
            self.send_error(400, "expected a JSON object that names a model")
            return
        headers = {key.lower(): value for key, value in self.headers.items()}
        reply, payload = self.server.referee._answer(
            Request(name, model, body, headers, bool(stream))
        )
        self.send_response(reply.status)
        for key, value in reply.headers.items():
            self.send_header(key, value)
        if isinstance(payload, dict):
            data = json.dumps(payload).encode()
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(data)))
            self.end_headers()
            self.wfile.write(data if reply.cut is None else data[: len(data) // 2])
            self.close_connection |= reply.cut is not None
            return
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for event in filter(
            None, payload[: None if reply.cut is None else reply.cut + (reply.end == "error")]
        ):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(event.encode()), event.encode()))
        if reply.cut is not None and reply.end == "drop":
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")
