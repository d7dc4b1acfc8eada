"""One writer at a time for each session, across this process's tasks, threads and clients."""

import asyncio
import os
import threading
from collections import deque
from collections.abc import AsyncIterator, Hashable
from concurrent.futures import Future, InvalidStateError
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar

from routing_history.errors import InvalidInputError
from routing_history.provider import ChatHistoryProvider

_lines: dict[Hashable, deque[Future[None]]] = {}
_guard = threading.RLock()
_held: ContextVar[tuple[Future[None], ...]] = ContextVar("held_sessions", default=())

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_lines.clear)


@asynccontextmanager
async def exclusive(history: ChatHistoryProvider, session_id: str) -> AsyncIterator[None]:
    """Wait for the session, first come first served."""
    key = getattr(history, "location", None) or id(history), session_id
    ticket: Future[None] = Future()
    with _guard:
        line = _lines.setdefault(key, deque())
        if line and line[0] in _held.get():
            raise InvalidInputError(
                f"Session {session_id!r} was used from inside its own turn, which would wait for "
                "itself forever. From a tool, use another session id, or `dispatch`."
            )
        line.append(ticket)
        must_wait = len(line) > 1
    held = _held.set((*_held.get(), ticket))
    try:
        if must_wait:
            await asyncio.wrap_future(ticket)
        yield
    finally:
        with _guard:
            was_first = line[0] is ticket
            line.remove(ticket)
            if not line:
                _lines.pop(key, None)
            elif was_first:
                with suppress(InvalidStateError):  # Cancelled: it will pass its place on itself.
                    line[0].set_result(None)
        _held.reset(held)
