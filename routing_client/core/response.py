"""What a turn gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Generic

from typing_extensions import TypeVar

from routing_adapters.protocol import CallPiece, Change, FinishReason
from routing_history.messages import Message, Passage, ToolCallPart, ToolResultPart
from routing_history.turns import Decision as Decision
from routing_history.turns import Escalation
from routing_history.usage import Usage

T = TypeVar("T", default=Any)
"""The `output_type` of a call."""


@dataclass(frozen=True, slots=True)
class Attempt:
    """One try at a route. `error` is None for a try that was answered."""

    route: str
    model: str
    duration: float
    """In seconds."""
    error: BaseException | None = None
    """Mostly a `ProviderError`. For a request that a stop cut off, it is `CancelledError`."""

    def __str__(self) -> str:
        outcome = f"{type(self.error).__name__}: {self.error}" if self.error else "answered"
        return f"{self.route} ({self.duration:.2f} s): {outcome}"


@dataclass(frozen=True, slots=True)
class ModelCall:
    """A side call that a router, a dialog, a summary or the describer made during the turn."""

    task: str
    model: str
    prompt: str = field(repr=False)
    completion: str
    duration: float
    """In seconds."""
    usage: Usage

    def __str__(self) -> str:
        return f"{self.task} ({self.duration:.2f} s, {self.usage.total_tokens} tokens)"


@dataclass(frozen=True, slots=True, kw_only=True)
class ChatResponse(Generic[T]):
    """The reply to one turn."""

    text: str
    """The last assistant message's text."""
    route: str | None
    """Who answered; None for a responder or a hook."""
    finish_reason: FinishReason
    stop_sequence: str | None = None
    """The one that ended the answer, if the provider says."""
    is_refusal: bool = False
    """Whether the provider has marked `text` as the model's refusal."""
    turn_id: str | None = None
    """None for a side call, and for a call with no session."""
    input: Sequence[Message] = field(default=(), repr=False)
    """The turn's input, as the hooks left it."""
    messages: Sequence[Message] = field(repr=False)
    """What the turn added after its input. From `dispatch`, exactly one assistant message."""
    tool_calls: Sequence[ToolCallPart] = ()
    """The calls that are left for the caller to run or to approve."""
    value: T | None = None
    """The answer as an instance of `output_type`."""
    usage: Usage
    """The sum over every model call of the turn, side calls included."""
    context_tokens: int = 0
    """The size of the last model call's input, with whatever was left out of it to fit."""
    decision: Decision
    attempts: Sequence[Attempt] = ()
    escalations: Sequence[Escalation] = ()
    """Each time that a cascade has passed the turn on."""
    changes: Sequence[Change] = field(default=(), repr=False)
    """What the handoff changed in the requests that were answered."""
    sources: Sequence[Passage] = ()
    model_calls: Sequence[ModelCall] = field(default=(), repr=False)
    dialog_history: str | None = field(default=None, repr=False)
    """From a scripted dialog: each utterance with its canonical form."""

    def __str__(self) -> str:
        return self.text

    def explain(self) -> str:
        """A printable account of how this reply came about."""
        calls = self.model_calls
        totals = (
            f"{len(calls)}, {sum(call.duration for call in calls):.2f} s, "
            f"{sum(call.usage.total_tokens for call in calls)} tokens"
        )
        sections: dict[str, Sequence[object]] = {
            "Attempts": self.attempts,
            f"Escalations ({len(self.escalations)})": self.escalations,
            "Handoff changes": self.changes,
            "Sources": [passage.source for passage in self.sources],
            "Colang history": (self.dialog_history or "").splitlines(),
            f"Model calls ({totals})": [f"{n}. {call}" for n, call in enumerate(calls, 1)],
        }
        lines = [f"Decision: {self.decision}"]
        for title, entries in sections.items():
            if entries:
                lines += [f"{title}:", *(f"  {entry}" for entry in entries)]
        return "\n".join(lines)


@dataclass(slots=True)
class ChatUpdate(Generic[T]):
    """One step of a streamed turn. The last update carries the whole `response`."""

    text: str = ""
    reasoning: str = ""
    route: str | None = None
    tool_call: ToolCallPart | None = None
    """A complete call, announced before it runs or is left to the caller."""
    tool_result: ToolResultPart | None = None
    response: ChatResponse[T] | None = None
    is_refusal: bool = False
    """Whether the provider has marked `text` as the model's refusal."""
    call_piece: CallPiece | None = None
    """In a `detailed` stream, a piece of a call. It may yet be cut short, so never run it."""
    usage: Usage | None = None
    """In a `detailed` stream, the whole input's size, before the answer begins."""


@dataclass(frozen=True, slots=True, kw_only=True)
class RoutePreview:
    """What a route would be sent if the session moved to it."""

    route: str
    changes: Sequence[Change]
    estimated_tokens: int
    context_window: int | None
    instructions: str | None = None
    """The system text: the client's instructions, the route's own, then the session's."""
    pool: str | None = None
    """The pool that was asked about, if any. `route` is then the member that it would choose."""
    reason: str = ""
    """Why the pool would choose that member."""
