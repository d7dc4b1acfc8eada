"""What a session remembers about a route, so that a refusal or a summary is paid for once."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

from pydantic import BaseModel, Field, ValidationError

from routing_adapters.handoff.visibility import Withheld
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
        if not position:
            return cls()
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
    """This and the next three are the `Cut` after the provider has found a request too long."""
    rounds_from: Checkpoint = _START
    results_from: Checkpoint = _START
    result_tokens: int | None = None
    token_scale: float = Field(default=1.0, ge=0.1, le=10)
    """The provider's count for each token that we estimate."""
    withheld: tuple[Withheld, ...] = ()
    withheld_to: Checkpoint = _START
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

    def but(self, **fields: object) -> Self:
        return self.model_copy(update=fields)

    def withheld_in(self, messages: Sequence[Message]) -> tuple[Withheld, ...]:
        """What is withheld from these messages. The turn that is to be answered always stays."""
        if not self.withheld_to.find(messages):
            return ()
        spans = []
        for kind, start, end in self.withheld:
            if kind == "messages":  # A blocked answer is stored after the note was written.
                while end < len(messages) and messages[end].role in ("assistant", "tool"):
                    end += 1
            if kind != "messages" or end < len(messages):
                spans.append(Withheld(kind, start, end))
        return tuple(spans)

    def withholding(self, messages: Sequence[Message], more: Iterable[Withheld]) -> Self:
        """This memory with more withheld. Spans that touch are joined, so that they stay few."""
        spans: list[Withheld] = []
        for span in sorted([*self.withheld_in(messages), *more]):
            if spans and spans[-1].kind == span.kind and span.start <= spans[-1].end:
                spans[-1] = spans[-1]._replace(end=max(span.end, spans[-1].end))
            else:
                spans.append(span)
        end = max((span.end for span in spans), default=0)
        return self.but(withheld=tuple(spans), withheld_to=Checkpoint.at(messages, end))

    @property
    def last_position(self) -> int:
        return max(value.position for _, value in self if isinstance(value, Checkpoint))

    def store(self, journal: Journal | None, route: Route) -> None:
        if journal:
            journal.set_note(
                f"{_NOTE}{route.name}", self.model_dump(mode="json", exclude_defaults=True)
            )


def notes_past(notes: Mapping[str, Any], message_count: int) -> list[str]:
    """The notes that speak of messages beyond these, and so must go when the history is cut."""
    memories = {key: _read(note) for key, note in notes.items() if key.startswith(_NOTE)}
    return [key for key, m in memories.items() if m and m.last_position > message_count]


def _read(note: object) -> RouteMemory | None:
    try:
        return RouteMemory.model_validate(note) if note else None
    except ValidationError:
        return None
