"""One writer at a time for each session, across tasks, threads, clients and processes."""

import asyncio
import os
import threading
from collections import deque
from collections.abc import AsyncIterator, Hashable
from concurrent.futures import Future, InvalidStateError
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar

from routing_history.errors import InvalidInputError
from routing_history.forks import fork_safe
from routing_history.provider import BeforeWaiting, Store

_MAX_NESTED_WAIT = 60.0
"""Turns in two processes that wait for each other cannot be detected, so such a wait is limited."""


class Ticket(Future[None]):
    """A place in a session's queue. It is done once all earlier ones have left."""

    has_left = False


_lines: dict[Hashable, deque[Ticket]] = {}
_nested_waits: dict[Ticket, tuple[tuple[Ticket, ...], deque[Ticket]]] = {}
"""For a ticket that was taken inside a turn: what that turn holds, and the line that it joined."""
_guard = fork_safe(threading.RLock())
_held: ContextVar[tuple[Ticket, ...]] = ContextVar("held_sessions", default=())

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_lines.clear)


@asynccontextmanager
async def exclusive(
    store: Store, session_id: str, before_waiting: BeforeWaiting | None = None
) -> AsyncIterator[str]:
    """Wait for the session, first come first served. Give the name of this holder."""
    key = store.location, session_id
    ticket = Ticket()
    with _guard:
        line = _lines.setdefault(key, deque())
        holding = _held.get()
        if line and _waits_for(line, holding):
            raise InvalidInputError(
                f"Session {session_id!r} was used from inside its own turn, or from a turn that it "
                "is waiting for, so both would wait forever. From a tool, use a session of the "
                "tool's own, or `dispatch`."
            )
        line.append(ticket)
        must_wait = len(line) > 1
        if must_wait and holding:
            _nested_waits[ticket] = holding, line
    held = _held.set((*holding, ticket))
    try:
        if must_wait:
            if before_waiting:
                await before_waiting()
            await asyncio.wrap_future(ticket)
        max_wait = None if all(each.has_left for each in holding) else _MAX_NESTED_WAIT
        async with store.hold_session(session_id, max_wait, before_waiting) as holder:
            yield holder
    finally:
        ticket.has_left = True
        with _guard:
            _nested_waits.pop(ticket, None)
            was_first = line[0] is ticket
            line.remove(ticket)
            if not line:
                if _lines.get(key) is line:  # A forked child has started its own.
                    del _lines[key]
            elif was_first:
                with suppress(InvalidStateError):  # Cancelled: it will pass its place on itself.
                    line[0].set_result(None)
        _held.reset(held)


def _waits_for(line: deque[Ticket], holding: tuple[Ticket, ...]) -> bool:
    """Whether the turn at the head of a line cannot end before one of these does."""
    return line[0] in holding or any(
        _waits_for(next_line, holding)
        for theirs, next_line in _nested_waits.values()
        if line[0] in theirs
    )
