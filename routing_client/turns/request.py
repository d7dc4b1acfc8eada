"""What a caller asks of one turn."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any, Self, TypedDict

from routing_adapters.options import ChatOptions
from routing_client.calls.spec import CallSpec, OutputType, read_spec
from routing_client.core.inputs import Input, read_input
from routing_client.core.tools import ToolLike, check_seconds
from routing_history.errors import InvalidInputError
from routing_history.limits import (
    check_description,
    check_message,
    check_session_id,
    check_turn_id,
)
from routing_history.messages import Message


class CallArguments(TypedDict, total=False):
    """The keyword arguments that `get_response`, `dispatch` and their streamed forms share."""

    route: str | None
    """Overrides the session's route for this turn alone."""
    tools: Iterable[ToolLike]
    """Functions and `Tool`s, which the client runs, and declarations, which you run."""
    options: ChatOptions | None
    """Go on top of the route's own."""
    instructions: str | None
    """Follow the client's, and are never stored."""
    timeout: float | None
    """Seconds for the whole turn, with its wait for the session."""
    metadata: Mapping[str, str] | None
    """Whose turn it is, for usage and budgets. It is added to the session's, and must agree."""


class TurnArguments(CallArguments, total=False):
    """The keyword arguments of `get_response` and `get_streaming_response`."""

    turn_id: str | None
    """Makes the turn safe to send again: it gives its stored reply, or goes on if it failed."""
    regenerate: bool
    """Answer the last question again, also one whose turn failed. Calls that have run stay."""
    replace_from: int | None
    """Put the input in place of the messages from this position on."""
    approvals: Mapping[str, bool | str] | None
    """For each call of `pending_calls`, by id: True, False or a reason to deny it."""
    max_tool_rounds: int | None
    """In place of the client's."""
    detach: bool
    """Run the turn to its end, whoever is listening. `follow` and `stop` then reach it."""


class DispatchArguments(CallArguments, total=False):
    """The keyword arguments of `dispatch` and `dispatch_streaming`."""

    session_id: str | None
    """The session whose route, usage and turns the call belongs to."""
    side_call: bool
    """The call is no part of the conversation, as one for a title is not. Only usage is stored."""
    follows: str | None
    """A session whose last route answers, as for a subagent. No responder or router is asked."""
    truncate: bool
    """With False, a transcript that does not fit raises `ContextOverflowError`."""


@dataclass(frozen=True, slots=True, kw_only=True)
class TurnRequest:
    """A turn's arguments, checked."""

    spec: CallSpec
    input: list[Message]
    session_id: str | None = None
    route: str | None = None
    timeout: float | None = None
    metadata: Mapping[str, str] = field(default_factory=dict)
    turn_id: str | None = None
    regenerate: bool = False
    replace_from: int | None = None
    approvals: Mapping[str, bool | str] = field(default_factory=dict)
    max_tool_rounds: int | None = None
    keep_partial: bool = False
    detach: bool = False
    follows: str | None = None
    sent_at: datetime = field(default_factory=partial(datetime.now, UTC))

    @classmethod
    def read(
        cls,
        input: Input | None,
        output_type: OutputType[Any] | None,
        instructions: str | None,
        arguments: Mapping[str, Any],
    ) -> Self:
        """The request for a method's arguments. The call's instructions follow these."""
        given = {name: value for name, value in arguments.items() if value is not None}
        tools, options = given.pop("tools", ()), given.pop("options", None)
        spec = read_spec(instructions, given.pop("instructions", None), tools, options, output_type)
        if not given.pop("truncate", True):
            spec = replace(spec, truncate=False)
        return cls(spec=spec, input=[] if input is None else read_input(input), **given)

    def __post_init__(self) -> None:
        for session_id in (self.session_id, self.follows):
            if session_id is not None:
                check_session_id(session_id)
        if self.turn_id is not None:
            check_turn_id(self.turn_id)
        if self.metadata != {}:
            check_description(None, self.metadata)
        check_seconds("timeout", self.timeout)
        for name in ("replace_from", "max_tool_rounds"):
            if (count := getattr(self, name)) is not None and (type(count) is not int or count < 0):
                raise InvalidInputError(
                    f"`{name}` must be a whole number from 0 up, not {count!r}."
                )
        if self.regenerate and (self.input or self.replace_from is not None):
            raise InvalidInputError(
                "`regenerate` answers the last user message again, so it takes no input. To change "
                "a message, give the new one with `replace_from` alone."
            )
        if self.approvals != {}:
            self._check_approvals()

    def _check_approvals(self) -> None:
        if not (
            isinstance(self.approvals, Mapping)
            and all(isinstance(verdict, bool | str) for verdict in self.approvals.values())
        ):
            raise InvalidInputError(
                "`approvals` must give each call's id True, False, or the reason for denying it."
            )
        if self.regenerate or self.replace_from is not None:
            raise InvalidInputError(
                "`regenerate` and `replace_from` take back the calls that wait. Leave out "
                "`approvals`."
            )
        for reason in self.approvals.values():
            if isinstance(reason, str):
                check_message(Message.user(reason))


@dataclass(frozen=True, slots=True, kw_only=True)
class DispatchRequest(TurnRequest):
    """A turn whose caller holds the conversation and runs the tools. `input` is all of it."""

    side_call: bool = False

    def __post_init__(self) -> None:
        TurnRequest.__post_init__(self)
        if not self.input:
            raise InvalidInputError("`dispatch` needs a transcript. Give at least one message.")
        object.__setattr__(self, "spec", self.spec.without_functions())
