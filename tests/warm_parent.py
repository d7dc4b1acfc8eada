"""The process that `warm_python` forks from. It ends when its standard input is closed."""

import atexit
import gc
import marshal
import os
import runpy
import select
import signal
import socket
import sys
from contextlib import suppress
from importlib import import_module

# None of these may start a thread, or read a variable that a test sets.
IMPORTS = """
anthropic.resources openai.resources genai_prices.data httpcore2 jinja2.sandbox jsonschema yaml
sqlalchemy.dialects.postgresql sqlalchemy.dialects.sqlite sqlalchemy.ext.asyncio tenacity
starlette.applications uvicorn prompt_toolkit fastembed sklearn.linear_model routing_client.cli.app
alembic.script psycopg routing_history.sql.urls
"""


def wait_for_a_command(listener):
    """Returns only in a fork, with the line to its command."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        line, _ = listener.accept()
        if os.fork() == 0:
            listener.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return line
        line.close()
    os._exit(0)


def watch(program, line):
    """Passes the command's signals to the program, and the program's status to the command."""
    ended = os.pidfd_open(program)
    try:
        while ended not in select.select([line, ended], [], [])[0]:
            os.kill(program, (line.recv(1) or [signal.SIGKILL])[0])
        status = os.waitstatus_to_exitcode(os.waitpid(program, 0)[1])
        line.send(bytes([status if status >= 0 else 128 - status]))
    finally:
        os._exit(0)


def take_over(streams, folder, environment):
    for number, (name, stream) in enumerate(
        zip(("stdin", "stdout", "stderr"), streams, strict=True)
    ):
        os.dup2(stream, number)
        os.close(stream)
        errors = getattr(sys, name).errors
        file = open(number, "w" if number else "r", 1, errors=errors, newline="\n", closefd=False)  # noqa: SIM115
        setattr(sys, name, file)
        setattr(sys, f"__{name}__", file)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    signal.signal(signal.SIGINT, signal.default_int_handler)


def run(first, *rest):
    if first == "-m":
        sys.argv, sys.path[:0] = list(rest), [os.getcwd()]
        runpy.run_module(rest[0], run_name="__main__", alter_sys=True)
    elif first == "-c":
        sys.argv, sys.path[:0] = ["-c", *rest[1:]], [""]
        sys.modules["__main__"] = main = type(sys)("__main__")
        exec(rest[0], vars(main))
    else:
        sys.argv, sys.path[:0] = [first, *rest], [os.path.dirname(os.path.abspath(first))]
        runpy.run_path(os.path.abspath(first), run_name="__main__")


def leave(statuses):
    """The last exit handler. Taking the modules apart would last longer than most programs."""
    gc.collect()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(statuses[-1])


def main():
    atexit.register(leave, statuses := [1])
    gc.disable()
    for name in IMPORTS.split():
        with suppress(ImportError):  # The core tests also run without the extras.
            import_module(name)
    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()

    line = wait_for_a_command(socket.socket(fileno=int(sys.argv[1])))
    streams = socket.recv_fds(line, 1, 3)[1]
    with line.makefile("rb", buffering=0) as file:
        arguments, folder, environment = marshal.load(file)
    if program := os.fork():
        watch(program, line)
    line.close()
    take_over(streams, folder, environment)
    try:
        run(*arguments)
        statuses.append(0)
    except SystemExit as stop:
        if isinstance(stop.code, int | None):
            statuses.append(stop.code or 0)
        raise


if __name__ == "__main__":
    main()
