"""What the client asks of a store."""

from collections.abc import Awaitable, Callable, Collection, Hashable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from datetime import date, datetime
from typing import Protocol

from pydantic import JsonValue

from routing_history.record import SessionRecord
from routing_history.sessions import (
    Commit,
    ListPosition,
    Owner,
    RouteMove,
    SessionFilter,
    SessionHead,
    SessionOrder,
    Snapshot,
)
from routing_history.totals import TrialTotals, TurnTotals
from routing_history.turns import TurnRecord
from routing_history.usage import Spending, UsageRecord, UsageTotal

BeforeWaiting = Callable[[], Awaitable[None]]
"""Called if a session is not free at once."""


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


class ExtendedHistoryProvider(ChatHistoryProvider, Protocol):
    """A store that also serves titles, metadata, search, erasure, budgets and the gateway.

    Beside these methods, it honours a commit's `retract_from`, `title` and `metadata`.
    """

    async def find_heads(
        self,
        sessions: SessionFilter,
        *,
        search: str | None = None,
        order: SessionOrder = "id",
        after: ListPosition | None = None,
        limit: int = 100,
    ) -> Sequence[SessionHead]:
        """A page of the sessions that match and that hold every word of `search`.

        The order "recent" is that of `(updated_at, id)`, descending.
        """

    async def erase(self, sessions: SessionFilter, *, keep_usage: bool = False) -> int:
        """Erase the sessions that match, with their values, and say how many there were.

        A value with no session matches by its owner and by the time at which it was stored.
        Usage that is kept still matches its session's id and metadata, here and in `sum_usage`.
        """

    async def add_usage(
        self, session_id: str, usage: Sequence[UsageRecord], metadata: Mapping[str, str]
    ) -> None:
        """Record calls without creating or changing a session.

        `metadata` names their owners if the session does not exist.
        """

    async def sum_usage(
        self,
        sessions: SessionFilter,
        *,
        since: datetime | None = None,
        until: datetime | None = None,
        by_day: bool = False,
    ) -> Sequence[UsageTotal]:
        """The usage from `since` up to but not including `until`, by day, route and model."""

    async def read_spending(self, spender: str | Owner, since: date | None = None) -> Spending:
        """What a session id or an owner has spent, in all or from the start of a day in UTC.

        Only `commit` and `add_usage` add to it, and nothing takes from it. A call counts for its
        session, for that session's owners and for its own `shared_spenders`.
        """

    async def put_values(
        self,
        values: Mapping[str, JsonValue],
        *,
        ttl: float,
        session_id: str | None = None,
        owner: Owner | None = None,
    ) -> None:
        """Keep values for `ttl` seconds, or until that session or that owner is erased.

        For a session that does not exist, nothing is kept. A call with no values removes all
        those that have expired.
        """

    async def get_values(self, keys: Sequence[str]) -> dict[str, JsonValue]:
        """The values of those keys that are stored and have not expired."""


class Store(ExtendedHistoryProvider, Protocol):
    """All that the client uses. The built-in stores have it, and `as_store` fills in for others.

    Beside these methods, it honours a commit's `turn` and `turn_id`, and a record's `turns`. A
    commit with both `turn` and `retract_from` marks the turns whose messages it takes back as
    replaced, unless they had failed.
    """

    @property
    def location(self) -> Hashable:
        """Equal for two stores of the same data."""

    def hold_session(
        self,
        session_id: str,
        max_wait: float | None = None,
        before_waiting: BeforeWaiting | None = None,
    ) -> AbstractAsyncContextManager[str]:
        """Wait until no other process holds a session, and give a name for this holder."""

    async def is_held(self, session_id: str, holder: str) -> bool:
        """Whether that holder still has the session."""

    async def find_turn(self, session_id: str, turn_id: str | None = None) -> TurnRecord | None:
        """The stored record of a turn, by default the latest."""

    async def append_updates(
        self, session_id: str, turn_id: str, feed: str, position: int, chunk: str
    ) -> None:
        """Buffer a chunk of a detached turn's updates, unless that turn is no longer running.

        The commit that ends the turn removes its buffer. A position is written only once.
        """

    async def read_updates(self, session_id: str, feed: str, start: int) -> Sequence[str]:
        """The chunks of a buffer from a position on."""

    async def set_score(
        self, session_id: str, turn_id: str, name: str, value: float | None
    ) -> bool:
        """Set a turn's score, or remove it with None. Say whether there is such a turn."""

    async def sum_turns(
        self, sessions: SessionFilter, since: datetime | None, until: datetime | None
    ) -> TurnTotals:
        """The sums over the turns that began from `since` up to but not including `until`."""

    async def sample_turns(
        self, sessions: SessionFilter, limit: int, except_routes: Collection[str]
    ) -> Sequence[tuple[str, str]]:
        """The sessions' and turns' ids of a random choice of logged answers from other routes."""

    async def sum_trial(self, trial: str, score: str) -> TrialTotals:
        """The sums over the turns that were assigned to a side of this trial."""

    async def is_rolled_back(self, trial: str) -> bool:
        """Whether `roll_back` was ever called for it. No erasure undoes that."""

    async def roll_back(self, trial: str) -> None:
        """Store that a trial has ended against its candidate."""

    async def move_sessions(self, sessions: SessionFilter, moves: Sequence[RouteMove]) -> int:
        """Apply the moves at once, and say to how many sessions. None fits two of them."""
