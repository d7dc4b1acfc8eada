"""Pydantic AI's messages, to and from ours."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from operator import attrgetter
from typing import Any

from pydantic_ai import messages as theirs
from pydantic_ai.models import sendable_request_parts
from pydantic_ai.usage import RequestUsage

from routing_adapters.errors import ServiceManagedHistoryError
from routing_adapters.wire.chat.messages import ENVELOPE_KEY, seal, unseal
from routing_adapters.wire.media import media_from_url
from routing_client.client import RoutePersistingRoutingChatClient
from routing_client.core.response import ChatResponse
from routing_client.transcripts.cache import read_cached
from routing_client.transcripts.metadata import route_metadata
from routing_client.transcripts.settings import AUTO
from routing_history.errors import InvalidInputError
from routing_history.messages import MediaPart, Message, Origin, Part, TextPart, ToolCallPart

PROVIDER = "routing-client"

_LIKELY_TYPES = {
    "image-url": "image/jpeg",
    "audio-url": "audio/mpeg",
    "video-url": "video/mp4",
    "document-url": "application/pdf",
}
_FIELDS_READ: dict[type, Callable[[Any], Any]] = {
    theirs.SystemPromptPart: attrgetter("part_kind", "content"),
    theirs.UserPromptPart: attrgetter("part_kind", "content"),
    theirs.TextPart: attrgetter("part_kind", "content"),
    theirs.ThinkingPart: attrgetter("part_kind"),
    theirs.ToolCallPart: attrgetter("part_kind", "tool_call_id", "tool_name", "args"),
    theirs.ToolReturnPart: attrgetter("tool_call_id", "tool_name", "content", "outcome"),
}

_FINISH_REASONS: dict[str, Any] = {"tool_calls": "tool_call"}


def read_messages(
    client: RoutePersistingRoutingChatClient,
    session_id: str | None,
    messages: Sequence[theirs.ModelMessage],
) -> list[Message]:
    return read_cached(client, session_id, messages, list(map(_content, messages)), _read_message)


def _content(message: theirs.ModelMessage) -> list[Any]:
    """All that is read of a message. With a part of any other kind, it is read every time."""
    content: list[Any] = [message.kind, message.metadata and message.metadata.get(ENVELOPE_KEY)]
    for part in message.parts:
        fields = _FIELDS_READ.get(type(part))
        content.append(fields(part) if fields else part)
    return content


def _read_message(message: theirs.ModelMessage) -> list[Message]:
    if isinstance(message, theirs.ModelResponse):
        visible = Message.assistant(*_read_response(message))
        return [unseal(visible, (message.metadata or {}).get(ENVELOPE_KEY))]
    return list(map(_read_request_part, sendable_request_parts(message.parts)))


def _read_response(response: theirs.ModelResponse) -> Iterator[Part]:
    """What any route may see. Reasoning comes back in the envelope, for its own model."""
    for part in response.parts:
        match part:
            case theirs.TextPart():
                yield TextPart(text=part.content)
            case theirs.ToolCallPart():
                arguments = part.args if isinstance(part.args, str) else part.args_as_json_str()
                yield ToolCallPart(
                    id=part.tool_call_id, name=part.tool_name, raw_arguments=arguments
                )
            case theirs.FilePart():
                yield from _read_content([part.content])
            case theirs.CompactionPart(content=str(summary)):
                yield TextPart(text=summary)
            case theirs.CompactionPart():
                raise ServiceManagedHistoryError(
                    "A provider's encrypted compaction", "Pass the messages that it replaced"
                )


def _read_request_part(part: theirs.ModelRequestPart) -> Message:
    match part:
        case theirs.SystemPromptPart():
            return Message.system(part.content)
        case theirs.UserPromptPart():
            content = [part.content] if isinstance(part.content, str) else part.content
            return Message.user(*_read_content(content))
        case theirs.ToolReturnPart():
            text = part.model_response_str(wrap_if_error=False)
            return Message.tool(
                part.tool_call_id,
                *_read_content([text, *part.files] if text else part.files),
                name=part.tool_name,
                is_error=part.outcome in ("failed", "retried"),
            )
        case theirs.RetryFeedbackPart():
            # It may quote the model, so it gets no system authority. Nor is it the user's input.
            feedback = TextPart(text=part.model_response())
            return Message(role="user", parts=(feedback,), origin=Origin(protocol="pydantic-ai"))
    raise InvalidInputError(
        f"A {type(part).__name__} cannot be sent as it is. Run it through an `Agent`, or through "
        "the model's `prepare_messages`."
    )


def _read_content(content: Iterable[theirs.UserContent]) -> Iterator[TextPart | MediaPart]:
    for item in content:
        detail = (getattr(item, "vendor_metadata", None) or {}).get("detail")
        match item:
            case str(text) | theirs.TextContent(content=text):
                yield TextPart(text=text)
            case theirs.BinaryContent():
                yield MediaPart(media_type=item.media_type, data=item.data, detail=detail)
            case theirs.FileUrl(force_download=False):
                yield media_from_url(item.url, _media_type(item), detail=detail)
            case theirs.FileUrl():
                raise InvalidInputError(
                    "`force_download` is not supported. Download the file, and pass it as "
                    "`BinaryContent`."
                )
            case theirs.UploadedFile():
                raise ServiceManagedHistoryError("An `UploadedFile`", "Send it as `BinaryContent`")


def _media_type(
    file: theirs.ImageUrl | theirs.AudioUrl | theirs.VideoUrl | theirs.DocumentUrl,
) -> str:
    try:
        return file.media_type
    except ValueError:  # The URL has no extension.
        return _LIKELY_TYPES[file.kind]


def write_response(reply: ChatResponse) -> theirs.ModelResponse:
    message, usage, details = reply.messages[-1], reply.usage, route_metadata(reply)
    parts: list[theirs.ModelResponsePart] = []
    if message.reasoning:
        parts.append(theirs.ThinkingPart(message.reasoning, provider_name=PROVIDER))
    if message.text:
        parts.append(theirs.TextPart(message.text))
    parts += (theirs.ToolCallPart(c.name, c.raw_arguments, c.id) for c in reply.tool_calls)
    return theirs.ModelResponse(
        parts,
        usage=RequestUsage(
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cache_read_tokens=usage.cached_tokens,
            cache_write_tokens=usage.cache_write_tokens,
            output_reasoning_tokens=usage.reasoning_tokens,
            cost=None if usage.cost is None else Decimal(str(usage.cost)),
        ),
        model_name=details["model"] or AUTO,
        provider_name=PROVIDER,
        provider_details=details,
        finish_reason=_FINISH_REASONS.get(reply.finish_reason, reply.finish_reason),
        metadata={ENVELOPE_KEY: seal(message)},
    )
