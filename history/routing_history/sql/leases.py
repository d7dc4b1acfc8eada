"""A queue for each session across processes.

The process whose turn it is holds a lease: a row with an expiry, which a thread renews for as long
as the turn runs. Others poll. The row also names the first of them, and is handed to that one, so
that a busy process cannot starve it. A lease only saves wasted model calls: whether a commit is
stored is still decided by the session's version.
"""

from __future__ import annotations

import asyncio
import hashlib
import os
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from typing import TYPE_CHECKING

from routing_history import forks, holders
from routing_history.errors import HistoryError, InvalidInputError
from routing_history.provider import BeforeWaiting
from routing_history.sql.workers import Workers

if TYPE_CHECKING:
    from routing_history.sql.database import Database

_LONGEST_PAUSE = 0.1
_HANDOVER_SECONDS = 2
"""How long a lease waits for the waiter that it was handed to, which may have died."""

_TAKE = (
    "INSERT INTO routing_client_leases AS lease (session, holder, expires_at)"
    " VALUES (:session, :holder, {now} + :seconds) ON CONFLICT (session) DO UPDATE"
    " SET holder = excluded.holder, expires_at = excluded.expires_at,"
    " waiter = nullif(lease.waiter, excluded.holder)"
    " WHERE lease.expires_at < {now} OR lease.holder IN (excluded.holder, :gone)"
)
_READ = "SELECT holder, waiter FROM routing_client_leases WHERE session = :session"
_WAIT = (
    "UPDATE routing_client_leases SET waiter = :holder WHERE session = :session AND waiter IS NULL"
)
_STOP_WAITING = (
    "UPDATE routing_client_leases SET waiter = NULL WHERE session = :session AND waiter = :holder"
)
_OURS = "WHERE session = :session AND holder = :holder"
_RENEW = f"UPDATE routing_client_leases SET expires_at = {{now}} + :seconds {_OURS}"
_FIND_UNEXPIRED = f"SELECT 1 FROM routing_client_leases {_OURS} AND expires_at >= {{now}}"
_RELEASE = f"DELETE FROM routing_client_leases {_OURS} AND waiter IS NULL"
_HAND_OVER = (
    "UPDATE routing_client_leases SET holder = coalesce(waiter, ''), waiter = NULL,"
    f" expires_at = {{now}} + {_HANDOVER_SECONDS} {_OURS}"
)
_REMOVE_EXPIRED = "DELETE FROM routing_client_leases WHERE expires_at < {now}"


class Leases:
    """The leases that one provider holds, and the thread that renews them."""

    def __init__(self, database: Database, workers: Workers, seconds: float) -> None:
        self.database, self.workers, self.seconds = database, workers, seconds
        self._lock = forks.fork_safe(threading.Lock())
        self._held: set[Lease] = set()
        self._renewer: threading.Thread | None = None
        self._closing = threading.Event()
        forks.after_fork_in_child(self._start_afresh)

    def keep(self, lease: Lease) -> None:
        with self._lock:
            self._held.add(lease)
            if self._renewer is None or not self._renewer.is_alive():
                self._closing = threading.Event()
                self._renewer = threading.Thread(
                    target=self._renew, args=[self._closing], name="routing-history-leases"
                )
                self._renewer.daemon = True
                self._renewer.start()

    def is_held(self, session_id: str, holder: str) -> bool:
        """Whether this holder is still at work. It may block."""
        is_alive = holders.is_alive(holder)
        if is_alive is False or holders.is_local(holder):
            return bool(is_alive)
        values = {"session": _key_of(session_id), "holder": holder}
        return self.database.run_on_leases(_FIND_UNEXPIRED, values)[1] is not None

    def let_go(self, lease: Lease) -> None:
        self._held.discard(lease)

    def close(self) -> None:
        """End the thread, unless a turn still needs it."""
        with self._lock:
            if self._held or (renewer := self._renewer) is None:
                return
            self._renewer = None
            self._closing.set()
        renewer.join()

    def _renew(self, closing: threading.Event) -> None:
        # This is a thread, so that a tool that blocks the event loop keeps its session too.
        while not closing.wait(self.seconds / 4):
            with self._lock:
                if not (held := self._held.copy()):
                    if not closing.is_set():
                        self._renewer = None
                    return
            with suppress(HistoryError):  # There are two more tries before the leases expire.
                for lease in held:
                    lease.run(_RENEW)
                self.database.run_on_leases(_REMOVE_EXPIRED, {})

    def _start_afresh(self) -> None:
        self._held, self._renewer = set(), None


class Lease:
    """Waits for a session on entry, and frees it on exit."""

    def __init__(
        self,
        leases: Leases,
        session_id: str,
        max_wait: float | None,
        before_waiting: BeforeWaiting | None,
    ) -> None:
        self._leases, self._database = leases, leases.database
        self._session_id, self._max_wait = session_id, max_wait
        self._before_waiting = before_waiting
        self._session = _key_of(session_id)
        self._pid = os.getpid()
        self._holder = holders.new_holder()
        self._attempt: Future[bool] | None = None

    async def __aenter__(self) -> str:
        if not self._database.is_prepared:
            await self._leases.workers.read(self._database.prepare)
        holders.active.add(self._holder)
        try:
            started_at, pause = time.monotonic(), 0.005
            while not await self._try_to_take():
                if self._before_waiting:
                    await self._before_waiting()
                    self._before_waiting = None
                if self._max_wait and time.monotonic() - started_at > self._max_wait:
                    raise InvalidInputError(
                        f"Session {self._session_id!r} was used from inside a turn, and another "
                        f"process has held it for {self._max_wait:g} seconds, perhaps waiting for "
                        "this one. From a tool, use a session of the tool's own, or `dispatch`."
                    )
                await asyncio.sleep(pause)
                pause = min(pause * 1.5, _LONGEST_PAUSE)
            self._leases.keep(self)
            return self._holder
        except BaseException:
            holders.active.discard(self._holder)
            self._leases.workers.start(self._give_up)
            raise

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._leases.let_go(self)
        holders.active.discard(self._holder)
        if self._pid != os.getpid():  # A forked child leaves its parent's lease alone.
            return
        if self._database.has_local_leases:
            self._release()
            return
        job = self._leases.workers.start(self._release)
        # A server in trouble must not hold up the turn's outcome, and the lease expires anyway.
        if kind is not GeneratorExit:
            await asyncio.wait([asyncio.wrap_future(job)], timeout=self._database.timeout / 10)

    def run(self, statement: str, gone: str = "") -> int:
        seconds = self._leases.seconds
        values = {
            "session": self._session,
            "holder": self._holder,
            "gone": gone,
            "seconds": seconds,
        }
        changed, _ = self._database.run_on_leases(statement, values)
        return changed

    async def _try_to_take(self) -> bool:
        if self._database.has_local_leases:
            try:
                return self._take()
            except HistoryError:
                # The file is busy or unusable. The turn goes on under the version check alone.
                return True
        self._attempt = self._leases.workers.start(self._take)
        return await asyncio.wrap_future(self._attempt)

    def _take(self) -> bool:
        if self.run(_TAKE):
            return True
        _, row = self._database.run_on_leases(_READ, {"session": self._session})
        if row and holders.is_alive(row[0]) is False:
            return bool(self.run(_TAKE, gone=row[0]))
        if row and row[1] is None:
            self.run(_WAIT)
        return False

    def _release(self) -> None:
        with suppress(HistoryError):
            if not self.run(_RELEASE):
                self.run(_HAND_OVER)

    def _give_up(self) -> None:
        """Undo a wait that was cancelled, and whose last attempt may yet succeed."""
        with suppress(HistoryError):
            if self._attempt and not self._attempt.cancelled():
                self._attempt.result()
            self.run(_STOP_WAITING)
            self._release()


def _key_of(session_id: str) -> str:
    return hashlib.blake2b(session_id.encode(), digest_size=12).hexdigest()
