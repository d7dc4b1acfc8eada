"""What the codecs share when they read a caller's request."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from routing_adapters.protocol import OutputSchema
from routing_adapters.wire import Json
from routing_adapters.wire.answers import AnswerWriter
from routing_history.errors import InvalidInputError, RoutingClientError
from routing_history.messages import Message

T = TypeVar("T")

_JSON_NAMES = {str: "text", list: "a list", dict: "an object", bool: "true or false"}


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
    ignored: Sequence[str] = ()
    """The names of the tools' fields that have no effect here, such as `defer_loading`."""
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


def unread_fields(tools: Iterable[Json], known: Collection[str]) -> list[str]:
    """The names of the fields that any of the tools sets, apart from the known ones."""
    names = (name for tool in tools for name in tool if name not in known and tool[name])
    return list(dict.fromkeys(names))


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
