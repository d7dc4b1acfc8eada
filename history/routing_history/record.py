"""A whole session as one value. Its JSON form is the export format."""

from datetime import datetime
from typing import Literal

from pydantic import Field, JsonValue

from routing_history.messages import Message, Value
from routing_history.sessions import RouteSetter
from routing_history.usage import UsageRecord


class LogEntry(Value):
    """A message as it stands in the log."""

    message: Message
    created_at: datetime
    retracted_at: datetime | None = None


class SessionRecord(Value):
    """All that is stored for a session, retracted messages included."""

    format: Literal["routing-client-session"] = "routing-client-session"
    version: Literal[1] = 1
    id: str
    route: str | None = None
    route_set_by: RouteSetter | None = None
    notes: dict[str, JsonValue] = Field(default_factory=dict)
    created_at: datetime
    updated_at: datetime
    log: tuple[LogEntry, ...] = ()
    usage: tuple[UsageRecord, ...] = ()
