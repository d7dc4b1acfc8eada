"""The items that OpenAI stores, as messages."""

import mimetypes
from collections.abc import Iterator, Sequence
from itertools import groupby

from routing_adapters.wire import Json
from routing_adapters.wire.media import media_from_url
from routing_adapters.wire.responses.replies import read_items
from routing_adapters.wire.server_tools import describe_step
from routing_history.messages import MediaPart, Message, Part, Role, TextPart

_ROLES: dict[str, Role] = {"system": "system", "developer": "system"}
_CALL_OUTPUTS = ("function_call_output", "custom_tool_call_output")


def note_item(text: str) -> Json:
    """An item that says what could not be brought over."""
    return {"type": "message", "role": "user", "content": _note(text).text}


def read_stored_items(items: Sequence[Json]) -> list[Message]:
    """Neighbouring items of the model's become one message, as they were one reply."""
    messages: list[Message] = []
    tool_names: dict[str, str] = {}
    for is_reply, run in groupby(map(_in_usual_form, items), _is_the_models):
        if not is_reply:
            messages += (_read_input(item, tool_names) for item in run)
        elif parts := list(_read_reply(list(run))):
            messages.append(Message.assistant(*parts))
            tool_names |= {call.id: call.name for call in messages[-1].tool_calls}
    return messages


def _in_usual_form(item: Json) -> Json:
    item = {"type": "message", **item}
    if item["type"] == "message" and isinstance(item["content"], str):
        return item | {"content": [{"type": "text", "text": item["content"]}]}
    if item["type"] == "custom_tool_call":
        return item | {"type": "function_call", "arguments": item["input"]}
    return item


def _is_the_models(item: Json) -> bool:
    if item["type"] == "message":
        return bool(item["role"] == "assistant")
    return item["type"] not in _CALL_OUTPUTS


def _read_reply(items: list[Json]) -> Iterator[Part]:
    """Without `opaque`: an imported message has no issuer that it could go back to."""
    for part in read_items(items):
        if part.type == "server_tool" and not part.text:
            yield _note(f"OpenAI keeps a {part.name} item here, which only it can read.")
        elif (part.type != "text" and part.type != "reasoning") or part.text:
            yield part.model_copy(update={"opaque": None})
    for item in items:
        if item["type"] == "image_generation_call" and item.get("result"):
            media_type = f"image/{item.get('output_format') or 'png'}"
            yield media_from_url(f"data:;base64,{item['result']}", media_type)


def _read_input(item: Json, tool_names: dict[str, str]) -> Message:
    if item["type"] == "message":
        parts = tuple(map(_read_content, item["content"]))
        return Message(role=_ROLES.get(item["role"], "user"), parts=parts)
    call_id, output = item["call_id"], item["output"]
    content = [TextPart(text=output)] if isinstance(output, str) else map(_read_content, output)
    return Message.tool(call_id, *content, name=tool_names.get(call_id))


def _read_content(part: Json) -> TextPart | MediaPart:
    if isinstance(text := part.get("text", part.get("refusal")), str):
        return TextPart(text=text)
    if url := part.get("image_url"):
        return media_from_url(url, "image/jpeg", detail=part.get("detail"))
    filename = part.get("filename")
    if source := part.get("file_url") or part.get("file_data"):
        is_url = part.get("file_url") or source.startswith("data:")
        likely_type = mimetypes.guess_type(filename or "")[0] or "application/pdf"
        url = source if is_url else f"data:;base64,{source}"
        return media_from_url(url, likely_type, filename=filename)
    if audio := part.get("input_audio"):
        media_type = "audio/" + audio["format"].replace("mp3", "mpeg")
        return media_from_url(f"data:;base64,{audio['data']}", media_type)
    label = ", ".join(filter(None, (filename, part.get("file_id")))) or describe_step(part)
    return _note(f"An attachment that stays with OpenAI: {part['type']} {label}".strip())


def _note(text: str) -> TextPart:
    return TextPart(text=f"[{text}]")
