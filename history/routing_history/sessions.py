"""What is known about a session beside its messages, and the rules for changing it."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from pydantic import JsonValue

from routing_history.errors import SessionConflictError
from routing_history.messages import Message, Value
from routing_history.usage import UsageRecord

RouteSetter = Literal["router", "application"]


class SessionInfo(Value):
    """A session's summary. `route` and `route_set_by` are None while it has no route of its own."""

    id: str
    route: str | None
    route_set_by: RouteSetter | None
    message_count: int
    created_at: datetime
    updated_at: datetime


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
    usage: Sequence[UsageRecord] = ()
    notes: Mapping[str, JsonValue] = field(default_factory=dict)
    """Merged into the session's notes. A value of None removes its key."""
    route: RouteChange | None = None
    expected: Version | None = None
    """Refuse the commit if the messages have moved on from this version."""
    keep_if_late: bool = False
    """For a tool's result: append it even so, and leave the winning turn's version as it is."""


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

    @classmethod
    def new(cls, session_id: str) -> "SessionHead":
        now = datetime.now(UTC)
        version = Version(secrets.token_hex(8))
        return cls(id=session_id, version=version, created_at=now, updated_at=now)

    def after(self, commit: Commit) -> "SessionHead":
        """The head once `commit` is applied. A store calls this while it holds the session."""
        incarnation, revision = self.version
        if self._is_current(commit.expected):
            revision += bool(commit.messages or commit.retract)
        elif not (commit.keep_if_late and commit.expected and commit.expected[0] == incarnation):
            raise SessionConflictError(self.id)
        route, set_by = self.route, self.route_set_by
        if commit.route and (commit.route.by == "application" or set_by != "application"):
            route = commit.route.route
            set_by = None if route is None else commit.route.by
        notes = {**self.notes, **commit.notes}
        return SessionHead(
            id=self.id,
            version=Version(incarnation, revision),
            route=route,
            route_set_by=set_by,
            notes={key: value for key, value in notes.items() if value is not None},
            message_count=max(self.message_count - commit.retract, 0) + len(commit.messages),
            created_at=self.created_at,
            updated_at=datetime.now(UTC),
        )

    def info(self) -> SessionInfo:
        return SessionInfo.model_validate(self, from_attributes=True)

    def _is_current(self, expected: Version | None) -> bool:
        # Setting a route creates the session, which must not fail a first turn that is under way.
        return expected in (None, self.version) or (
            expected is not None and expected.revision == self.version.revision == 0
        )


class Snapshot(NamedTuple):
    """A session at one moment. `head` is None if it does not exist."""

    head: SessionHead | None = None
    messages: Sequence[Message] = ()
