"""What is known about a session beside its messages, and the rules for changing it."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

from pydantic import Field, JsonValue

from routing_history.errors import SessionConflictError
from routing_history.limits import check_description, check_names, check_storable
from routing_history.messages import Message, Value
from routing_history.turns import TurnRecord
from routing_history.usage import UsageRecord

RouteSetter = Literal["router", "application"]
SessionOrder = Literal["id", "recent"]
Owner = tuple[str, str]
"""A metadata key and its value, such as `("user", "u1")`."""

_REMOVED_KEYS = "removed_metadata"


class SessionInfo(Value):
    """A session's summary. `route` and `route_set_by` are None while it has no route of its own."""

    id: str
    route: str | None
    route_set_by: RouteSetter | None
    message_count: int
    created_at: datetime
    updated_at: datetime
    """Its last turn, or the last change to its messages. A new route or title is neither."""
    title: str | None = None
    metadata: dict[str, str] = Field(default_factory=dict)


@dataclass(frozen=True, slots=True, kw_only=True)
class SessionFilter:
    """The sessions that meet all of these conditions. The default is every session."""

    session_id: str | None = None
    where: Mapping[str, str] = field(default_factory=dict)
    """The session's metadata has each of these values."""
    before: datetime | None = None
    """The session was last active before this moment."""

    @property
    def whole_owner(self) -> Owner | None:
        """The owner, if the filter selects all that one owner has. A user's store may ask this."""
        is_whole = len(self.where) == 1 and self.session_id is None and self.before is None
        return next(iter(self.where.items())) if is_whole else None


class ListPosition(NamedTuple):
    """Where a page of sessions ended. The time is needed only for the order "recent"."""

    id: str
    updated_at: datetime | None = None


class Version(NamedTuple):
    """Which messages a turn has seen. A deleted and recreated session is a new incarnation."""

    incarnation: str = ""
    revision: int = 0


class RouteChange(NamedTuple):
    """Set a session's route, or clear it with None."""

    route: str | None
    by: RouteSetter


@dataclass(frozen=True, slots=True, kw_only=True)
class Commit:
    """Changes to one session, which are stored together or not at all."""

    session_id: str
    messages: Sequence[Message] = ()
    retract: int = 0
    """How many of the last messages to take back before appending. They stay on record."""
    retract_from: int | None = None
    """In place of `retract`, for an extended store: take back all but this many messages."""
    usage: Sequence[UsageRecord] = ()
    notes: Mapping[str, JsonValue] = field(default_factory=dict)
    """Merged into the session's notes. A value of None removes its key."""
    route: RouteChange | None = None
    expected: Version | None = None
    """Refuse the commit if the messages have moved on from this version."""
    keep_if_late: bool = False
    """For a tool's result: append it even so, and leave the winning turn's version as it is."""
    is_exclusive: bool = False
    """Move the version on even without messages, so that only one of two racing commits lands."""
    turn_id: str | None = None
    """The turn that the messages belong to."""
    turn: TurnRecord | None = None
    """Its record, to add or to put in place of the stored one. Only a built-in store gets it."""
    is_durable: bool = True
    """If False, the commit must survive the process, but need not be synced to the disk."""
    title: str | None = None
    """For an extended store: the new title, or "" to remove it."""
    metadata: Mapping[str, str | None] = field(default_factory=dict)
    """For an extended store: merged into the metadata. A value of None removes its key."""

    def may_overwrite(self, stored: TurnRecord) -> bool:
        """A process that has lost the session must not undo the record of the one that took it."""
        return not self.keep_if_late or (
            self.turn is not None and self.turn.holder == stored.holder
        )

    def retracted(self, message_count: int) -> int:
        """How many messages this takes back from a session that has `message_count`."""
        if self.retract_from is None:
            return min(self.retract, message_count)
        return max(message_count - self.retract_from, 0)


@dataclass(frozen=True, slots=True, kw_only=True)
class SessionHead:
    """Everything about a session except its messages and usage."""

    id: str
    version: Version
    route: str | None = None
    route_set_by: RouteSetter | None = None
    notes: Mapping[str, JsonValue] = field(default_factory=dict)
    """The client's own small records, such as a summary of the turns that no longer fit."""
    message_count: int = 0
    created_at: datetime
    updated_at: datetime
    title: str | None = None
    metadata: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def new(cls, session_id: str) -> "SessionHead":
        now = datetime.now(UTC)
        version = Version(secrets.token_hex(8))
        return cls(id=session_id, version=version, created_at=now, updated_at=now)

    def after(self, commit: Commit) -> "SessionHead":
        """The head once `commit` is applied. A store calls this while it holds the session.

        Raises:
            SessionConflictError: The commit is out of date.
            InvalidInputError: The commit holds something that not every store could keep.
        """
        check_storable([*commit.messages, *commit.notes, *commit.notes.values()])
        check_names(commit.usage, self.id, commit.turn_id, commit.route and commit.route.route)
        incarnation, revision = self.version
        retracted = commit.retracted(self.message_count)
        changes_log = bool(commit.messages or commit.retract or retracted)
        if self._is_current(commit.expected):
            revision += changes_log or commit.is_exclusive
        elif not (commit.keep_if_late and commit.expected and commit.expected[0] == incarnation):
            raise SessionConflictError(self.id)
        route, set_by = self.route, self.route_set_by
        if commit.route and (commit.route.by == "application" or set_by != "application"):
            route = commit.route.route
            set_by = None if route is None else commit.route.by
        notes: dict[str, Any] = {**self.notes, **commit.notes}
        is_activity = changes_log or commit.usage or commit.turn_id
        title, metadata = self.title, self.metadata
        if commit.title is not None or commit.metadata:
            title = title if commit.title is None else commit.title or None
            metadata = {k: v for k, v in {**metadata, **commit.metadata}.items() if v is not None}
            check_description(title, metadata)
            if removed := self.metadata.keys() - metadata.keys():
                notes[_REMOVED_KEYS] = sorted(removed.union(self._names(_REMOVED_KEYS)))
        return SessionHead(
            id=self.id,
            version=Version(incarnation, revision),
            route=route,
            route_set_by=set_by,
            notes={key: value for key, value in notes.items() if value is not None},
            message_count=self.message_count - retracted + len(commit.messages),
            created_at=self.created_at,
            updated_at=datetime.now(UTC) if is_activity else self.updated_at,
            title=title,
            metadata=metadata,
        )

    def first_owners(self, commit: Commit) -> list[Owner]:
        """The owners that `commit` names under keys that the session never had.

        They are charged what it has spent so far, which nobody was charged under those keys.
        """
        had = {*self.metadata, *self._names(_REMOVED_KEYS)}
        return [(k, v) for k, v in commit.metadata.items() if v is not None and k not in had]

    def info(self) -> SessionInfo:
        return SessionInfo.model_validate(self, from_attributes=True)

    def _is_current(self, expected: Version | None) -> bool:
        # Setting a route creates the session, which must not fail a first turn that is under way.
        return expected in (None, self.version) or (
            expected == Version() and self.version.revision == 0
        )

    def _names(self, note: str) -> list[str]:
        names = self.notes.get(note)
        return list(map(str, names)) if isinstance(names, list) else []


@dataclass(frozen=True, slots=True, kw_only=True)
class RouteMove:
    """A change to the sessions that have one of `routes`, and `note` if that is given."""

    routes: Sequence[str | None]
    note: tuple[str, str] | None = None
    """A key and its value."""
    new_note: str | None = None
    change: RouteChange | None = None

    def commit_for(self, head: SessionHead) -> Commit | None:
        """None if it does not apply to this session."""
        if head.route not in self.routes or (
            self.note and head.notes.get(self.note[0]) != self.note[1]
        ):
            return None
        notes = {self.note[0]: self.new_note} if self.note else {}
        return Commit(
            session_id=head.id,
            notes=notes,
            route=self.change,
            expected=head.version,
            keep_if_late=True,
        )


class Snapshot(NamedTuple):
    """A session at one moment. `head` is None if it does not exist."""

    head: SessionHead | None = None
    messages: Sequence[Message] = ()
