"""What the client asks of a store."""

from collections.abc import Sequence
from typing import Protocol

from routing_history.record import SessionRecord
from routing_history.sessions import Commit, SessionHead, Snapshot
from routing_history.usage import UsageTotal


class ChatHistoryProvider(Protocol):
    """A store of sessions. It may be called from several threads and event loops at once.

    Failures are raised as `HistoryError`. Two providers that open the same store can say so
    with an equal, hashable `location` attribute; turns through either then share one queue.
    """

    async def load(self, session_id: str) -> Snapshot:
        """The current head and the messages that have not been retracted."""

    async def load_head(self, session_id: str) -> SessionHead | None:
        """The current head alone."""

    async def commit(self, commit: Commit) -> SessionHead:
        """Apply a commit atomically and durably, by the rules of `SessionHead.after`.

        A session that does not exist starts from `SessionHead.new`. A cancelled commit is
        finished or rolled back by the time that it raises.
        """

    async def list_heads(self, *, after: str | None, limit: int) -> Sequence[SessionHead]:
        """A page of sessions, in the order of their ids' code points."""

    async def read_record(self, session_id: str) -> SessionRecord | None:
        """All that is stored for a session."""

    async def write_record(self, record: SessionRecord) -> SessionHead:
        """Create a session from a record, or raise `SessionExistsError`."""

    async def delete(self, session_id: str) -> bool:
        """Erase a session with its usage, and say whether there was one."""

    async def total_usage(self, session_id: str | None) -> Sequence[UsageTotal]:
        """Usage by route and model, for one session or for all."""

    async def aclose(self) -> None:
        """Release connections. A later call opens them again."""
