"""Starting a server's process on a free loopback port."""

import socket
import subprocess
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
