"""The contract between the client and whatever answers for a route."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Protocol, TypeVar

from routing_adapters.options import ChatOptions
from routing_history.messages import Message, Passage, ToolCallPart
from routing_history.turns import FinishReason as FinishReason
from routing_history.usage import Usage

T = TypeVar("T")

ChangeKind = Literal[
    "call_id",
    "tool_name",
    "tool_arguments",
    "tool_result",
    "tool_schema",
    "server_tool",
    "reasoning",
    "media",
    "role",
    "blank",
    "content",
    "refusal",
    "option",
    "window",
]


@dataclass(frozen=True, slots=True)
class Change:
    """One way in which a request differs from the stored history or the caller's options."""

    kind: ChangeKind
    detail: str
    message_index: int | None = None
    is_lossless: bool = False
    """It is known that the model gets all of the content, in another form or place."""

    def __str__(self) -> str:
        where = "" if self.message_index is None else f"message {self.message_index}: "
        return where + self.detail


@dataclass(frozen=True, slots=True)
class ToolDeclaration:
    """A tool as a model sees it. `parameters` is a JSON schema."""

    name: str
    description: str
    parameters: Mapping[str, Any]
    strict: bool = False


@dataclass(frozen=True, slots=True)
class OutputSchema:
    """The JSON schema that the answer must follow."""

    name: str
    schema: Mapping[str, Any]


class RenderedTurn:
    """The handed-off messages of one turn. A finished turn is reused from request to request."""

    __slots__ = ("_encoded", "_encoder", "least_tokens", "messages", "steps", "tokens")

    def __init__(
        self,
        messages: Sequence[Message],
        tokens: int | None = None,
        steps: Sequence["RenderedTurn"] = (),
    ) -> None:
        self.messages = messages
        self.tokens = tokens
        """Their estimated size, if it is known."""
        self.least_tokens: int | None = None
        """The fewest tokens that their text can have, once the client has worked that out."""
        self.steps = steps
        """In a turn with tool calls, the same messages round by round. Each round is reused."""
        self._encoder: object = None
        self._encoded: Any = None

    def encoded(self, encoder: Callable[[Sequence[Message]], T]) -> T:
        """`encoder(messages)`, computed once. The encoder must be pure, and the same each time."""
        if self._encoder != encoder:
            self._encoded, self._encoder = encoder(self.messages), encoder
        result: T = self._encoded
        return result


@dataclass(frozen=True, slots=True)
class CallPiece:
    """A piece of the arguments of a tool call that is still being written."""

    index: int
    """The call's position among the answer's calls."""
    id: str
    name: str
    arguments: str = ""


@dataclass(frozen=True, slots=True)
class Delta:
    """A piece of a streamed answer, or of the reasoning before it."""

    text: str = ""
    reasoning: str = ""
    calls: Sequence[CallPiece] = ()
    is_refusal: bool = False
    """Whether the provider has marked `text` as the model's refusal."""
    usage: Usage | None = None
    """The provider's counts so far."""


@dataclass(frozen=True, slots=True)
class Completion:
    """A model's whole answer to one request. The client fills in the message's `origin`."""

    message: Message
    finish_reason: FinishReason = "stop"
    usage: Usage = field(default_factory=Usage)
    changes: Sequence[Change] = ()
    """Options and schemas that the adapter had to translate or leave out."""
    dialog_history: str | None = None
    """A scripted dialog's own account of the conversation, for `ChatResponse.explain`."""
    sources: Sequence[Passage] = ()
    """What the provider cites, from its own web or file search."""
    model: str | None = None
    """The model that the provider says answered, which may be a dated version."""
    response_id: str | None = None
    sent_options: Mapping[str, Any] | None = None
    """The sampling options that were sent. None if they are the request's, unchanged."""
    stop_sequence: str | None = None
    """The one that ended the answer, if the provider says."""
    is_refusal: bool = False
    """Whether the provider has marked the text as the model's refusal."""

    @property
    def route(self) -> str | None:
        """Who gave it, once the client has filled that in."""
        return self.message.origin.route if self.message.origin else None

    @property
    def complete_calls(self) -> Sequence[ToolCallPart]:
        """The calls of an answer that was cut short or blocked are never run."""
        return self.message.tool_calls if self.finish_reason == "tool_calls" else ()


class TurnContext(Protocol):
    """What the running turn offers to an adapter, a router or a responder."""

    async def ask(
        self,
        model: "ChatAdapter | str",
        prompt: str | Sequence[Message],
        *,
        task: str,
        options: ChatOptions | None = None,
    ) -> Completion:
        """Make a side call to an adapter or a named route, with retries.

        It is counted in the turn's usage and listed in its `model_calls`, and never enters the
        history.
        """

    async def record(self, *messages: Message) -> None:
        """Save private messages now, such as an action's call and then its result.

        From here on the step that recorded them is neither retried nor failed over.
        """


@dataclass(frozen=True, kw_only=True)
class ChatRequest:
    """One model call, with the history already handed off and fitted to the window."""

    system: str | None
    """The instructions and the system messages that open the history."""
    turns: Sequence[RenderedTurn]
    """The rest of the history. The last turn is the one to answer."""
    tools: Sequence[ToolDeclaration] = ()
    options: ChatOptions = field(default_factory=ChatOptions)
    """The adapter's own options, with the call's on top."""
    output_schema: OutputSchema | None = None
    session_id: str | None = None
    context: TurnContext = field(repr=False)
    has_media: bool = field(default=False, repr=False)
    """Whether the history has attachments, whose encoding would block an event loop."""

    @cached_property
    def messages(self) -> list[Message]:
        """`system` and `turns` as one list."""
        opening = [Message.system(self.system)] if self.system else []
        return opening + [message for turn in self.turns for message in turn.messages]


class ChatAdapter(Protocol):
    """Answers for a route. Only `complete` is required.

    The optional abilities, such as streaming, are the protocols in `capabilities.py`. The strings
    `protocol`, `endpoint` and `model`, if an adapter has them, say which model wrote a message.
    """

    async def complete(self, request: ChatRequest) -> Completion:
        """Answer the request, or raise a `ProviderError`."""
