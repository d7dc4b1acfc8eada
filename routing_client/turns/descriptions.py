"""Where descriptions of attachments are kept, so that each is paid for once and can be erased."""

import logging
import secrets
import threading
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress

from cachetools import TTLCache

from routing_client.calls.scope import DescriptionStore
from routing_client.turns.base_writer import DispatchWriter, Writer
from routing_client.turns.writer import TurnWriter
from routing_history.erasures import after_erasure
from routing_history.errors import HistoryError
from routing_history.forks import fork_safe
from routing_history.limits import MIB
from routing_history.provider import Store
from routing_history.sessions import Commit, SessionHead

_PREFIX = "description:"
_AS_LONG_AS_THE_SESSION = 1000 * 365 * 24 * 3600.0
_SECONDS_WITHOUT_SESSION = 3600.0

logger = logging.getLogger(__name__)


class SessionDescriptions:
    """Values of one session. Without a writer, as in a preview, they are only read."""

    def __init__(
        self, store: Store, head: SessionHead | None, writer: Writer | None = None
    ) -> None:
        self._store, self._found, self._writer = store, head, writer

    @property
    def _head(self) -> SessionHead | None:
        return self._writer.latest_head if self._writer else self._found

    async def load(self, keys: Sequence[str]) -> Mapping[str, str]:
        if not (head := self._head):
            return {}
        values = await self._store.get_values([_value_key(head, key) for key in keys])
        found = {k: values.get(_value_key(head, k)) or head.notes.get(_PREFIX + k) for k in keys}
        return {key: text for key, text in found.items() if isinstance(text, str)}

    async def keep(self, key: str, description: str) -> None:
        store, writer = self._store, self._writer
        if not (writer and writer.session_id):
            return
        try:
            if not (head := self._head):  # A first `dispatch` would create it only at its end.
                head = writer.latest_head = await store.commit(Commit(session_id=writer.session_id))
            value = {_value_key(head, key): description}
            await store.put_values(value, ttl=_AS_LONG_AS_THE_SESSION, session_id=head.id)
            if not await store.get_values(list(value)):  # A store that is not extended keeps none.
                writer.set_note(_PREFIX + key, description)
        except HistoryError as error:  # This turn can still use it.
            logger.warning("A description could not be stored: %s", type(error).__name__)


def _value_key(head: SessionHead, key: str) -> str:
    return f"{_PREFIX}{key}:{head.version.incarnation}:{head.id}"


class RecentDescriptions:
    """One client's, for calls with no session. They stay in memory, and any erasure drops them."""

    def __init__(self, store: Store) -> None:
        self.lock = fork_safe(threading.Lock())
        self.texts: TTLCache[Hashable, str] = TTLCache(
            16 * MIB, _SECONDS_WITHOUT_SESSION, getsizeof=lambda text: len(text) + 1024
        )
        self.erasures = 0
        after_erasure(store, self._clear)

    def _clear(self) -> None:
        with self.lock:
            self.texts.clear()
            self.erasures += 1


class _CallerDescriptions:
    """The recent descriptions that were made for calls with the same metadata."""

    def __init__(self, store: Store, recent: RecentDescriptions, writer: Writer) -> None:
        self._store, self._recent, self._writer = store, recent, writer
        self._erasures = recent.erasures
        self._caller: Hashable = None

    async def load(self, keys: Sequence[str]) -> Mapping[str, str]:
        with suppress(HistoryError):  # A call with no session can be answered without the store.
            self._caller = self._caller or (self._writer.session_id, await self._owners())
        with self._recent.lock:
            return {k: text for k in keys if (text := self._recent.texts.get((self._caller, k)))}

    async def keep(self, key: str, description: str) -> None:
        with self._recent.lock:
            if self._caller and self._erasures == self._recent.erasures:
                self._recent.texts[self._caller, key] = description

    async def _owners(self) -> Hashable:
        """Each owner with a stored mark, which is another once any process has erased them."""
        marks = []
        for owner in sorted(self._writer.metadata.items()):
            name = f"{_PREFIX}{owner!r}"
            if not (mark := await self._store.get_values([name])):
                new = {name: secrets.token_hex(16)}
                await self._store.put_values(new, ttl=24 * _SECONDS_WITHOUT_SESSION, owner=owner)
                mark = await self._store.get_values([name])
            marks.append((owner, str(mark.get(name))))
        return tuple(marks)


def descriptions_for(store: Store, recent: RecentDescriptions, writer: Writer) -> DescriptionStore:
    """A caller's side call must not create its session, so it may have none to keep them with."""
    if writer.head or isinstance(writer, TurnWriter | DispatchWriter):
        return SessionDescriptions(store, writer.head, writer)
    return _CallerDescriptions(store, recent, writer)
