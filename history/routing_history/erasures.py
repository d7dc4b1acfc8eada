"""Telling this process's caches of conversations that a store has erased some."""

import threading
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary, WeakMethod

from routing_history.forks import fork_safe

_listeners: WeakKeyDictionary[object, tuple[int, WeakMethod[Any]]] = WeakKeyDictionary()
_lock = fork_safe(threading.Lock())


def after_erasure(store: object, method: Callable[[], object]) -> None:
    """Call a bound method after each erasure in a built-in store, while its object lives.

    Other processes are not told, so a cache must still check the store before it serves a value.
    """
    listener = WeakMethod(method)
    with _lock:
        _listeners[getattr(method, "__self__")] = id(store), listener  # noqa: B009


def announce_erasure(store: object) -> None:
    with _lock:
        methods = [method() for store_id, method in _listeners.values() if store_id == id(store)]
    for method in filter(None, methods):
        method()
