"""Reading a list of Responses items, which a caller sent or OpenAI stored, as messages."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby

from routing_adapters.errors import ServiceManagedHistoryError
from routing_adapters.wire import Json
from routing_adapters.wire.chat.messages import from_openai
from routing_adapters.wire.responses.replies import read_items
from routing_adapters.wire.server_tools import describe_step
from routing_history.messages import Message, Part, TextPart

_ATTACHMENTS = ("input_image", "input_file", "input_audio")
_CALL_OUTPUTS = ("function_call_output", "custom_tool_call_output")


def read_transcript(items: Iterable[Json], *, imported: bool = False) -> list[Message]:
    """Neighbouring items of the model's become one message, as they were one reply.

    A reference to something that stays with OpenAI is refused. In a transcript that is
    `imported`, nobody can correct it any more, so it becomes a note.
    """
    messages: list[Message] = []
    for is_reply, run in groupby(items, is_from_model):
        if not is_reply:
            messages += (read_input_item(item, imported=imported) for item in run)
        elif (reply := read_reply(list(run), imported=imported)).parts:
            messages.append(reply)
    return messages


def is_from_model(item: Json) -> bool:
    if _is_message(item):
        return bool(item["role"] == "assistant")
    return item.get("type") not in _CALL_OUTPUTS


def read_input_item(item: Json, *, imported: bool = False) -> Message:
    """A message that the model did not write, or a tool's result."""
    if not _is_message(item):
        result = from_openai({"role": "user", "content": _chat_content(item["output"], imported)})
        return Message.tool(item["call_id"], *result.parts)  # type: ignore[arg-type]
    role = "user" if imported and item["role"] not in ("system", "developer") else item["role"]
    content = _chat_content(item["content"], imported)
    return from_openai({"role": role, "content": content, "name": item.get("name")})


def read_reply(items: Sequence[Json], *, imported: bool = False) -> Message:
    """One reply's items, without their opaque data, as nothing says which model produced it."""
    outputs = [_as_output(item, imported) for item in items]
    return Message(role="assistant", parts=tuple(_readable_parts(outputs)))


def note_item(text: str) -> Json:
    """An item that says what could not be imported."""
    return {"type": "message", "role": "user", "content": f"[{text}]"}


def name_results(
    messages: Iterable[Message], earlier: Mapping[str, str] | None = None
) -> list[Message]:
    """Give each result its tool's name, which most formats keep on the call alone.

    Args:
        earlier: The names, by id, of calls that come before these messages.
    """
    names = dict(earlier or {})
    named = []
    for message in messages:
        if message.role == "assistant":
            names.update((call.id, call.name) for call in message.tool_calls)
        elif message.role == "tool" and not message.private:
            parts = tuple(
                result.model_copy(update={"name": names.get(result.call_id)})
                for result in message.tool_results
            )
            message = message.model_copy(update={"parts": parts})
        named.append(message)
    return named


def _is_message(item: Json) -> bool:
    """In a request, a message needs no type."""
    return "role" in item and (item.get("type") or "message") == "message"


def _as_output(item: Json, imported: bool) -> Json:
    """An item as a reply would have it. In a request, the API also takes shorter forms."""
    match kind := "message" if _is_message(item) else item.get("type") or "item_reference":
        case "message":
            content = item["content"]
            parts = [{"text": content}] if isinstance(content, str) else content
            texts = [{"type": "output_text", "text": _text_of(part)} for part in parts]
            return {"type": kind, "content": texts}
        case "custom_tool_call":
            return item | {"type": "function_call", "arguments": item["input"]}
        case "item_reference" | "compaction" if not imported:
            what = f"The `{kind}` item {item['id']!r}"
            raise ServiceManagedHistoryError(what, "Send the messages themselves")
    return {name: value for name, value in item.items() if name != "provider_data"}


def _text_of(part: Json) -> str:
    text: str = part["refusal"] if part.get("type") == "refusal" else part["text"]
    return text


def _readable_parts(items: list[Json]) -> Iterator[Part]:
    for part in read_items(items):
        if part.type == "server_tool" and not part.text and part.name != "image_generation":
            yield TextPart(text=f"[OpenAI keeps a {part.name} item here, which only it can read.]")
        elif (part.type != "text" and part.type != "reasoning") or part.text:
            has_opaque = getattr(part, "opaque", None) is not None
            yield part.model_copy(update={"opaque": None}) if has_opaque else part


def _chat_content(content: str | list[Json], imported: bool) -> str | list[Json]:
    """Content in the Chat Completions format, which differs only in how its fields are nested."""
    if isinstance(content, str):
        return content
    return [_chat_part(part, imported) for part in content]


def _chat_part(part: Json, imported: bool) -> Json:
    text = part.get("refusal" if part.get("type") == "refusal" else "text")
    if isinstance(text, str) and part.get("type") not in _ATTACHMENTS:
        return {"type": "text", "text": text}
    if isinstance(url := part.get("image_url"), str) and url:
        detail = None if part.get("detail") == "auto" else part.get("detail")
        return {"type": "image_url", "image_url": {"url": url, "detail": detail}}
    source = part.get("file_data") or part.get("file_url") or part.get("audio_url")
    if imported and not (source or part.get("input_audio")):
        names = ", ".join(filter(None, (part.get("filename"), part.get("file_id"))))
        label = f"{part['type']} {names or describe_step(part)}".strip()
        return {"type": "text", "text": f"[An attachment that stays with OpenAI: {label}]"}
    if part["type"] in ("input_image", "input_file") or part.get("audio_url"):
        return {"type": "file", "file": {**part, "file_data": source}}
    return part
