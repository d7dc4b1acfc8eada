"""Our messages, as the SDK's items."""

from collections.abc import Iterable, Sequence
from typing import cast

from agents.models.fake_id import FAKE_RESPONSES_ID

from routing_adapters.wire import Json
from routing_adapters.wire.call_ids import CallIds
from routing_adapters.wire.media import media_filename, media_url
from routing_adapters.wire.responses.answers import call_item, message_item
from routing_client.transcripts.envelopes import Enveloped, enveloped
from routing_history.messages import MediaPart, Message, Part, TextPart, ToolResultPart

# OpenAI's own model classes remove this id, and `provider_data`, before they send an item.
ITEM_ID = {"id": FAKE_RESPONSES_ID}
_BARE = vars(Message(role="user"))


def write_log(log: Iterable[Message]) -> list[Json]:
    ids = CallIds()
    return [item for entry in enveloped(log) for item in write_items(entry, ids)]


def write_items(entry: Enveloped, ids: CallIds) -> list[Json]:
    """One message's items. Reasoning stays sealed, where no filter can part it from its reply."""
    message = entry.message
    if _is_only_text(entry):  # The SDK copies every item several times in each run.
        return [{"role": message.role, "content": cast(TextPart, message.parts[0]).text}]
    if message.role == "assistant":
        items = _write_reply(message, ids)
    elif message.role == "tool":
        items = [_write_result(result, ids) for result in message.tool_results]
    else:
        items = [{"role": message.role, "content": _write_content(message.parts)}]
        if message.name:
            add_data(items[0], {"name": message.name})
    if items and (packed := entry.pack()):
        add_data(items[0], packed)
    return items


def _is_only_text(entry: Enveloped) -> bool:
    """Whether its role and its text say all, so that it needs no envelope."""
    parts = entry.message.parts
    if len(parts) != 1 or parts[0].type != "text" or parts[0].opaque or entry.before or entry.after:
        return False
    has_no_marks = vars(entry.message) | {"role": "user", "parts": ()} == _BARE
    return has_no_marks and bool(parts[0].text.strip())


def add_data(item: Json, data: Json) -> None:
    item.setdefault("type", "message")  # The SDK takes extra fields only on an item with a type.
    item["provider_data"] = item.get("provider_data", {}) | data


def _write_reply(message: Message, ids: CallIds) -> list[Json]:
    calls, text = message.tool_calls, message.text
    items = [message_item(text)] if text or not calls else []
    items += map(call_item, calls, ids.for_calls(call.id for call in calls))
    return [item | ITEM_ID for item in items]


def _write_result(result: ToolResultPart, ids: CallIds) -> Json:
    item: Json = {
        "type": "function_call_output",
        "call_id": ids.for_result(result.call_id),
        "output": _write_content(result.content),
    }
    if result.is_error:
        add_data(item, {"is_error": True})
    return item


def _write_content(parts: Sequence[Part]) -> str | list[Json]:
    if len(parts) == 1 and parts[0].type == "text":
        return parts[0].text
    return [_write_part(part) for part in parts if isinstance(part, TextPart | MediaPart)]


def _write_part(part: TextPart | MediaPart) -> Json:
    """Unlike in a request to OpenAI, audio is a file here, which keeps its type and its name."""
    if part.type == "text":
        return {"type": "input_text", "text": part.text}
    if part.media_type.startswith("image/"):
        return {
            "type": "input_image",
            "image_url": media_url(part),
            "detail": part.detail or "auto",
        }
    source = "file_url" if part.url else "file_data"
    return {"type": "input_file", source: media_url(part), "filename": media_filename(part)}
