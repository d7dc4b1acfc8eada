"""The sizes past which input is refused, before anything is sent or saved."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from pydantic import BaseModel

from routing_history.errors import InvalidInputError

if TYPE_CHECKING:
    from routing_history.messages import Message
    from routing_history.usage import Usage, UsageRecord

MIB = 1024 * 1024
MAX_SESSION_ID_LENGTH = 512
MAX_ATTACHMENT_BYTES = 50 * MIB
MAX_MESSAGE_BYTES = 100 * MIB
MAX_JSON_DEPTH = 100
MAX_TITLE_LENGTH = 10_000
MAX_METADATA_KEYS = 100
MAX_METADATA_LENGTH = 100_000
MAX_TOKENS = 2**48

_FREE_FORM_FIELDS = {"state": "A message's state", "opaque": "A part's opaque data"}


def check_session_id(session_id: object) -> None:
    _check_id("session", session_id)


def check_turn_id(turn_id: object) -> None:
    _check_id("turn", turn_id)


def _check_id(kind: str, name: object) -> None:
    if not isinstance(name, str) or not name:
        raise InvalidInputError(f"A {kind} id must be a non-empty string, not {name!r}.")
    if len(name) > MAX_SESSION_ID_LENGTH:
        raise InvalidInputError(
            f"This {kind} id has {len(name):,} characters, and the limit is "
            f"{MAX_SESSION_ID_LENGTH}. Use a shorter id, or a hash of this one."
        )
    if "\0" in name:
        raise InvalidInputError(f"A {kind} id cannot hold a NUL character. Remove it.")
    _check_unicode(name)


def check_attachment_size(size: int) -> None:
    if size > MAX_ATTACHMENT_BYTES:
        raise InvalidInputError(
            f"An attachment is {size / MIB:,.1f} MiB, and the limit is "
            f"{MAX_ATTACHMENT_BYTES // MIB} MiB. Shrink it, or pass its URL."
        )


def check_depth(value: object, what: str) -> None:
    """Refuse JSON that could be written but not read back. A cycle counts as too deep."""
    level = [value]
    for _ in range(MAX_JSON_DEPTH + 1):
        nested = {id(node): node for node in level if isinstance(node, dict | list | tuple)}
        if not nested:
            return
        level = [
            child
            for node in nested.values()
            for child in (node.values() if isinstance(node, dict) else node)
        ]
    raise InvalidInputError(f"{what} is nested over {MAX_JSON_DEPTH} levels deep. Flatten it.")


def check_message(message: Message) -> None:
    """Refuse a message that a store could not keep and give back whole."""
    if (size := message_size(message)) > MAX_MESSAGE_BYTES:
        raise InvalidInputError(
            f"A message is {size / MIB:,.1f} MiB, and the limit is {MAX_MESSAGE_BYTES // MIB} MiB. "
            "Split it into several messages."
        )
    check_storable([message])
    for part in message.parts:
        if (part.type == "tool_result") != (message.role == "tool") or (
            part.type not in ("text", "media", "tool_result") and message.role != "assistant"
        ):
            raise InvalidInputError(
                f"A {message.role} message cannot hold a {part.type} part. Calls and reasoning "
                "go in an assistant message, and results in `Message.tool(call_id, ...)`."
            )
        for piece in part.content if part.type == "tool_result" else (part,):
            if piece.type == "media":
                check_attachment_size(len(piece.data or b""))


def check_storable(values: Iterable[object], what: str = "A note") -> None:
    """Refuse messages and JSON values that could not be written as JSON and read back."""
    for value in values:
        if isinstance(value, str):
            _check_unicode(value)
        elif isinstance(value, BaseModel):
            for name, field in vars(value).items():
                if field and not (type(field) is str and field.isascii()):
                    fields = field if type(field) is tuple else (field,)
                    check_storable(fields, _FREE_FORM_FIELDS.get(name, what))
        elif not isinstance(value, bytes | int):
            check_depth(value, what)
            _check_json(value, what)


def check_usage(usage: Usage) -> None:
    if any(abs(n) > MAX_TOKENS for n in vars(usage).values() if type(n) is int):
        raise InvalidInputError("A count of tokens is too large to store. Correct it.")


def check_names(usage: Iterable[UsageRecord], *names: str | None) -> None:
    """Refuse usage, and names of sessions and routes, that a database's columns cannot hold."""
    for call in usage:
        names += call.route, call.model, call.task, call.turn_id
        check_usage(call.usage)
    text = "".join(filter(None, names))
    if "\0" in text:
        raise InvalidInputError("A name or a title cannot hold a NUL character. Remove it.")
    _check_unicode(text)


def check_description(title: object, metadata: object) -> None:
    """Refuse a title or metadata of the wrong type or size."""
    if not isinstance(title, str | None):
        raise InvalidInputError(
            f"A title must be text, and this is of type {type(title).__name__}."
        )
    if title and len(title) > MAX_TITLE_LENGTH:
        raise InvalidInputError(
            f"This title has {len(title):,} characters, and the limit is {MAX_TITLE_LENGTH:,}. "
            "Shorten it."
        )
    check_names((), title)
    if not isinstance(metadata, Mapping):
        raise InvalidInputError("Metadata must be a mapping, such as {'user': 'u1'}.")
    for key, value in metadata.items():
        if not (key and isinstance(key, str) and isinstance(value, str)):
            raise InvalidInputError(
                f"Metadata maps names to text, but {key!r} maps to a value of type "
                f"{type(value).__name__}. Give a non-empty name, and convert both with `str`."
            )
        _check_unicode(key + value)
    length = sum(len(key) + len(value) for key, value in metadata.items())
    if len(metadata) > MAX_METADATA_KEYS or length > MAX_METADATA_LENGTH:
        raise InvalidInputError(
            f"This metadata has {len(metadata):,} keys and {length:,} characters, and the limits "
            f"are {MAX_METADATA_KEYS} and {MAX_METADATA_LENGTH:,}. Keep large data elsewhere."
        )


def message_size(message: Message) -> int:
    """Roughly the bytes of a message's content."""
    size = sum(len(passage.text) for passage in message.passages) if message.passages else 0
    if message.state is not None:
        size += len(str(message.state))
    for part in message.parts:
        for piece in part.content if part.type == "tool_result" else (part,):
            if piece.type == "media":
                size += len(piece.data or piece.url or "")
                continue
            text = piece.raw_arguments if piece.type == "tool_call" else piece.text
            size += len(text) if text.isascii() else len(text.encode(errors="replace"))
            if piece.opaque:
                size += len(str(piece.opaque))
    return size


def _check_json(value: object, what: str) -> None:
    if isinstance(value, str):
        _check_unicode(value)
    elif isinstance(value, dict | list | tuple):
        for child in (*value, *value.values()) if isinstance(value, dict) else value:
            _check_json(child, what)
    elif not (isinstance(value, int | None) or (isinstance(value, float) and math.isfinite(value))):
        raise InvalidInputError(
            f"{what} holds a {type(value).__name__} that JSON cannot express. Convert it to text."
        )


def _check_unicode(text: str) -> None:
    try:
        text.isascii() or text.encode()
    except UnicodeEncodeError as error:
        raise InvalidInputError(
            f"The text holds half of a surrogate pair at position {error.start}, which is not "
            "valid Unicode. Decode its source with the right encoding."
        ) from None
