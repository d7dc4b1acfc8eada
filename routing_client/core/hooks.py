"""Hooks: the one place for redaction, guards and audit."""

from collections.abc import Awaitable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field

from routing_adapters.protocol import ChatRequest, TurnContext
from routing_client.core.response import Attempt
from routing_history.messages import Message, Passage, ToolCallPart, ToolResultPart
from routing_history.usage import Usage

running_hook: ContextVar[str | None] = ContextVar("running_hook", default=None)
"""The name of the hook that is making a side call, whose prompt no hook has passed yet."""


@dataclass(frozen=True, kw_only=True)
class HookEvent:
    """What every event has. An event's `repr` shows no content."""

    session_id: str | None
    route: str | None
    """The route concerned. It is None for a responder, and while a router has yet to choose."""
    context: TurnContext = field(repr=False)
    """For side calls, with `ask`. They are counted in the turn's usage."""
    history: Sequence[Message] = field(repr=False)
    """The conversation so far, without what this event is about."""


@dataclass(frozen=True, kw_only=True)
class InputEvent(HookEvent):
    """New messages. From `dispatch` or a framework, they are the whole transcript."""

    messages: Sequence[Message] = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class RequestEvent(HookEvent):
    """A request that has been adapted to its route and is about to be sent."""

    request: ChatRequest = field(repr=False)
    task: str
    """It is "chat", or the purpose of a side call, such as "summarize"."""


@dataclass(frozen=True, kw_only=True)
class AttemptEvent(HookEvent):
    """A request that was answered, has failed, or was cut off by a timeout or a stop."""

    attempt: Attempt = field(repr=False)
    usage: Usage
    task: str


@dataclass(frozen=True, kw_only=True)
class AnswerEvent(HookEvent):
    """A message from a route or a responder. It may hold tool calls, which have not run yet."""

    message: Message = field(repr=False)
    passages: Sequence[Passage] = field(repr=False)
    """What was retrieved for this turn."""


@dataclass(frozen=True, kw_only=True)
class ToolResultEvent(HookEvent):
    """What a tool returned, whether the client or the caller ran it."""

    call: ToolCallPart = field(repr=False)
    result: ToolResultPart = field(repr=False)


NewInput = Sequence[Message] | Message | str | None
NewAnswer = Message | str | None
NewResult = ToolResultPart | Message | str | None


class Hooks:
    """Subclass this and override any of its methods, as blocking or async functions.

    Returning None changes nothing. A hook that raises fails the turn, and nothing that it has
    not passed is stored or shown. Several hooks run in order, each on what the last one gave.
    A hook may also implement `SupportsRoutesCheck` and `SupportsClose`.
    """

    def on_input(self, event: InputEvent) -> NewInput | Awaitable[NewInput]:
        """See the input before anything else does, and return messages to use instead.

        An assistant message added at their end is the turn's answer, and no model is called.
        """
        return None

    def on_request(self, event: RequestEvent) -> ChatRequest | Awaitable[ChatRequest | None] | None:
        """See each route's request, and return one to send instead. The log is untouched."""
        return None

    def on_attempt(self, event: AttemptEvent) -> Awaitable[None] | None:
        """See how each request went."""
        return None

    def on_answer(self, event: AnswerEvent) -> NewAnswer | Awaitable[NewAnswer]:
        """See an answer before it is shown or stored, and return one to use instead.

        Text replaces all of the message but its tool calls. A stream waits for this hook.
        """
        return None

    def on_tool_result(self, event: ToolResultEvent) -> NewResult | Awaitable[NewResult]:
        """See a result before it is stored or sent, and return one to use instead."""
        return None
