"""A loopback server for the APIs that the referee does not play."""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, unquote, urlsplit

from tests.servers import in_thread


@dataclass
class Received:
    path: str
    query: dict
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


@contextmanager
def stand_in(answer, reply_headers=None):
    """`answer(received)` gives a status, and JSON or an iterator of bytes to stream.

    The server has a `url`, its `requests`, and an event that is set once a client has `hung_up`.
    """
    state = SimpleNamespace(requests=[], hung_up=threading.Event())

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *arguments):
            pass

        def respond(self):
            address = urlsplit(self.path)
            headers = {name.lower(): value for name, value in self.headers.items()}
            body = self.rfile.read(int(headers.get("content-length", 0)))
            query = dict(parse_qsl(address.query))
            state.requests.append(Received(unquote(address.path), query, headers, body))
            status, content = answer(state.requests[-1])
            is_json = isinstance(content, dict)
            with suppress(ConnectionError):
                self.send_response(status)
                self.send_header(
                    "content-type", "application/json" if is_json else "text/event-stream"
                )
                for name, value in (reply_headers or {}).items():
                    self.send_header(name, value)
                self.end_headers()
                for piece in [json.dumps(content).encode()] if is_json else content:
                    self.wfile.write(piece)
                return
            state.hung_up.set()

        do_GET = do_POST = respond

    with in_thread(ThreadingHTTPServer(("127.0.0.1", 0), Handler)) as server:
        state.url = f"http://127.0.0.1:{server.server_port}"
        yield state
