"""What the codecs share when we are the server: a caller's request, and our answer to it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol

from routing_adapters.protocol import FinishReason, OutputSchema
from routing_adapters.wire import Json
from routing_history.errors import InvalidInputError, RoutingClientError
from routing_history.messages import Message
from routing_history.usage import Usage


@dataclass(frozen=True, slots=True, kw_only=True)
class Answer:
    """A finished reply. Its message holds only the calls that the caller should run."""

    message: Message
    finish_reason: FinishReason
    usage: Usage
    model: str
    is_refusal: bool = False
    """Whether the text stands in place of the structured output that was asked for."""
    extra_fields: Json = field(default_factory=dict)


class AnswerWriter(Protocol):
    """Writes the answer to one request, either whole or as events."""

    def whole(self, answer: Answer) -> Json:
        """The body of an unstreamed reply."""

    def delta(self, model: str, text: str, reasoning: str, *, is_refusal: bool) -> list[Json]:
        """The events for a piece of the answer. The first call also opens the stream."""

    def finish(self, answer: Answer) -> list[Json]:
        """The events that complete the stream, with the tool calls."""

    def encode(self, events: list[Json], *, last: bool = False) -> bytes:
        """The events as server-sent events."""


@dataclass(frozen=True, slots=True, kw_only=True)
class InboundRequest:
    """A caller's request, in the terms that all formats share."""

    model: str | None
    items: list[Any]
    """The transcript, still in its own format, so that an unchanged start is not read again."""
    tools: Sequence[Any]
    output_schema: OutputSchema | None
    stream: bool
    settings: Json
    """The remaining fields, under OpenAI's names."""
    writer: AnswerWriter


@contextmanager
def reading(what: str, format_name: str) -> Iterator[None]:
    """Report a missing or mistyped field in the block as the caller's mistake."""
    try:
        yield
    except RoutingClientError:
        raise
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        problem = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InvalidInputError(f"{what} is not in the {format_name} format: {problem}") from error
