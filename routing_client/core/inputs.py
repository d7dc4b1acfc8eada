"""Reading what a caller gives as messages."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel

from routing_adapters.wire.chat.messages import from_openai
from routing_history.errors import InvalidInputError
from routing_history.limits import check_message
from routing_history.messages import Message

MessageLike = Message | Mapping[str, Any] | BaseModel | str
Input = MessageLike | Sequence[MessageLike]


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


def is_the_users(message: Message) -> bool:
    """Frameworks and coding agents also write in the user's role. Their messages have an origin."""
    return message.role == "user" and message.origin is None


def unanswered_input(messages: Sequence[Message]) -> list[Message]:
    """The user's own messages that nothing has answered yet."""
    found = []
    for message in reversed(messages):
        if is_the_users(message):
            found.append(message)
        elif message.role in ("assistant", "tool") and not message.private:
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
