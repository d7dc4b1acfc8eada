"""What the codecs share when we are the server: a caller's request, and our answer to it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from pydantic_core import to_json

from routing_adapters.protocol import FinishReason, OutputSchema
from routing_adapters.wire import Json
from routing_history.errors import InvalidInputError, RoutingClientError
from routing_history.messages import Message
from routing_history.usage import Usage

T = TypeVar("T")

_JSON_NAMES = {str: "text", list: "a list", dict: "an object", bool: "true or false"}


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


@dataclass(frozen=True, slots=True)
class Failure:
    """An error, with OpenAI's status and code for it. Other formats translate them."""

    status: int
    code: str | None
    message: str

    def openai_body(self) -> Json:
        family = "server_error" if self.status >= 500 else "invalid_request_error"
        if self.status == 429:
            family = self.code if self.code == "insufficient_quota" else "rate_limit_error"
        return {"message": self.message, "type": family, "param": None, "code": self.code}


class AnswerWriter(Protocol):
    """Writes the answer to one request, either whole or as events."""

    def whole(self, answer: Answer) -> Json:
        """The body of an unstreamed reply."""

    def delta(self, model: str, text: str, reasoning: str, *, is_refusal: bool) -> list[Json]:
        """The events for a piece of the answer. The first call also opens the stream."""

    def finish(self, answer: Answer) -> list[Json]:
        """The events that complete the stream, with the tool calls."""

    def fail(self, failure: Failure) -> list[Json]:
        """The events that end a stream that has broken."""

    def encode(self, events: list[Json], *, last: bool = False) -> bytes:
        """The events as server-sent events."""


@dataclass(frozen=True, slots=True, kw_only=True)
class InboundRequest:
    """A caller's request, in the terms that all formats share."""

    model: str
    items: list[Any]
    """The transcript, still in its own format, so that an unchanged start is not read again."""
    read_item: Callable[[Any], list[Message]]
    instructions: str | None = None
    tools: Sequence[Any]
    server_tools: Sequence[str] = ()
    """The types of the tools that the caller wants the provider itself to run."""
    output_schema: OutputSchema | None
    stream: bool
    settings: Json
    """The remaining fields, under OpenAI's names."""
    writer: AnswerWriter


def optional(fields: Json, name: str, kind: type[T]) -> T | None:
    """A field that may be absent or null, and otherwise has this type."""
    value = fields.get(name)
    if value is not None and not isinstance(value, kind):
        raise InvalidInputError(f"`{name}` must be {_JSON_NAMES[kind]}.")
    return value


def required(fields: Json, name: str, kind: type[T]) -> T:
    if not (value := optional(fields, name, kind)):
        raise InvalidInputError(f"`{name}` is missing or empty. It must be {_JSON_NAMES[kind]}.")
    return value


def encode_named(events: list[Json]) -> bytes:
    """Server-sent events, each named for its `type`."""
    return b"".join([b"event: %b\ndata: %b\n\n" % (e["type"].encode(), to_json(e)) for e in events])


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
