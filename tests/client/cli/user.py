"""The command as a user runs it: in a process of its own, through pipes or on a terminal."""

import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pexpect
import pyte

from routing_client import RoutePersistingRoutingChatClient
from tests.warm import warm_python

COMMAND = [sys.executable, "-m", "routing_client"]
PATIENCE = 120


def warm_command():
    return [*warm_python(), "-m", "routing_client"]


class User:
    """Someone with an empty folder, and a data folder of their own."""

    def __init__(self, home):
        self.folder = home / "project"
        self.folder.mkdir()
        self.config = self.folder / "routing.toml"
        self.data = home / "data"
        self.env = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
        self.env |= {"XDG_DATA_HOME": str(self.data), "TERM": "xterm", "PYTHONUTF8": "1"}

    def run(self, *arguments, input="", status=0, env=None):
        # Only a new interpreter reads PYTHONPATH.
        command = COMMAND if "PYTHONPATH" in (env or {}) else warm_command()
        done = subprocess.run(
            [*command, *map(str, arguments)],
            input=input.encode() if isinstance(input, str) else input,
            capture_output=True,
            cwd=self.folder,
            env=self.env | (env or {}),
            timeout=PATIENCE,
        )
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert "Traceback" not in done.stderr, done.stderr
        assert "\x1b" not in done.stdout + done.stderr
        assert done.returncode == status, done.stderr
        return done

    def keep_only_the_first_route(self):
        """For a server, each of whose workers would import the SDK of every route."""
        self.config.write_text(self.config.read_text().partition("[routes.deep]")[0])

    def client(self):
        return RoutePersistingRoutingChatClient.from_config(self.config).sync

    def texts(self, session_id="default"):
        with self.client() as client:
            return [message.text for message in client.get_messages(session_id)]

    def open_terminal(self, *arguments):
        return Terminal([*warm_command(), *arguments], self.folder, self.env)


class Terminal:
    """A pseudo-terminal, with an emulator that keeps what a person would see, scrollback too."""

    def __init__(self, command, folder, env, rows=16, columns=100):
        self._screen = pyte.HistoryScreen(columns, rows, history=10_000)
        self._stream = pyte.Stream(self._screen)
        self.raw = ""
        self._child = pexpect.spawn(
            command[0],
            command[1:],
            cwd=folder,
            env=env | {"COLUMNS": str(columns), "LINES": str(rows)},
            dimensions=(rows, columns),
            encoding="utf-8",
            # Tests that run in the background inherit a Ctrl-C that is ignored.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        self._screen.write_process_input = self._child.send

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._child.close(force=True)

    @property
    def lines(self):
        columns = range(self._screen.columns)
        scrolled = ["".join(row[x].data for x in columns) for row in self._screen.history.top]
        return [line.rstrip() for line in (*scrolled, *self._screen.display)]

    @property
    def text(self):
        return "\n".join(self.lines).rstrip()

    def press(self, keys):
        self._child.send(keys)

    def enter(self, line):
        self.wait_for_prompt()
        self.press(f"{line}\r")
        self.wait_for(f"> {line}")

    def wait_for(self, text):
        self._wait(lambda: text in self.text)

    def wait_for_prompt(self):
        self._wait(lambda: self.text.endswith("\n>"))

    def exit_status(self):
        self._wait(lambda: not self._child.isalive())
        return self._child.exitstatus

    def _wait(self, done):
        deadline = time.monotonic() + PATIENCE
        while not done():
            assert time.monotonic() < deadline, self.text
            try:
                output = self._child.read_nonblocking(65536, timeout=0.05)
            except pexpect.TIMEOUT:
                continue
            except pexpect.EOF:
                self._child.wait()
                assert done(), self.text
                return
            self.raw += output
            self._stream.feed(output)


class SlowModel(ThreadingHTTPServer):
    """A Chat Completions server that streams each piece only when the test says it."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _SlowHandler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.pieces = queue.Queue()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def say(self, *pieces):
        for piece in pieces:
            self.pieces.put(piece)

    def finish(self):
        self.pieces.put(None)

    def __exit__(self, *exception):
        self.finish()
        self.shutdown()
        self.server_close()


class _SlowHandler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        with suppress(ConnectionError):
            for piece in iter(self.server.pieces.get, None):
                self._send({"delta": {"content": piece}})
            self._send({"delta": {}, "finish_reason": "stop"})
            self.wfile.write(b"data: [DONE]\n\n")

    def _send(self, choice):
        self.wfile.write(f"data: {json.dumps({'choices': [{'index': 0, **choice}]})}\n\n".encode())
