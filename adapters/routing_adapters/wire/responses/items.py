"""Messages as the input items of a Responses request."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from routing_adapters.protocol import Change
from routing_adapters.wire import Json
from routing_adapters.wire.chat.requests import result_text
from routing_adapters.wire.media import media_base64, media_filename, media_url
from routing_adapters.wire.paragraphs import as_written
from routing_adapters.wire.payload import EncodedTurn, encode_items
from routing_history.messages import MediaPart, Message, Part, TextPart, ToolResultPart

_UNLINKED = Change(
    "reasoning", "left out reasoning that lacks its content or the item that followed it"
)


def encode_turn(messages: Sequence[Message]) -> EncodedTurn:
    left_out: list[Json] = []
    encoded = encode_items(item for m in messages for item in _write_message(m, left_out))
    return EncodedTurn(encoded, (_UNLINKED,) if left_out else ())


def _write_message(message: Message, left_out: list[Json]) -> Iterator[Json]:
    if message.role == "assistant":
        for reasoning, outputs in _steps(message.parts):
            yield from _write_step(reasoning, outputs, left_out)
    elif message.role == "tool":
        yield from map(_write_result, message.tool_results)
    else:
        parts = [part for part in message.parts if part.type == "text" or part.type == "media"]
        only_text = len(parts) == 1 and parts[0].type == "text"
        content = message.text if only_text else [write_content(part) for part in parts]
        yield {"role": message.role, "content": content}


def _steps(parts: Sequence[Part]) -> list[tuple[list[Json], list[Part]]]:
    """Each run of reasoning items, with the parts that it led to."""
    steps: list[tuple[list[Json], list[Part]]] = [([], [])]
    for part in parts:
        if part.type != "reasoning":
            steps[-1][1].append(part)
            continue
        if steps[-1][1]:
            steps.append(([], []))
        steps[-1][0].append(part.opaque or {})
    return steps


def _write_step(reasoning: list[Json], outputs: list[Part], left_out: list[Json]) -> Iterator[Json]:
    """The API takes reasoning only with the item after it, and that item's id only with both."""
    # With nothing stored, an item that is only an id is refused as "not found":
    # https://github.com/vercel/ai/issues/7543
    readable = all(item.get("encrypted_content") or item.get("content") for item in reasoning)
    linked = bool(reasoning and readable and outputs and _opaque(outputs[0]).get("id"))
    if linked:
        yield from reasoning
    else:
        left_out += reasoning
    for part, following in pairwise([*outputs, None]):
        if part is not None and part.type != "media":
            yield from _write_output(part, following, linked=linked)


def _opaque(part: Part) -> Json:
    return getattr(part, "opaque", None) or {}


def _write_output(part: Part, following: Part | None, *, linked: bool) -> Iterator[Json]:
    said, own = as_written(part) if part.type == "text" else ("", dict(_opaque(part)))
    if (item := own.get("item", {})).get("type") == "image_generation_call":
        if following and following.type == "media":
            own["item"] = item | {"result": media_base64(following)}
        elif not item.get("result"):
            del own["item"]
    item_id = own.pop("id", None)
    identity = {"id": item_id} if linked and item_id else {}
    if part.type == "tool_call":
        call = {"call_id": part.id, "name": part.name, "arguments": part.raw_arguments}
        yield {"type": "function_call", **identity, **call, **own}
    elif part.type == "server_tool" and "item" in own and (linked or not item_id):
        yield own["item"]
    elif part.type == "text" and identity:
        text = {"type": "output_text", "text": said, "annotations": own.pop("annotations", [])}
        message = {"type": "message", "role": "assistant", "status": "completed"}
        yield {**message, **identity, "content": [text], **own}
    elif (part.type == "text" or part.type == "server_tool") and part.text:
        phase = {"phase": own["phase"]} if "phase" in own else {}
        yield {"role": "assistant", "content": said or part.text, **phase}


def _write_result(result: ToolResultPart) -> Json:
    output: str | list[Json] = result_text(result)
    if any(part.type == "media" for part in result.content):
        flag = [TextPart(text="Error:")] if result.is_error else []
        output = [write_content(part) for part in (*flag, *result.content)]
    return {"type": "function_call_output", "call_id": result.call_id, "output": output}


def write_content(part: TextPart | MediaPart) -> Json:
    if part.type == "text":
        return {"type": "input_text", "text": part.text}
    family, _, subtype = part.media_type.partition("/")
    if family == "image":
        return {
            "type": "input_image",
            "image_url": media_url(part),
            "detail": part.detail or "auto",
        }
    if family == "audio":
        kind = {"x-wav": "wav", "mp3": "mpeg"}.get(subtype, subtype)
        return {
            "type": "input_audio",
            "audio_url": f"data:audio/{kind};base64,{media_base64(part)}",
        }
    if part.url:
        return {"type": "input_file", "file_url": part.url}
    return {"type": "input_file", "filename": media_filename(part), "file_data": media_url(part)}
