"""The stored record of a turn: what was asked, where it went and why, and how it ended."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field

from routing_history.messages import Message, Passage, Value
from routing_history.usage import Usage

TurnStatus = Literal["running", "paused", "completed", "stopped", "failed", "replaced"]
FinishReason = Literal["stop", "tool_calls", "length", "content_filter", "error", "interrupted"]


@dataclass(frozen=True, slots=True)
class Decision:
    """Why a turn went where it did. After a failover, `route` is still the one first chosen."""

    by: Literal["call", "session", "router", "default", "tool_results", "responder", "hook"]
    route: str | None = None
    sticky: bool = False
    intent: str | None = None
    score: float | None = None
    reason: str = ""
    member: str | None = None
    """The member that answered, if a pool was asked. `reason` says why it was chosen."""
    detour: Literal["budget", "cooldown"] | None = None
    """What sent the turn to another route without `route` being tried. `reason` has the details."""

    def __str__(self) -> str:
        summary = {
            "call": f"route {self.route!r}, named by the call",
            "session": f"route {self.route!r}, the session's own",
            "router": f"route {self.route!r}, chosen by the router"
            + (" for the session" if self.sticky else " for this turn"),
            "default": f"route {self.route!r}, the default",
            "tool_results": f"route {self.route!r}, which asked for these tool results",
            "responder": "answered by a responder",
            "hook": "answered by a hook",
        }[self.by]
        details = (
            self.member and f"member {self.member!r}",
            self.intent and f"intent {self.intent!r}",
            self.score is not None and f"score {self.score:.2f}",
            self.reason,
        )
        return "; ".join([summary, *(detail for detail in details if detail)])


class AttemptRecord(Value):
    """One try at a route."""

    route: str
    model: str
    duration: float
    """In seconds."""
    error: str | None = None
    """The name of the error's class. Its text could quote the conversation."""


EscalationCause = Literal["check", "empty", "blocked", "format", "repeated_call", "failed_calls"]


class Escalation(Value):
    """A cascade has passed a turn on from this route."""

    route: str
    cause: EscalationCause

    def __str__(self) -> str:
        why = {
            "check": "the check rejected its answer",
            "empty": "its answer was empty",
            "blocked": "its answer was blocked",
            "format": "its answer did not fit the output type",
            "repeated_call": "it repeated a failed call",
            "failed_calls": "its calls failed in two rounds running",
        }[self.cause]
        return f"escalated from {self.route!r}, as {why}"


class Assignment(Value):
    """The side of a rollout that a turn was given to."""

    trial: str
    """Names the rollout together with its candidate."""
    is_candidate: bool
    failed: bool = False
    """That side gave no answer, whether or not another route then did."""


class Replay(Value):
    """What the client needs to give a turn's reply again, or to go on from where it ended."""

    position: int | None = None
    """How many messages the session had when it was asked, unless it ended before it opened."""
    regenerate: bool = False
    replace_from: int | None = None
    verdicts: dict[str, bool] = Field(default_factory=dict)
    input_was_changed: bool = False
    """A hook changed the input, so it cannot be compared with one that is sent again."""
    input_span: tuple[int, int] | None = None
    """Where the input is among the turn's own log entries. Until then, the record holds it."""
    left_calls: tuple[str, ...] = ()
    """The ids of the calls that the reply left to the caller."""


class TurnRecord(Value):
    """One turn of a session."""

    id: str
    status: TurnStatus
    """It is "paused" while a call waits for a verdict, and "failed" also if its process died."""
    input: list[Message] = Field(default_factory=list)
    """As the hooks passed it. A `dispatch` has none."""
    route: str | None = None
    """Who answered."""
    decision: Decision | None = None
    attempts: list[AttemptRecord] = Field(default_factory=list)
    usage: Usage = Usage()
    finish_reason: FinishReason | None = None
    error: str | None = None
    """The name of the class of the error that ended it."""
    started_at: AwareDatetime
    ended_at: AwareDatetime | None = None
    first_token_seconds: float | None = None
    """From its start to the first text or reasoning, if it was streamed."""
    scores: dict[str, Annotated[float, Field(ge=0, le=1)]] = Field(default_factory=dict)
    regenerated: bool = False
    """A `regenerate` has replaced its answer."""
    escalations: list[Escalation] = Field(default_factory=list)
    assignment: Assignment | None = None
    changes: list[str] = Field(default_factory=list)
    """The kinds of change that the history needed for the route, apart from lossless ones."""
    citations: list[Passage] = Field(default_factory=list, repr=False)
    """What the provider's own searches found."""
    partial_text: str = ""
    """What had been said of an answer that was cut off, if the log could not take it."""
    feed: str | None = Field(default=None, repr=False)
    """For a detached turn, the name under which its updates are buffered while it runs."""
    replay: Replay | None = Field(default=None, repr=False)
    """None for a `dispatch`, whose caller holds the messages."""
    holder: str = Field(default="", exclude=True, repr=False)
    """Who was last running it, as `hold_session` names them."""

    @property
    def has_logged_input(self) -> bool:
        return bool(self.input and self.replay and self.replay.input_span)

    @property
    def regenerates(self) -> bool:
        """Whether it asks for another answer, and edits no question."""
        return bool(self.replay and self.replay.regenerate and self.replay.replace_from is None)

    def without_logged_input(self) -> "TurnRecord":
        """The record as it is stored, without a second copy of what the log has."""
        return self.model_copy(update={"input": []}) if self.has_logged_input else self
