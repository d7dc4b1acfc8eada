"""What a session remembers about a route, so that a refusal or a summary is paid for once."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any, Self

from pydantic import BaseModel, ValidationError

from routing_client.core.routes import Route
from routing_client.turns.journal import Journal
from routing_history.messages import Message, Value

_NOTE = "route:"
_SAMPLES = 16


class Checkpoint(Value):
    """A place in a history. It is void in another history, such as a transcript that was edited."""

    position: int = 0
    digest: str = ""

    @classmethod
    def at(cls, messages: Sequence[Message], position: int) -> Self:
        # A sample from all along the history, as reading the whole would slow every turn.
        step = (position // _SAMPLES) | 1
        sample = [messages[index] for index in range(position - 1, -1, -step)]
        said = repr([(message.role, message.text[:1000]) for message in sample])
        return cls(position=position, digest=hashlib.sha256(said.encode()).hexdigest()[:16])

    def find(self, messages: Sequence[Message]) -> int:
        """The position, or 0 if these messages do not have this place."""
        holds = 0 < self.position <= len(messages) and self == self.at(messages, self.position)
        return self.position if holds else 0


_START = Checkpoint()


class RouteMemory(BaseModel):
    """Stored in the session's notes. All of it can be found out again."""

    model: str
    context_window: int | None = None
    fits_from: Checkpoint = _START
    """Moved on each time that the provider says that a request is too long."""
    reasoning_from: Checkpoint = _START
    summary: str = ""
    summary_to: Checkpoint = _START

    @classmethod
    def load(cls, journal: Journal | None, route: Route) -> "RouteMemory":
        model, window = route.origin.model, route.profile.context_window
        stored = _read(journal.notes.get(f"{_NOTE}{route.name}")) if journal else None
        if stored and (stored.model, stored.context_window) == (model, window):
            return stored
        return cls(model=model, context_window=window)

    def store(self, journal: Journal | None, route: Route) -> None:
        if journal:
            journal.set_note(f"{_NOTE}{route.name}", self.model_dump(exclude_defaults=True))


def notes_past(notes: Mapping[str, Any], message_count: int) -> list[str]:
    """The notes that speak of messages beyond these, and so must go when the history is cut."""
    memories = {key: _read(note) for key, note in notes.items() if key.startswith(_NOTE)}
    return [
        key
        for key, m in memories.items()
        if m
        and max(m.fits_from.position, m.reasoning_from.position, m.summary_to.position)
        > message_count
    ]


def _read(note: object) -> RouteMemory | None:
    try:
        return RouteMemory.model_validate(note) if note else None
    except ValidationError:
        return None
