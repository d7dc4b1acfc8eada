"""Names for those who hold a session, which also tell whether their process still lives."""

import itertools
import os
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from pathlib import Path

_numbers = itertools.count()
active: set[str] = set()
"""The holders and waiters in this process."""


def new_holder() -> str:
    return f"{_process_name(os.getpid())} {next(_numbers)}"


@asynccontextmanager
async def holding() -> AsyncIterator[str]:
    """A holder that is alive for the block, for a store that has no leases."""
    active.add(holder := new_holder())
    try:
        yield holder
    finally:
        active.discard(holder)


def is_local(holder: str) -> bool:
    return holder.startswith(_process_name(os.getpid()))


def is_alive(holder: str) -> bool | None:
    """Whether a holder may still be at work, or None if it is on another machine."""
    if not holder or is_local(holder):
        return holder in active
    scope, pid, *_ = holder.split()
    if scope != _process_name(os.getpid()).split()[0]:
        return None
    try:
        os.kill(int(pid), 0)  # Signal 0 only asks whether the process exists.
    except OSError as error:
        return not isinstance(error, ProcessLookupError)
    return True


@cache
def _process_name(pid: int) -> str:
    """A name for this process. On Linux, it also says among which processes `pid` has a meaning."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        scope = f"{boot}:{os.stat('/proc/self/ns/pid').st_ino}"
    except OSError:
        scope = secrets.token_hex(8)
    return f"{scope} {pid} {secrets.token_hex(4)}"
