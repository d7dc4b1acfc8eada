"""Holding off Python's cycle collector while a long history becomes objects."""

import gc
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_MANY_MESSAGES = 1_000
_paused = threading.Lock()


@contextmanager
def collection_paused(message_count: int) -> Iterator[None]:
    """So many new objects set off several full collections, which free none of them."""
    if message_count < _MANY_MESSAGES or not gc.isenabled() or not _paused.acquire(blocking=False):
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        _resume()


def _resume() -> None:
    if _paused.locked():
        gc.enable()
        _paused.release()


if hasattr(os, "register_at_fork"):  # The thread that paused it does not exist in a child.
    os.register_at_fork(after_in_child=_resume)
