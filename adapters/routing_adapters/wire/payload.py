"""A request body, joined from turns that were each encoded once."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic_core import to_json

from routing_adapters.protocol import Change, Completion, Delta, RenderedTurn
from routing_adapters.wire import Json
from routing_adapters.wire.replies import Pricing
from routing_history.errors import ConfigurationError, InvalidInputError
from routing_history.messages import Message

_OWN_FIELDS = ("messages", "input", "contents", "stream")
_JOINED_LISTS = ("tools", "include")
_MERGED_OBJECTS = (
    "reasoning",
    "text",
    "output_config",
    "stream_options",
    "generationConfig",
    "toolConfig",
)
_OPTION_NAMES = {
    **dict.fromkeys(("max_tokens", "max_completion_tokens"), "max_tokens"),
    **dict.fromkeys(("max_output_tokens", "maxOutputTokens"), "max_tokens"),
    **dict.fromkeys(("stop", "stop_sequences", "stopSequences"), "stop_sequences"),
    **dict.fromkeys(("top_p", "topP"), "top_p"),
    **dict.fromkeys(("top_k", "topK"), "top_k"),
    **{name: name for name in ("temperature", "seed", "frequency_penalty", "presence_penalty")},
}


class Reply(ABC):
    """Collects one answer: `read` a whole body or `feed` each event, then take the `completion`."""

    finished = False
    """Whether the answer is whole. Its token counts may still follow."""
    ended = False
    """Whether the stream's final event has come."""

    @abstractmethod
    def read(self, body: Any, /) -> None: ...

    @abstractmethod
    def feed(self, event: Any, /) -> Delta | None: ...

    @abstractmethod
    def completion(self) -> Completion: ...

    def end(self) -> None:
        """Take the line `[DONE]`."""
        self.ended = True

    def flush(self) -> Delta | None:
        """What `feed` has held back, once the stream is over."""
        return None

    def resume(self, first: "Payload") -> "Payload | None":
        """The request that continues an answer which one response did not complete."""
        return None


@dataclass(frozen=True, slots=True)
class Payload:
    """`history` holds runs of JSON values without their brackets, as `encode_items` gives them."""

    fields: Json
    history_field: str
    history: list[bytes]
    changes: list[Change]
    reader: Callable[[Pricing], Reply]

    def pieces(self) -> list[bytes]:
        """The body is these, with commas between them."""
        pieces = list(filter(None, self.history)) or [b""]
        pieces[0] = b'%b"%b":[%b' % (
            _encode(self.fields)[:-1] + b"," if self.fields else b"{",
            self.history_field.encode(),
            pieces[0],
        )
        pieces[-1] += b"]}"
        return pieces


def sent_options(fields: Json) -> Json:
    """The sampling options in a request of any format, under OpenTelemetry's names."""
    fields = fields.get("generationConfig") or fields
    return {_OPTION_NAMES[name]: fields[name] for name in fields if name in _OPTION_NAMES}


class EncodedTurn(NamedTuple):
    json: bytes
    changes: tuple[Change, ...]


def encode_history(
    turns: Iterable[RenderedTurn],
    encoder: Callable[[Sequence[Message]], EncodedTurn],
    changes: list[Change],
) -> list[bytes]:
    """Each turn's JSON. What the encoder changed is added to `changes`, once."""
    encoded = [turn.encoded(encoder) for turn in turns]
    changes += dict.fromkeys([change for turn in encoded for change in turn.changes])
    return [turn.json for turn in encoded]


def encode_items(items: Iterable[Json]) -> bytes:
    return _encode(list(items))[1:-1]


def _encode(value: object) -> bytes:
    try:
        return to_json(value, inf_nan_mode="null")
    except ValueError as error:
        raise InvalidInputError(
            f"The request is not valid JSON. Check `extra_body` and the instructions: {error}"
        ) from None


def with_extras(fields: Json, extra_body: Mapping[str, Any] | None) -> Json:
    """The fields with the user's on top. A value of None removes its field."""
    merged = dict(fields)
    for name, value in (extra_body or {}).items():
        if name in _OWN_FIELDS:
            raise ConfigurationError(
                f"`extra_body` cannot set `{name}`, which the client writes itself. Remove it."
            )
        if name in _JOINED_LISTS and isinstance(value, list | tuple):
            ours = fields.get(name) or []
            value = [*ours, *(item for item in value if item not in ours)] or None
        elif name in _MERGED_OBJECTS and isinstance(value, Mapping):
            value = {**(fields.get(name) or {}), **value}
        merged[name] = value
    return {name: value for name, value in merged.items() if value is not None}
