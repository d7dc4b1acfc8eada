"""Between the framework's messages and ours."""

import json
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

import agent_framework as af

from routing_adapters.errors import ServiceManagedHistoryError
from routing_adapters.wire.chat.messages import from_openai
from routing_adapters.wire.media import media_from_url, media_url
from routing_adapters.wire.responses.transcripts import name_results
from routing_client.client import RoutePersistingRoutingChatClient
from routing_client.transcripts.cache import read_cached
from routing_client.transcripts.envelopes import Enveloped, unpack
from routing_history.errors import InvalidInputError
from routing_history.messages import (
    MediaPart,
    Message,
    Part,
    ReasoningPart,
    ServerToolPart,
    TextPart,
    ToolCallPart,
)

_ROLES: dict[str, Any] = {"developer": "system", "tool": "assistant"} | {
    role: role for role in ("system", "user", "assistant")
}
"""Who says the content of a message, apart from its function results."""
_BOOKKEEPING = ("function_approval_request", "function_approval_response", "usage")


def read_messages(messages: Iterable[af.Message]) -> list[Message]:
    return name_results([ours for theirs in messages for ours in _read_message(theirs)])


def read_transcript(
    client: RoutePersistingRoutingChatClient, session_id: str | None, messages: Sequence[af.Message]
) -> list[Message]:
    """`read_messages`, for a transcript most of which was read in the call before."""
    names: dict[Any, Any] = {}
    items, contents = [], []
    for message in messages:
        called: dict[Any, Any] = {}
        read: list[Any] = [message.role, message.author_name, message.additional_properties, called]
        for content in message.contents:
            if content.type == "function_call":
                names[content.call_id] = content.name
            elif content.type == "function_result":
                called[content.call_id] = names.get(content.call_id)
            read.append(_fields_read(content))
        items.append((message, called))
        contents.append(read)
    return read_cached(client, session_id, items, contents, _read_named)


def _fields_read(content: af.Content) -> Any:
    """For other kinds, the object itself, so that they are read every time."""
    match content.type:
        case "text" | "text_reasoning":
            return content.type, content.text, content.additional_properties
        case "function_call":
            return content.type, content.call_id, content.name, content.arguments
        case "function_result":
            said = list(map(_fields_read, content.items)) if content.items else {0: content.result}
            return content.type, content.call_id, content.exception is None, said
    return None if content.type in _BOOKKEEPING else content


def _read_named(item: tuple[af.Message, dict[Any, Any]]) -> list[Message]:
    return name_results(_read_message(item[0]), item[1])


def _read_message(message: af.Message) -> list[Message]:
    if message.role not in _ROLES:
        raise InvalidInputError(
            f"A message has the role {message.role!r}. Use one of: {', '.join(sorted(_ROLES))}."
        )
    contents = [content for content in message.contents if content.type not in _BOOKKEEPING]
    visible: list[Message] = []
    for are_results, run in groupby(contents, lambda content: content.type == "function_result"):
        if are_results:
            visible += map(_read_result, run)
        else:
            parts = tuple(_read_part(c) for c in run if c.type != "text" or c.text)
            role = _ROLES[message.role]
            visible.append(Message(role=role, parts=parts, name=message.author_name))
    metadata = dict(message.additional_properties)
    for content in contents:
        if content.type == "text":
            metadata |= content.additional_properties
    return unpack(visible, metadata)


def _read_part(content: af.Content) -> Part:
    match content.type:
        case "text_reasoning":
            return ReasoningPart(text=content.text or "")
        case "function_call":
            function = {"name": content.name, "arguments": content.arguments}
            call = {"id": content.call_id, "function": function}
            return from_openai({"role": "assistant", "tool_calls": [call]}).tool_calls[0]
        case kind if kind.endswith(("_call", "_result")):  # Another client's hosted tool.
            return ServerToolPart(name=kind, text=_as_json(content))
    return _read_piece(content)


def _read_piece(content: af.Content) -> TextPart | MediaPart:
    match content.type:
        case "text":
            return TextPart(text=content.text or "")
        case "data" | "uri":
            return _read_media(content)
        case "hosted_file" | "hosted_vector_store":
            what = f"Content of type `{content.type}`"
            raise ServiceManagedHistoryError(what, "Send the bytes with `Content.from_data`")
    return TextPart(text=_as_json(content))


def _read_media(content: af.Content) -> MediaPart:
    properties = content.additional_properties
    try:
        media = media_from_url(
            content.uri or "",
            content.media_type or "image/jpeg",
            filename=content.name or properties.get("filename"),
            detail=properties.get("detail"),
        )
    except ValueError as error:
        raise InvalidInputError(f"An attachment cannot be read: {error}") from error
    if media.url and content.media_type:  # What the caller says beats a guess from the URL.
        return media.model_copy(update={"media_type": content.media_type})
    return media


def _read_result(content: af.Content) -> Message:
    items = content.items or af.Content.from_function_result("", result=content.result).items
    pieces = map(_read_piece, items or ())
    return Message.tool(content.call_id or "", *pieces, is_error=content.exception is not None)


def _as_json(content: af.Content) -> str:
    fields = content.to_dict(exclude={"additional_properties"})
    return json.dumps(fields, ensure_ascii=False, default=str)


def write_message(entry: Enveloped) -> af.Message:
    """A stored message. Reasoning stays sealed, since other chat clients would send it on."""
    message = entry.message
    if message.role == "assistant":
        contents = write_reply(entry, message.text)
        return af.Message("assistant", contents, author_name=message.name)
    return af.Message(
        message.role,
        [_write_part(part) for part in message.parts],
        author_name=message.name,
        additional_properties=entry.pack(),
    )


def write_reply(entry: Enveloped, text: str) -> list[af.Content]:
    """The contents of an assistant message, with `text` as what is left to say.

    The envelope is attached to the text, even an empty one: a stream has no metadata for a
    message, and the framework copies a call's metadata to its result.
    """
    others = [part for part in entry.message.parts if part.type in ("media", "tool_call")]
    return [
        af.Content.from_text(text, additional_properties=entry.pack()),
        *map(_write_part, others),
    ]


def _write_part(part: Part) -> af.Content:
    if isinstance(part, ToolCallPart):
        return af.Content.from_function_call(part.id, part.name, arguments=part.raw_arguments)
    if part.type == "tool_result":
        return af.Content.from_function_result(
            part.call_id,
            result=[_write_part(piece) for piece in part.content],
            exception=(part.text or "The tool failed.") if part.is_error else None,
        )
    if part.type == "media":
        return af.Content(
            "uri" if part.url else "data",
            uri=media_url(part),
            media_type=part.media_type,
            name=part.filename,
            additional_properties={"detail": part.detail} if part.detail else None,
        )
    return af.Content.from_text(part.text)
