"""Starting a server on a free loopback port, in a process or a thread."""

import selectors
import socket
import subprocess
import threading
import time
from contextlib import contextmanager


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def serving(command, port, **options):
    """The process, once it accepts connections. It is ended after the block."""
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            while True:
                assert process.poll() is None, "the server has exited"
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield process
        finally:
            process.terminate()


@contextmanager
def in_thread(server):
    """Runs a `socketserver` server. Unlike `serve_forever`, it stops without waiting for a poll."""
    stop, stopped = socket.socketpair()

    def serve():
        with selectors.DefaultSelector() as selector:
            for each in (server, stopped):
                selector.register(each, selectors.EVENT_READ)
            while all(key.fileobj is server for key, _ in selector.select()):
                server.handle_request()

    server.timeout = 0
    (thread := threading.Thread(target=serve, daemon=True)).start()
    with server, stop, stopped:
        try:
            yield server
        finally:
            stop.send(b".")  # A forked child may hold it open, so closing it would not do.
            thread.join()
