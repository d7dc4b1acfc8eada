"""OpenAI's chat-completions messages, which are also how most other tools exchange chats."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from routing_adapters.errors import ServiceManagedHistoryError
from routing_adapters.wire import Json as Json
from routing_adapters.wire import is_blank
from routing_adapters.wire.media import decode_base64, media_base64
from routing_adapters.wire.media import media_filename as media_filename
from routing_adapters.wire.media import media_from_url as media_from_url
from routing_adapters.wire.media import media_url as media_url
from routing_history.errors import InvalidInputError, RoutingClientError
from routing_history.limits import check_depth
from routing_history.media_types import media_type_of
from routing_history.messages import MediaPart, Message, Part, ReasoningPart, TextPart, ToolCallPart

ENVELOPE_KEY = "routing_client"
"""The field in which another format carries what it has no place for; see `seal`."""

_ROLES: dict[str, Any] = {"developer": "system", "function": "tool"} | {
    role: role for role in ("system", "user", "assistant", "tool")
}


def seal(message: Message) -> str:
    """A reply as one string, for a framework to keep beside its own copy of the text and calls."""
    return message.model_dump_json(exclude_none=True)


def unseal(visible: Message, envelope: str | None) -> Message:
    """The sealed original of `visible`. If the caller has edited it, the edit wins."""
    if not envelope:
        return visible
    try:
        original = Message.model_validate_json(envelope)
    except ValidationError:
        raise InvalidInputError(
            f"A message's `{ENVELOPE_KEY}` field is damaged. Pass it back unchanged, or remove it."
        ) from None
    if _said(original) == _said(visible):
        return original
    return original.model_copy(update={"parts": visible.parts})


def _said(message: Message) -> tuple[object, ...]:
    return message.text.strip(), [(c.id, c.name, c.arguments) for c in message.tool_calls]


def from_openai(source: Mapping[str, Any] | BaseModel) -> Message:
    """Read one message, given as a dict or as the openai SDK's object."""
    fields = source.model_dump() if isinstance(source, BaseModel) else source
    if str(fields.get("role")) not in _ROLES:
        raise InvalidInputError(
            f"A message has the role {fields.get('role')!r}. Use one of: {', '.join(_ROLES)}."
        )
    try:
        return _read_message(fields)
    except RoutingClientError:
        raise
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        problem = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InvalidInputError(
            f"A {fields['role']} message is not in OpenAI's chat-completions format: {problem}"
        ) from error


def _read_message(fields: Mapping[str, Any]) -> Message:
    role, name, content = _ROLES[fields["role"]], fields.get("name"), fields.get("content")
    if role == "tool":
        if not _is_content(content):  # Callers often pass a tool's return value as it is.
            check_depth(content, "A tool's result")
            content = json.dumps(content, ensure_ascii=False)
        pieces: list[Any] = list(_read_content(content))
        return Message.tool(fields.get("tool_call_id") or "", *pieces, name=name)
    if role != "assistant":
        return Message(role=role, parts=tuple(_read_content(fields["content"])), name=name)
    parts = [*_read_reasoning(fields), *_read_content(content)]
    if fields.get("refusal"):
        parts.append(TextPart(text=fields["refusal"]))
    parts += map(_read_call, fields.get("tool_calls") or ())
    if not is_blank(fields.get("function_call")):
        parts.append(_read_call({"function": fields["function_call"]}))
    return unseal(Message(role=role, parts=tuple(parts), name=name), fields.get(ENVELOPE_KEY))


def _is_content(content: object) -> bool:
    if isinstance(content, list | tuple):
        kinds = ("text", "image_url", "input_audio", "file")
        return all(isinstance(p, Mapping) and p.get("type") in kinds for p in content)
    return content is None or isinstance(content, str)


def _read_reasoning(fields: Mapping[str, Any]) -> Iterator[ReasoningPart]:
    if blocks := fields.get("thinking_blocks"):
        yield from map(_read_thinking, blocks)
    elif isinstance(text := fields.get("reasoning_content") or fields.get("reasoning"), str):
        yield ReasoningPart(text=text)


def _read_thinking(block: Mapping[str, Any]) -> ReasoningPart:
    thought = block.get("thinking") or ""
    text = thought if isinstance(thought, str) else "".join(p.get("text", "") for p in thought)
    signed = {key: block[key] for key in ("signature", "data") if block.get(key)}
    return ReasoningPart(text=text, opaque=signed or None)


def function_of(call: Mapping[str, Any]) -> Mapping[str, Any]:
    """A call's `name` and `arguments`. Only the first piece of a streamed call has its `type`."""
    kind, function, custom = call.get("type"), call.get("function") or {}, call.get("custom") or {}
    if kind == "custom" or (kind != "function" and is_blank(function)):  # Its input is free text.
        return (
            {"name": custom.get("name"), "arguments": custom.get("input")} if custom else function
        )
    return function


def _read_call(call: Mapping[str, Any]) -> ToolCallPart:
    function = function_of(call) or call["function"]
    arguments = function.get("arguments", function.get("input"))
    if not isinstance(arguments, str):
        check_depth(arguments, "A tool call's arguments")
        arguments = json.dumps({} if arguments is None else arguments, ensure_ascii=False)
    name = function.get("name") or "unnamed_tool"  # Logs of broken streams have such calls.
    return ToolCallPart(id=call.get("id") or "", name=name, raw_arguments=arguments)


def _read_content(content: Any) -> Iterator[Part]:
    for part in [content] if isinstance(content, str | Mapping) else content or ():
        yield TextPart(text=part) if isinstance(part, str) else _read_part(part)


def _read_part(part: Mapping[str, Any]) -> Part:
    match kind := part["type"]:
        case "text" | "input_text" | "output_text":
            return TextPart(text=part["text"] or "")
        case "refusal":
            return TextPart(text=part["refusal"])
        case "thinking" | "redacted_thinking":
            return _read_thinking(part)
        case "image_url":
            image = part[kind] if isinstance(part[kind], Mapping) else {"url": part[kind]}
            return media_from_url(image["url"], "image/jpeg", detail=image.get("detail"))
        case "input_audio":
            audio_type = "audio/" + part[kind]["format"].replace("mp3", "mpeg")
            return MediaPart(media_type=audio_type, data=decode_base64(part[kind]["data"]))
        case "file":
            return _read_file(part[kind])
    raise ValueError(f"content of type {kind!r} is unknown; use text, image_url, input_audio, file")


def _read_file(file: Mapping[str, Any]) -> MediaPart:
    source, filename = file.get("file_data") or file["file_id"], file.get("filename")
    if source.startswith(("data:", "http://", "https://")):
        return media_from_url(source, "application/pdf", filename=filename)
    if not file.get("file_data"):
        raise ServiceManagedHistoryError("A `file_id`", "Send the file's bytes as `file_data`")
    media_type = media_type_of(filename or "") or "application/pdf"
    return MediaPart(media_type=media_type, data=decode_base64(source), filename=filename)


def to_openai(message: Message) -> list[Json]:
    """Write one message, without reasoning. A tool message gives one dict for each result."""
    if message.role == "tool":
        return [
            {"role": "tool", "tool_call_id": r.call_id, "content": _write_content(r.content)}
            for r in message.tool_results
        ]
    written: Json = {"role": message.role, "content": _write_content(message.parts)}
    if message.name:
        written["name"] = message.name
    if message.role == "assistant" and (calls := message.tool_calls):
        written["content"] = written["content"] or None
        written["tool_calls"] = [write_call(call) for call in calls]
    return [written]


def write_call(call: ToolCallPart) -> Json:
    function = {"name": call.name, "arguments": call.raw_arguments}
    return {"id": call.id, "type": "function", "function": function}


def _write_content(parts: Iterable[Part]) -> str | list[Json]:
    content = [
        _write_media(part) if part.type == "media" else {"type": "text", "text": part.text}
        for part in parts
        if part.type == "text" or part.type == "media"
    ]
    if len(content) == 1 and content[0]["type"] == "text":
        return str(content[0]["text"])
    return content or ""


def _write_media(media: MediaPart) -> Json:
    family, _, subtype = media.media_type.partition("/")
    if family == "image":
        detail = {"detail": media.detail} if media.detail else {}
        return {"type": "image_url", "image_url": {"url": media_url(media), **detail}}
    if family == "audio" and media.data is not None:
        audio_format = {"mpeg": "mp3", "x-wav": "wav"}.get(subtype, subtype)
        audio = {"data": media_base64(media), "format": audio_format}
        return {"type": "input_audio", "input_audio": audio}
    return {
        "type": "file",
        "file": {"filename": media_filename(media), "file_data": media_url(media)},
    }
