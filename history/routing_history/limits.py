"""The sizes past which input is refused, before anything is sent or saved."""

from __future__ import annotations

from typing import TYPE_CHECKING

from routing_history.errors import InvalidInputError

if TYPE_CHECKING:
    from routing_history.messages import Message

MIB = 1024 * 1024
MAX_SESSION_ID_LENGTH = 512
MAX_ATTACHMENT_BYTES = 50 * MIB
MAX_MESSAGE_BYTES = 100 * MIB
MAX_JSON_DEPTH = 100


def check_session_id(session_id: object) -> None:
    if not isinstance(session_id, str) or not session_id:
        raise InvalidInputError(f"A session id must be a non-empty string, not {session_id!r}.")
    if len(session_id) > MAX_SESSION_ID_LENGTH:
        raise InvalidInputError(
            f"This session id has {len(session_id):,} characters, and the limit is "
            f"{MAX_SESSION_ID_LENGTH}. Use a shorter id, or a hash of this one."
        )
    if "\0" in session_id:
        raise InvalidInputError("A session id cannot hold a NUL character. Remove it.")
    _check_unicode(session_id)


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
    if message.state is not None:
        check_depth(message.state, "A message's state")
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
                continue
            _check_unicode(piece.raw_arguments if piece.type == "tool_call" else piece.text)
            if piece.opaque:
                check_depth(piece.opaque, "A part's opaque data")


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


def _check_unicode(text: str) -> None:
    try:
        text.isascii() or text.encode()
    except UnicodeEncodeError as error:
        raise InvalidInputError(
            f"The text holds half of a surrogate pair at position {error.start}, which is not "
            "valid Unicode. Decode its source with the right encoding."
        ) from None
