"""Leaving a forked child a library that works.

A child inherits its parent's memory and only the thread that forked. Whatever another thread held
at that moment, such as a lock or a half-imported module, would stay held for ever. So a fork first
waits for those threads to reach a safe point, and the child then starts afresh.

Every use of a private name of Python's own library is in this module. A test checks each one.
"""

import _imp
import concurrent.futures.thread  # noqa: F401  # See the last comment in this file.
import logging
import os
import sys
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from traceback import walk_stack
from types import FrameType
from typing import Any, TypeVar

LockT = TypeVar("LockT", bound="threading.Lock | threading.RLock")

MAX_WAIT = 30.0
"""How many seconds a fork waits for slow work, such as the import of an SDK."""

gate = threading.RLock()
"""Held while a fork is prepared and made. Work that must not begin meanwhile passes through it."""

_PACKAGES = ("routing_client", "routing_adapters", "routing_history")
_Methods = dict[object, tuple[weakref.ref[Any], Callable[[Any], object]]]

_logging_lock: Any = vars(logging)["_lock"]
_locks: dict[weakref.ref[Any], float] = {}
_before: _Methods = {}
_in_child: _Methods = {}
_held = ExitStack()


def fork_safe(lock: LockT, *, wait: float = 1.0) -> LockT:
    """Register a lock, so that it is free in a forked child, and return it.

    A fork waits up to `wait` seconds for the lock's holder, so the child does not find a short
    change half made. Longer work under the lock must be safe for the child to begin again.
    """
    _locks[weakref.ref(lock, _locks.pop)] = wait
    return lock


def before_fork(method: Callable[[], object]) -> None:
    """Call a bound method before each fork, with the `gate` held, while its object lives."""
    _register(_before, method)


def after_fork_in_child(method: Callable[[], object]) -> None:
    """Call a bound method first thing in each forked child, while its object lives."""
    _register(_in_child, method)


def wait_until(is_ready: Callable[[], bool], seconds: float) -> None:
    """Poll until the other threads are ready for a fork, or the time is up."""
    deadline = time.monotonic() + seconds
    while not is_ready() and time.monotonic() < deadline:
        time.sleep(0.002)


def _register(methods: _Methods, method: Any) -> None:
    key = object()
    methods[key] = weakref.ref(method.__self__, lambda _: methods.pop(key)), method.__func__


def _call(methods: _Methods) -> None:
    for reference, function in methods.copy().values():
        if (owner := reference()) is not None:
            function(owner)


def _prepare() -> None:
    gate.acquire()
    _call(_before)
    for reference, wait in _locks.copy().items():
        if (lock := reference()) and lock.acquire(timeout=wait):
            _held.callback(lock.release)
    wait_until(_pause_imports, MAX_WAIT)


def _pause_imports() -> bool:
    """Keep new imports from starting, unless one that this library started is still running."""
    with ExitStack() as locks:
        # Python's own fork takes these two in this order, and the other order could deadlock.
        locks.enter_context(_logging_lock)
        _imp.acquire_lock()
        locks.callback(_imp.release_lock)
        frames = sys._current_frames()
        del frames[threading.get_ident()]
        if any(map(_is_loading, frames.values())):
            return False
        _held.push(locks.pop_all())
        return True


def _is_loading(innermost: FrameType) -> bool:
    """Whether a thread is in an import that this library caused, directly or through an SDK."""
    loading = False
    for frame, _ in walk_stack(innermost):
        module = str(frame.f_globals.get("__name__"))
        # In Python 3.11, a cached property is computed under a lock that all instances share.
        if module == "importlib._bootstrap" or frame.f_code is cached_property.__get__.__code__:
            loading = True
        elif loading and module.partition(".")[0] in _PACKAGES:
            return True
    return False


def _resume_parent() -> None:
    try:
        _held.close()
    finally:
        gate.release()


def _start_child() -> None:
    _logging_lock.acquire()  # `logging` has renewed it already, and `_held` will release it.
    _held.close()
    locks: list[Any] = [gate, _logging_lock, *(each() for each in _locks.copy())]
    for lock in filter(None, locks):
        lock._at_fork_reinit()
    _call(_in_child)


# The hooks of `logging` and `concurrent.futures` take locks that the threads we wait for may need.
# Both were imported above, because hooks that were registered earlier run later.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_prepare, after_in_parent=_resume_parent, after_in_child=_start_child
    )
