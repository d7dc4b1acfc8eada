"""The SDK's items, which are in OpenAI's Responses format, as our messages."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from operator import and_
from typing import Any

from routing_adapters.wire import Json
from routing_adapters.wire.call_ids import original_id
from routing_adapters.wire.chat.messages import ENVELOPE_KEY
from routing_adapters.wire.inward import reading
from routing_adapters.wire.responses.transcripts import (
    is_from_model,
    name_results,
    read_input_item,
    read_reply,
)
from routing_client.client import RoutePersistingRoutingChatClient
from routing_client.core.inputs import CheckedMessages
from routing_client.transcripts.cache import read_cached
from routing_client.transcripts.envelopes import unpack
from routing_history.messages import (
    Message,
)


def read_items(items: str | list[Any]) -> list[Message]:
    if isinstance(items, str):
        return [Message.user(items)]
    with reading("An item", "Responses"):
        return name_results(message for group in _groups(items) for message in _read(group))


def read_transcript(
    client: RoutePersistingRoutingChatClient, session_id: str | None, items: str | list[Any]
) -> list[Message]:
    """`read_items` without retries, for a transcript most of which was read in the call before."""
    if isinstance(items, str):
        return [Message.user(items)]
    with reading("An item", "Responses"):
        names = {item.get("call_id"): item["name"] for item in items if "name" in item}
        named = [(group, names.get(group[0].get("call_id", ""))) for group in _groups(items)]
        messages = read_cached(client, session_id, named, named, _read_named)
    roles = [message.role in ("user", "system") for message in messages]
    has_runs = any(map(and_, roles, roles[1:]))
    return CheckedMessages(without_retries(messages)) if has_runs else messages


def _read_named(named: tuple[list[Json], str | None]) -> list[Message]:
    group, name = named
    return name_results(_read(group), {original_id(group[0]["call_id"]): name} if name else None)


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


def _groups(items: Iterable[Json]) -> list[list[Json]]:
    """The items of each message. A reply is spread over its reasoning, its text and its calls."""
    groups: list[list[Json]] = []
    reasoning: list[Json] = []
    for item in items:
        if "role" in item and not reasoning:
            groups.append([item])
            continue
        if item.get("type") == "reasoning":
            reasoning.append(item)
            continue
        continues = is_from_model(item) and "role" not in item and ENVELOPE_KEY not in _data(item)
        if not (continues and groups and is_from_model(groups[-1][-1])):
            groups.append([])
        groups[-1] += [*reasoning, item] if is_from_model(item) else [item]
        reasoning = []
    return groups


def _data(item: Json) -> Mapping[str, Any]:
    return item.get("provider_data") or {}


def _read(group: list[Json]) -> list[Message]:
    data = {key: value for item in group for key, value in _data(item).items()}
    group = [i | {"call_id": original_id(i["call_id"])} if "call_id" in i else i for i in group]
    if is_from_model(item := group[-1]):
        return unpack([read_reply(group)], data)
    message = read_input_item({"name": data.get("name"), **item})
    if data.get("is_error"):
        parts = tuple(part.model_copy(update={"is_error": True}) for part in message.parts)
        message = message.model_copy(update={"parts": parts})
    return unpack([message], data)
