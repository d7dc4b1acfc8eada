"""Provider-neutral messages. Their JSON form is the stored format."""

from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator
from pydantic_core import from_json

from routing_history.errors import InvalidInputError
from routing_history.limits import check_attachment_size
from routing_history.media_types import media_type_of

Role = Literal["system", "user", "assistant", "tool"]
Opaque = Annotated[dict[str, JsonValue] | None, Field(repr=False)]
"""What only the model that wrote a message can read, such as a signature or an item id."""


class Value(BaseModel):
    """An immutable record that refuses unknown fields."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        ser_json_bytes="base64",
        val_json_bytes="base64",
    )


class TextPart(Value):
    """Text that was said."""

    type: Literal["text"] = "text"
    text: str
    opaque: Opaque = None


class ReasoningPart(Value):
    """A model's reasoning. It is sent back only to the model that produced it."""

    type: Literal["reasoning"] = "reasoning"
    text: str = ""
    opaque: Opaque = None


class MediaPart(Value):
    """An image, a PDF or another attachment, as bytes or as a URL for the provider to fetch."""

    type: Literal["media"] = "media"
    media_type: str
    data: bytes | None = Field(default=None, repr=False)
    url: str | None = None
    filename: str | None = None
    detail: str | None = None
    """OpenAI's resolution hint for an image, such as "low"."""
    opaque: Opaque = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.data is None) == (self.url is None):
            raise ValueError("give either `data` or `url`")
        return self

    @classmethod
    def from_file(cls, path: str | PathLike[str], media_type: str | None = None) -> Self:
        """Attach a file. Its extension gives the media type unless you name one."""
        file = Path(path)
        media_type = media_type or media_type_of(file.name)
        if media_type is None:
            raise InvalidInputError(f"The type of {file} is not known. Pass `media_type`.")
        check_attachment_size(file.stat().st_size)
        return cls(media_type=media_type, data=file.read_bytes(), filename=file.name)


class ToolCallPart(Value):
    """A model's request to run a tool."""

    type: Literal["tool_call"] = "tool_call"
    id: str
    name: str
    raw_arguments: str = "{}"
    """The arguments as the model wrote them, which is not always valid JSON."""
    opaque: Opaque = None

    @property
    def arguments(self) -> dict[str, Any]:
        """The arguments as a dict; empty if the model did not write a JSON object."""
        return self.parse_arguments() or {}

    def parse_arguments(self) -> dict[str, Any] | None:
        """The arguments as a dict, or None if the model did not write a JSON object."""
        try:
            parsed = from_json(self.raw_arguments.strip() or "{}", allow_inf_nan=False)
        except ValueError:
            return None
        return parsed if isinstance(parsed, dict) else None


class ToolResultPart(Value):
    """What a tool returned for one call."""

    type: Literal["tool_result"] = "tool_result"
    call_id: str
    name: str | None = None
    content: tuple[Annotated[TextPart | MediaPart, Field(discriminator="type")], ...] = ()
    is_error: bool = False

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.content if part.type == "text")


class ServerToolPart(Value):
    """A step of a tool that the provider ran itself. Other routes are given its `text`."""

    type: Literal["server_tool"] = "server_tool"
    name: str
    text: str = ""
    opaque: Opaque = None


Part = Annotated[
    TextPart | ReasoningPart | MediaPart | ToolCallPart | ToolResultPart | ServerToolPart,
    Field(discriminator="type"),
]


class Passage(Value):
    """Text that was retrieved for a turn."""

    source: str
    text: str
    score: float | None = None


class Origin(Value):
    """Who wrote a message that the user did not. `route` is None for a responder or a framework."""

    route: str | None = None
    protocol: str = ""
    endpoint: str = ""
    model: str = ""

    @property
    def issuer(self) -> tuple[str | None, ...]:
        """Equal for two origins that can read each other's opaque data."""
        if self.endpoint:
            return self.protocol, self.endpoint, bare_model(self.model)
        # Code in this process has no address, so its route's name tells it from its neighbours.
        return self.protocol, self.route


class Message(Value):
    """One entry of a conversation."""

    role: Role
    parts: tuple[Part, ...] = ()
    name: str | None = None
    origin: Origin | None = None
    state: JsonValue = None
    """A bot's own data. It is handed back to that bot and to nobody else."""
    finished: bool = False
    """The route's task is done, so a session that the router gave it is routed afresh."""
    refused: bool = False
    """This reply refuses its turn's input. Neither is replayed to a model."""
    private: bool = False
    """Stored, but shown only to the route that wrote it: a dialog's action, for example."""
    passages: tuple[Passage, ...] = ()
    """What was retrieved for this turn."""
    interrupted: bool = False
    """The answer was stopped before its end, and this is what had been said by then."""

    @property
    def text(self) -> str:
        """What the message says, without reasoning. For a tool message, its results' text."""
        if self.role == "tool":
            return "\n".join(result.text for result in self.tool_results)
        return "".join(part.text for part in self.parts if part.type == "text")

    @property
    def reasoning(self) -> str:
        return "".join(part.text for part in self.parts if part.type == "reasoning")

    @property
    def tool_calls(self) -> list[ToolCallPart]:
        return [part for part in self.parts if part.type == "tool_call"]

    @property
    def tool_results(self) -> list[ToolResultPart]:
        return [part for part in self.parts if part.type == "tool_result"]

    @classmethod
    def system(cls, text: str) -> Self:
        return cls(role="system", parts=(TextPart(text=text),))

    @classmethod
    def user(cls, *content: str | TextPart | MediaPart, name: str | None = None) -> Self:
        return cls(role="user", parts=_as_parts(content), name=name)

    @classmethod
    def assistant(
        cls,
        *content: str | Part,
        state: JsonValue = None,
        finished: bool = False,
        refused: bool = False,
    ) -> Self:
        parts = _as_parts(content)
        return cls(role="assistant", parts=parts, state=state, finished=finished, refused=refused)

    @classmethod
    def tool(
        cls,
        call_id: str,
        *content: str | TextPart | MediaPart,
        name: str | None = None,
        is_error: bool = False,
    ) -> Self:
        result = ToolResultPart(
            call_id=call_id, name=name, content=_as_parts(content), is_error=is_error
        )
        return cls(role="tool", parts=(result,))


def _as_parts(content: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(TextPart(text=item) if isinstance(item, str) else item for item in content)


def bare_model(model: str) -> str:
    """Google lists a model as `models/NAME`, which is the same model as `NAME`."""
    return model.removeprefix("publishers/google/").removeprefix("models/")
