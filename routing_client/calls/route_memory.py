"""What a session remembers about a route, so that a refusal or a summary is paid for once."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

from pydantic import BaseModel, Field, ValidationError

from routing_adapters.handoff.digests import Digests
from routing_adapters.handoff.visibility import Withheld
from routing_client.calls.scope import RouteCall
from routing_history.messages import Message, Value

_NOTE = "route:"
_FIRST_PAUSE = 8
"""In messages, before a route is offered again what it has refused."""


class Checkpoint(Value):
    """A place in a history. It is void in another history, such as a transcript that was edited."""

    position: int = 0
    digest: str = ""

    @classmethod
    def at(cls, digests: Digests, position: int) -> Self:
        return cls(position=position, digest=digests.before(position)) if position else cls()

    def holds(self, digests: Digests) -> bool:
        """Whether every message before it is as it was."""
        if not 0 < self.position <= len(digests.messages):
            return not self.position
        return self.digest == digests.before(self.position)


_START = Checkpoint()
_DEPENDENTS = {
    "fits_from": (),
    "rounds_from": (),
    "results_from": ("result_tokens",),
    "withheld_to": ("withheld",),
    "reasoning_from": (),
    "summary_to": ("summary",),
}
"""Each checkpoint of a memory, with the fields that are void when it is."""


class RouteMemory(BaseModel):
    """Stored in the session's notes. All of it can be found out again."""

    model: str
    context_window: int | None = None
    fits_from: Checkpoint = _START
    """This and the next three are the `Cut` after the provider has found a request too long."""
    rounds_from: Checkpoint = _START
    results_from: Checkpoint = _START
    result_tokens: int | None = None
    refused_tokens: int = 0
    """The size of that request. Once a larger one is sent, its size was not the cause."""
    token_scale: float = Field(default=1.0, ge=0.1, le=10)
    """The provider's count for each token that we estimate."""
    withheld: tuple[Withheld, ...] = ()
    withheld_to: Checkpoint = _START
    reasoning_from: Checkpoint = _START
    summary: str = ""
    summary_to: Checkpoint = _START
    summary_failed_at: int = 0
    """The cut for which the summarizer gave nothing usable, and so is not paid again."""
    blocked_from: int | None = None
    """Where the turns begin that a safety filter has blocked since the route last answered."""
    recheck_at: int = 0
    """The length of history at which the route is offered again what it has refused."""
    rechecks: int = 0
    """How many such offers in a row it has refused."""

    @classmethod
    def load(cls, call: RouteCall) -> "RouteMemory":
        route = call.route
        model, window = route.origin.model, route.declared_profile.context_window
        stored = None if call.is_side_call else _read(call.notes.get(f"{_NOTE}{route.name}"))
        if stored and (stored.model, stored.context_window) == (model, window):
            return stored
        return cls(model=model, context_window=window)

    def but(self, **fields: object) -> Self:
        return self.model_copy(update=fields)

    def _without(self, *names: str) -> Self:
        return self.but(**{name: RouteMemory.model_fields[name].default for name in names})

    def valid_in(self, digests: Digests) -> Self:
        """This memory without what it says about messages that have since been edited."""
        memory = self
        for name, dependents in _DEPENDENTS.items():
            if not getattr(self, name).holds(digests):
                memory = memory._without(name, *dependents)
        return memory

    def uncut(self) -> Self:
        return self._without("fits_from", "rounds_from", "results_from", "result_tokens")

    def without_reasoning(self, digests: Digests) -> Self:
        return self.but(reasoning_from=Checkpoint.at(digests, len(digests.messages)))

    def is_due_for_recheck(self, message_count: int) -> bool:
        cuts = self.fits_from, self.rounds_from, self.results_from, self.withheld_to
        leaves_out = self.result_tokens is not None or any(cut.position for cut in cuts)
        return leaves_out and message_count >= self.recheck_at

    def with_next_recheck(self, message_count: int, rechecks: int = 0) -> Self:
        return self.but(recheck_at=message_count + (_FIRST_PAUSE << rechecks), rechecks=rechecks)

    def withheld_in(self, messages: Sequence[Message]) -> tuple[Withheld, ...]:
        """What is withheld from these messages. The turn that is to be answered always stays."""
        spans = []
        for kind, start, end in self.withheld:
            if kind == "messages":  # A blocked answer is stored after the note was written.
                while end < len(messages) and messages[end].role in ("assistant", "tool"):
                    end += 1
            if kind != "messages" or end < len(messages):
                spans.append(Withheld(kind, start, end))
        return tuple(spans)

    def withholding(self, digests: Digests, more: Iterable[Withheld]) -> Self:
        return self.withholding_only(digests, [*self.withheld_in(digests.messages), *more])

    def withholding_only(self, digests: Digests, withheld: Iterable[Withheld]) -> Self:
        """Spans that touch are joined, so that they stay few."""
        spans: list[Withheld] = []
        for span in sorted(withheld):
            if spans and spans[-1].kind == span.kind and span.start <= spans[-1].end:
                spans[-1] = spans[-1]._replace(end=max(span.end, spans[-1].end))
            else:
                spans.append(span)
        end = max((span.end for span in spans), default=0)
        return self.but(withheld=tuple(spans), withheld_to=Checkpoint.at(digests, end))

    @property
    def last_position(self) -> int:
        return max(value.position for _, value in self if isinstance(value, Checkpoint))

    def store(self, call: RouteCall) -> None:
        call.notes[f"{_NOTE}{call.route.name}"] = _written(self)


def forget_edited(call: RouteCall, digests: Digests) -> None:
    """Take out of every route's note what it says about messages that have since been edited."""
    for key in [] if call.is_side_call else [key for key in call.notes if key.startswith(_NOTE)]:
        if (memory := _read(call.notes[key])) and (valid := memory.valid_in(digests)) is not memory:
            call.notes[key] = _written(valid)


def notes_past(notes: Mapping[str, Any], message_count: int) -> list[str]:
    """The notes that speak of messages beyond these, and so must go when the history is cut."""
    memories = {key: _read(note) for key, note in notes.items() if key.startswith(_NOTE)}
    return [key for key, m in memories.items() if m and m.last_position > message_count]


def _written(memory: RouteMemory) -> dict[str, Any]:
    return memory.model_dump(mode="json", exclude_defaults=True)


def _read(note: object) -> RouteMemory | None:
    try:
        return RouteMemory.model_validate(note) if note else None
    except ValidationError:
        return None
