"""Messages as Anthropic's content blocks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial

from routing_adapters.protocol import Change
from routing_adapters.wire import Json
from routing_adapters.wire.anthropic.containers import CONTAINER_NOTE
from routing_adapters.wire.media import media_base64
from routing_adapters.wire.paragraphs import as_written
from routing_adapters.wire.payload import EncodedTurn, encode_items
from routing_history.messages import MediaPart, Message, Part, ToolResultPart

FRAGILE_TOOLS = ("advisor", "tool_search")
"""Server tools whose old blocks are refused once the tool is no longer declared."""

_RETOLD = Change(
    "server_tool",
    "sent as text the steps of server tools that are unfinished or no longer declared",
)
_UNSIGNED = Change("reasoning", "left out reasoning that came without a signature")


@cache
def turn_encoder(undeclared: tuple[str, ...]) -> Callable[[Sequence[Message]], EncodedTurn]:
    """The same function for the same tools, so that a turn is encoded once."""
    return partial(_encode_turn, undeclared)


def _encode_turn(undeclared: tuple[str, ...], messages: Sequence[Message]) -> EncodedTurn:
    refused = _refused_steps(messages, undeclared)
    changes: tuple[Change, ...] = (_RETOLD,) if refused else ()
    if [p for m in messages for p in m.parts if p.type == "reasoning" and not p.opaque]:
        changes += (_UNSIGNED,)
    return EncodedTurn(encode_items(_write_messages(messages, refused)), changes)


def write_messages(messages: Sequence[Message], undeclared: tuple[str, ...]) -> list[Json]:
    return _write_messages(messages, _refused_steps(messages, undeclared))


def _write_messages(messages: Sequence[Message], refused: Sequence[Part]) -> list[Json]:
    written: list[Json] = []
    for message in messages:
        role = "user" if message.role == "tool" else message.role
        blocks = list(_write_blocks(message.parts, refused))
        if written and written[-1]["role"] == role:
            written[-1]["content"] += blocks
        elif blocks:
            written.append({"role": role, "content": blocks})
    return written


def _refused_steps(messages: Sequence[Message], undeclared: tuple[str, ...]) -> list[Part]:
    """The server tools' steps that must go as text, such as a call that never got its result."""
    steps = [part for message in messages for part in message.parts if part.type == "server_tool"]
    if not steps:
        return []
    blocks: list[Json] = [step.opaque or {} for step in steps]
    called = {block.get("id") for block in blocks}
    answered = {block.get("tool_use_id") for block in blocks}
    # A call that was made beside our tools' calls gets its result once ours have theirs.
    latest = next(message for message in reversed(messages) if message.role != "tool")
    waiting = latest.parts if latest.tool_calls else ()
    return [
        step
        for step, block in zip(steps, blocks, strict=True)
        if not block
        or step.name.startswith(undeclared)
        or ("tool_use_id" in block and block["tool_use_id"] not in called)
        or ("id" in block and block["id"] not in answered and step not in waiting)
    ]


def _write_blocks(parts: Iterable[Part], refused: Sequence[Part] = ()) -> Iterator[Json]:
    for part in parts:
        match part.type:
            # Blank text is refused: https://github.com/anthropics/claude-code/issues/23369
            case "text" if part.text.strip():
                text, fields = as_written(part)
                yield {"type": "text", "text": text, **fields}
            case "reasoning" if part.opaque and "data" in part.opaque:
                yield {"type": "redacted_thinking", **part.opaque}
            case "reasoning" if part.opaque:
                yield {"type": "thinking", "thinking": part.text, **part.opaque}
            case "media":
                yield _write_media(part)
            case "tool_call":
                call = {"id": part.id, "name": part.name, "input": part.arguments}
                yield {"type": "tool_use", **call, **(part.opaque or {})}
            case "tool_result":
                yield _write_result(part)
            case "server_tool" if part in refused:
                yield {"type": "text", "text": f"[{part.name}]\n{part.text}".strip()}
            case "server_tool":
                yield {k: v for k, v in (part.opaque or {}).items() if k != CONTAINER_NOTE}


def _write_result(result: ToolResultPart) -> Json:
    block: Json = {"type": "tool_result", "tool_use_id": result.call_id}
    if content := list(_write_blocks(result.content)):
        block["content"] = content
    if result.is_error:
        block["is_error"] = True
        block.setdefault("content", [{"type": "text", "text": "Error"}])  # It may not be empty.
    return block


def _write_media(media: MediaPart) -> Json:
    if media.data is None:
        source = {"type": "url", "url": media.url}
    else:
        source = {"type": "base64", "media_type": media.media_type, "data": media_base64(media)}
    if media.media_type.startswith("image/"):
        return {"type": "image", "source": source}
    title = {"title": media.filename} if media.filename else {}
    return {"type": "document", "source": source, **title}
