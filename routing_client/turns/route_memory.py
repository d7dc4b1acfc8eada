"""What a session remembers about a route, so that a refusal or a summary is paid for once."""

import hashlib
from collections.abc import Sequence
from typing import Self

from pydantic import BaseModel

from routing_client.routes import Route
from routing_client.turns.journal import Journal
from routing_history.messages import Message


class Mark(BaseModel):
    """A place in a history, which is void once the message before it has changed."""

    position: int = 0
    digest: str = ""

    @classmethod
    def at(cls, messages: Sequence[Message], position: int) -> Self:
        message = messages[position - 1]
        said = repr((message.role, message.text, [call.id for call in message.tool_calls]))
        return cls(position=position, digest=hashlib.sha256(said.encode()).hexdigest()[:16])

    def find(self, messages: Sequence[Message]) -> int:
        """The position, or 0 if these messages do not have this place."""
        holds = 0 < self.position <= len(messages) and self == self.at(messages, self.position)
        return self.position if holds else 0


_START = Mark()


class RouteMemory(BaseModel):
    """Stored in the session's notes."""

    model: str
    context_window: int | None = None
    token_limit: int | None = None
    """Lowered each time that the provider says that a request is too long."""
    reasoning_from: Mark = _START
    summary: str = ""
    summary_to: Mark = _START

    @classmethod
    def load(cls, journal: Journal | None, route: Route) -> Self:
        model, window = route.origin.model, route.profile.context_window
        if journal and (note := journal.note(f"route:{route.name}")):
            stored = cls.model_validate(note)
            if (stored.model, stored.context_window) == (model, window):
                return stored
        return cls.model_construct(
            model=model, context_window=window, reasoning_from=_START, summary_to=_START
        )

    def store(self, journal: Journal | None, route: Route) -> None:
        if journal:
            journal.set_note(f"route:{route.name}", self.model_dump(exclude_defaults=True))
