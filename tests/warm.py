"""A `python` command that starts at once, because it is forked from one that has done the imports.

The command is a small process. It hands its arguments, folder, environment and standard streams to
the fork, passes signals on, and exits with the fork's status. The fork ends if the command does.
A test of what gets imported, or of how Python starts, needs `sys.executable` instead.
"""

import atexit
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

PARENT = Path(__file__).with_name("warm_parent.py")
COMMAND = """
import _signal, _socket, marshal, os, sys
line = _socket.socket(_socket.AF_UNIX)
line.connect(sys.argv[1])
streams = b"".join(number.to_bytes(4, sys.byteorder) for number in range(3))
line.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
line.sendall(marshal.dumps((sys.argv[2:], os.getcwd(), dict(os.environ))))
for number in (_signal.SIGINT, _signal.SIGTERM, _signal.SIGWINCH):
    _signal.signal(number, lambda number, _: line.send(bytes([number])))
os._exit(line.recv(1)[0])
"""


def warm_python():
    """What to put in place of `[sys.executable]`, before a file, `-m` or `-c`."""
    if not hasattr(os, "pidfd_open"):  # Only Linux has it, and not in every build of Python.
        return [sys.executable]
    return [sys.executable, "-I", "-S", "-c", COMMAND, _address()]


@cache
def _address():
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address := f"{folder}/socket")
        listener.listen()
        parent = subprocess.Popen(
            [sys.executable, "-P", PARENT, str(listener.fileno())],
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            env=os.environ | {"PYTHONUTF8": "1"},
            start_new_session=True,
        )
    atexit.register(parent.communicate)
    return address
