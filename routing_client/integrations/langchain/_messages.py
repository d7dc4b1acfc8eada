"""LangChain's messages, to and from ours."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    BaseMessage,
    ChatMessage,
    FunctionMessage,
    SystemMessage,
    ToolMessage,
    UsageMetadata,
)
from langchain_core.messages.tool import invalid_tool_call, tool_call, tool_call_chunk

from routing_adapters.errors import ServiceManagedHistoryError
from routing_adapters.wire.chat.messages import ENVELOPE_KEY, from_openai, seal
from routing_adapters.wire.media import media_from_url
from routing_client.client import RoutePersistingRoutingChatClient
from routing_client.core.response import ChatResponse, ChatUpdate
from routing_client.transcripts.cache import read_cached
from routing_client.transcripts.metadata import route_metadata
from routing_client.transcripts.settings import AUTO
from routing_history.errors import InvalidInputError
from routing_history.messages import MediaPart, Message, TextPart
from routing_history.usage import Usage

_FIELDS_READ = (
    *("type", "role", "name", "content"),
    *("tool_calls", "invalid_tool_calls", "tool_call_id", "status"),
)
_LIKELY_TYPES = {
    "image": "image/jpeg",
    "audio": "audio/mpeg",
    "video": "video/mp4",
    "file": "application/pdf",
    "text-plain": "text/plain",
}


def read_transcript(
    client: RoutePersistingRoutingChatClient,
    session_id: str | None,
    messages: Sequence[BaseMessage],
) -> list[Message]:
    return read_cached(client, session_id, messages, list(map(_content, messages)), _read_one)


def _content(message: BaseMessage) -> tuple[Any, ...]:
    """All that is read of a message."""
    fields = vars(message)
    envelope = fields["additional_kwargs"].get(ENVELOPE_KEY)
    return id(type(message)), envelope, *map(fields.get, _FIELDS_READ)


def _read_one(message: BaseMessage) -> list[Message]:
    return [read_message(message)]


def read_message(message: BaseMessage) -> Message:
    if isinstance(message, AIMessage):
        return _read_reply(message)
    if isinstance(message, ChatMessage | FunctionMessage):
        role = getattr(message, "role", "function")
        return from_openai({"role": role, "content": message.content, "name": message.name})
    if isinstance(message, ToolMessage):
        result, failed = map(_read_result_block, _blocks(message)), message.status == "error"
        return Message.tool(message.tool_call_id, *result, name=message.name, is_error=failed)
    content = tuple(map(_read_block, _blocks(message)))
    if isinstance(message, SystemMessage):
        return Message(role="system", parts=content)
    return Message.user(*content, name=message.name)


def _blocks(message: BaseMessage) -> Sequence[Mapping[str, Any]]:
    if message.content and isinstance(message.content, str):  # `content_blocks` is slow.
        return [{"type": "text", "text": message.content}]
    return message.content_blocks


def _read_reply(message: AIMessage) -> Message:
    """What any route may see. Reasoning comes back in the envelope, for its own model."""
    calls = [
        {"id": call["id"], "function": {"name": call["name"] or "", "arguments": call["args"]}}
        for call in (*message.tool_calls, *message.invalid_tool_calls)
    ]
    return from_openai(
        {
            "role": "assistant",
            "name": message.name,
            "content": str(message.text) or None,
            "tool_calls": calls,
            ENVELOPE_KEY: message.additional_kwargs.get(ENVELOPE_KEY),
        }
    )


def _read_result_block(block: Mapping[str, Any]) -> TextPart | MediaPart:
    """A tool has already run, so data in a shape of its own is sent as JSON, and not refused."""
    if block["type"] == "text" or block["type"] in _LIKELY_TYPES:
        return _read_block(block)
    return TextPart(text=json.dumps(block.get("value", block), ensure_ascii=False, default=str))


def _read_block(block: Mapping[str, Any]) -> TextPart | MediaPart:
    kind, extras = block["type"], block.get("extras") or {}
    if kind in ("text", "text-plain") and "text" in block:
        return TextPart(text=block["text"])
    if block.get("file_id"):
        raise ServiceManagedHistoryError("A `file_id`", "Send the file's bytes as `base64`")
    if kind not in _LIKELY_TYPES or not (block.get("url") or block.get("base64")):
        raise InvalidInputError(
            f"A content block of type {block.get('value', block).get('type')!r} cannot be read. "
            "Use text, or an image, audio, video or file block with `url` or `base64`."
        )
    media_type = block.get("mime_type") or _LIKELY_TYPES[kind]
    try:
        return media_from_url(
            block.get("url") or f"data:{media_type};base64,{block['base64']}",
            media_type,
            filename=block.get("filename") or extras.get("filename"),
            detail=block.get("detail") or extras.get("detail"),
        )
    except ValueError as error:
        raise InvalidInputError(f"A content block of type {kind!r} is damaged: {error}") from error


def write_message(reply: ChatResponse) -> AIMessage:
    calls = [(call, call.parse_arguments()) for call in reply.tool_calls]
    message = AIMessage(
        reply.text,
        tool_calls=[
            tool_call(id=call.id, name=call.name, args=arguments)
            for call, arguments in calls
            if arguments is not None
        ],
        invalid_tool_calls=[
            invalid_tool_call(id=call.id, name=call.name, args=call.raw_arguments)
            for call, arguments in calls
            if arguments is None
        ],
        **_closing_fields(reply),
    )
    message.additional_kwargs |= _reasoning(reply.messages[-1].reasoning)
    return message


def write_chunk(update: ChatUpdate) -> AIMessageChunk:
    """Merging chunks joins repeated strings, so the last alone carries the metadata."""
    if (reply := update.response) is None:
        return AIMessageChunk(content=update.text, additional_kwargs=_reasoning(update.reasoning))
    calls = [
        tool_call_chunk(id=call.id, name=call.name, args=call.raw_arguments, index=index)
        for index, call in enumerate(reply.tool_calls)
    ]
    fields = _closing_fields(reply)
    return AIMessageChunk(content="", tool_call_chunks=calls, chunk_position="last", **fields)


def _reasoning(text: str) -> dict[str, str]:
    return {"reasoning_content": text} if text else {}  # `content_blocks` shows it as a block.


def _closing_fields(reply: ChatResponse) -> dict[str, Any]:
    routing = route_metadata(reply)
    standard = {"model_name": routing["model"] or AUTO, "finish_reason": reply.finish_reason}
    return {
        "additional_kwargs": {ENVELOPE_KEY: seal(reply.messages[-1])},
        "response_metadata": routing | standard,
        "usage_metadata": _write_usage(reply.usage),
    }


def _write_usage(usage: Usage) -> UsageMetadata:
    return {
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "total_tokens": usage.total_tokens,
        "input_token_details": {
            "cache_read": usage.cached_tokens,
            "cache_creation": usage.cache_write_tokens,
        },
        "output_token_details": {"reasoning": usage.reasoning_tokens},
    }
