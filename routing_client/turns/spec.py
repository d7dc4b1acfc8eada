"""A call's arguments, checked and in one form."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from pydantic import BaseModel, PydanticUserError, ValidationError

from routing_adapters.options import ChatOptions
from routing_adapters.protocol import OutputSchema
from routing_adapters.wire.chat.messages import from_openai
from routing_client.core.response import T
from routing_client.core.tools import Toolbox, ToolLike, check_seconds, describe_problems
from routing_client.turns.journal import Stores
from routing_history.errors import InvalidInputError
from routing_history.limits import check_depth, check_description, check_message, check_session_id
from routing_history.messages import Message

MessageLike = Message | Mapping[str, Any] | BaseModel | str
Input = MessageLike | Sequence[MessageLike]
OutputType = type[T] | OutputSchema

_NO_TOOLS = Toolbox()


@dataclass(frozen=True, slots=True, kw_only=True)
class CallSpec:
    """What a model is asked for, whichever route answers."""

    instructions: str | None = None
    tools: Toolbox = _NO_TOOLS
    options: ChatOptions | None = None
    output_type: type[BaseModel] | None = None
    output_schema: OutputSchema | None = None
    task: str = "chat"


@dataclass(frozen=True, slots=True, kw_only=True)
class TurnRequest:
    """What the caller asks of one turn. `get_response` and `dispatch` describe the fields."""

    spec: CallSpec
    input: list[Message]
    session_id: str | None
    stores: Stores = "messages"
    route: str | None = None
    regenerate: bool = False
    replace_from: int | None = None
    approvals: Mapping[str, bool | str] | None = None
    max_tool_rounds: int | None = None
    timeout: float | None = None
    keep_partial: bool = False
    metadata: Mapping[str, str] | None = None

    def __post_init__(self) -> None:
        if self.session_id is not None or self.stores == "messages":
            check_session_id(self.session_id)
        if self.timeout is not None:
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
        if self.approvals is not None:
            self._check_approvals(self.approvals)
        if self.metadata is not None:
            check_description(None, self.metadata)

    def _check_approvals(self, approvals: Mapping[str, bool | str]) -> None:
        if not (
            isinstance(approvals, Mapping)
            and all(isinstance(verdict, bool | str) for verdict in approvals.values())
        ):
            raise InvalidInputError(
                "`approvals` must give each call's id True, False, or the reason for denying it."
            )
        if approvals and (self.regenerate or self.replace_from is not None):
            raise InvalidInputError(
                "`regenerate` and `replace_from` take back the calls that wait. Leave out "
                "`approvals`."
            )
        for reason in approvals.values():
            if isinstance(reason, str):
                check_message(Message.user(reason))


def read_spec(
    instructions: str | None,
    tools: Iterable[ToolLike] | None,
    options: ChatOptions | Mapping[str, Any] | None,
    output_type: OutputType[Any] | None,
) -> CallSpec:
    toolbox = Toolbox(tools) if tools else _NO_TOOLS
    try:
        checked = None if options is None else ChatOptions.model_validate(options)
    except ValidationError as error:
        raise InvalidInputError(f"Invalid options: {describe_problems(error)}") from None
    choice = checked and checked.tool_choice
    if choice not in (None, "auto", "none", "required", *toolbox.declarations):
        raise InvalidInputError(
            f"`tool_choice` is {choice!r}. Use 'auto', 'none', 'required' or one of this call's "
            f"tools: {', '.join(toolbox.declarations) or 'it has none'}."
        )
    if output_type is None or isinstance(output_type, OutputSchema):
        model, schema = None, output_type
        check_depth(schema and schema.schema, "The output schema")
    elif isinstance(output_type, type) and issubclass(output_type, BaseModel):
        model, schema = output_type, _schema_of(output_type)
    else:
        raise InvalidInputError(f"`output_type` must be a pydantic model, not {output_type!r}.")
    return CallSpec(
        instructions=instructions,
        tools=toolbox,
        options=checked,
        output_type=model,
        output_schema=schema,
    )


class CheckedMessages(list[Message]):
    """Messages known to be within the limits, so that a long transcript is checked once."""


def read_messages(given: Input) -> list[Message]:
    """Text, a message or a list of either, as messages that are within the limits."""
    if isinstance(given, CheckedMessages):
        return list(given)
    items = given if isinstance(given, Sequence) and not isinstance(given, str | bytes) else [given]
    messages = list(map(_read_message, items))
    for message in messages:
        check_message(message)
    return messages


def read_input(given: Input) -> list[Message]:
    if messages := read_messages(given):
        return messages
    raise InvalidInputError("The input is an empty list. Give text or at least one message.")


def unanswered_input(messages: Sequence[Message]) -> list[Message]:
    """The user messages that nothing has followed yet."""
    found = []
    for message in reversed(messages):
        if message.role == "user" and message.origin is None:  # Else a framework wrote it.
            found.append(message)
        elif message.role != "system" and not message.private:
            break
    return found[::-1]


def _read_message(item: object) -> Message:
    if isinstance(item, Message):
        return item
    if isinstance(item, str):
        return Message.user(item)
    if isinstance(item, Mapping) or (isinstance(item, BaseModel) and hasattr(item, "role")):
        return from_openai(item)
    raise InvalidInputError(
        f"A {type(item).__name__} is not a message. Give text, a `Message` or an OpenAI-style "
        "dict. An attachment goes inside a message: `Message.user(text, media)`."
    )


@lru_cache(maxsize=256)
def _schema_of(model: type[BaseModel]) -> OutputSchema:
    name = re.sub(r"[^a-zA-Z0-9_-]", "_", model.__name__)[:64]
    try:
        return OutputSchema(name, model.model_json_schema())
    except PydanticUserError as error:
        raise InvalidInputError(
            f"{model.__name__} has no JSON schema. Give its fields plain types. ({error.message})"
        ) from error
