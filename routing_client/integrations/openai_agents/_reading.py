"""The SDK's items, which are in OpenAI's Responses format, as our messages."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from routing_adapters.errors import ServiceManagedHistoryError
from routing_adapters.wire.chat.messages import ENVELOPE_KEY, from_openai, media_from_url
from routing_client.integrations._carrying import name_results, unpack
from routing_client.integrations.openai_agents._call_ids import original_id
from routing_history.errors import InvalidInputError, RoutingClientError
from routing_history.messages import (
    Message,
    Part,
    ReasoningPart,
    ServerToolPart,
    TextPart,
    ToolCallPart,
)

Item = Mapping[str, Any]


def read_items(items: str | list[Any]) -> list[Message]:
    if isinstance(items, str):
        return [Message.user(items)]
    try:
        groups = _groups(items)
        return name_results([message for group in groups for message in _read(group)])
    except RoutingClientError:
        raise
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        problem = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InvalidInputError(f"An item is not in the Responses format: {problem}") from error


def is_input(message: Message) -> bool:
    return message.role in ("user", "system")


def without_retries(messages: Sequence[Message]) -> list[Message]:
    """Input that was repeated before anything answered it, once.

    A session keeps the input of a failed run, and trying the run again adds the same input.
    """
    kept: list[Message] = []
    for unanswered, run in groupby(messages, is_input):
        group = list(run)
        while unanswered and (size := _repeated_tail(group)):
            del group[-size:]
        kept += group
    return kept


def _repeated_tail(group: list[Message]) -> int:
    sizes = range(1, len(group) // 2 + 1)
    likely = (size for size in sizes if group[-1] == group[-1 - size])
    return next((size for size in likely if group[-size:] == group[-2 * size : -size]), 0)


def _groups(items: Iterable[Item]) -> list[list[Item]]:
    """The items of each message. A reply is spread over its reasoning, its text and its calls."""
    groups: list[list[Item]] = []
    reasoning: list[Item] = []
    for item in items:
        if item.get("type") == "reasoning":
            reasoning.append(item)
            continue
        continues = _is_from_model(item) and "role" not in item and ENVELOPE_KEY not in _data(item)
        if not (continues and groups and _is_from_model(groups[-1][-1])):
            groups.append([])
        groups[-1] += [*reasoning, item] if _is_from_model(item) else [item]
        reasoning = []
    return groups


def _is_from_model(item: Item) -> bool:
    if "role" in item:
        return bool(item["role"] == "assistant")
    return item.get("type") != "function_call_output"


def _data(item: Item) -> Mapping[str, Any]:
    return item.get("provider_data") or {}


def _read(group: list[Item]) -> list[Message]:
    data = {key: value for item in group for key, value in _data(item).items()}
    item = group[-1]
    if _is_from_model(item):
        parts = tuple(part for item in group for part in _read_reply_item(item))
        message = Message(role="assistant", parts=parts)
    elif "role" in item:
        role = from_openai({"role": item["role"], "content": ""}).role
        name = item.get("name") or data.get("name")
        message = Message(role=role, parts=tuple(_read_content(item["content"])), name=name)
    else:
        pieces: list[Any] = list(_read_content(item["output"]))
        call_id = original_id(item["call_id"])
        message = Message.tool(call_id, *pieces, is_error=bool(data.get("is_error")))
    return unpack([message], data)


def _read_reply_item(item: Item) -> Iterator[Part]:
    match kind := "message" if "role" in item else item.get("type") or "item_reference":
        case "message":
            yield from _read_content(item["content"])
        case "function_call":
            call_id = original_id(item["call_id"])
            yield ToolCallPart(id=call_id, name=item["name"], raw_arguments=item["arguments"])
        case "reasoning":
            for thought in item.get("content") or item.get("summary") or ():
                yield ReasoningPart(text=thought["text"])
        case "item_reference" | "compaction":
            what = f"The `{kind}` item {item['id']!r}"
            raise ServiceManagedHistoryError(what, "Send the messages themselves")
        case _:  # Another model's hosted tool.
            fields = {key: value for key, value in item.items() if key != "provider_data"}
            yield ServerToolPart(name=kind, text=json.dumps(fields, ensure_ascii=False))


def _read_content(content: str | Iterable[Item]) -> Iterator[Part]:
    parts = [{"type": "input_text", "text": content}] if isinstance(content, str) else content
    for part in parts:
        match part:
            case {"type": "input_text" | "output_text", "text": str(text)}:
                yield TextPart(text=text)
            case {"type": "input_image", "image_url": str(url)}:
                detail = None if part.get("detail") == "auto" else part.get("detail")
                yield media_from_url(url, "image/jpeg", detail=detail)
            case {"type": "input_image" | "input_file"}:
                file = {**part, "file_data": part.get("file_data") or part.get("file_url")}
                yield from _read_chat_part({"type": "file", "file": file})
            case _:
                yield from _read_chat_part(part)


def _read_chat_part(part: Item) -> tuple[Part, ...]:
    return from_openai({"role": "user", "content": [part]}).parts
