"""Replies that a framework drops, because they cannot fill the schema that it asked for.

It raises instead, and its history keeps the input alone. That input would then be part of every
later turn's, and be refused again with each. So the session keeps the reply in a note.
"""

import hashlib
from collections.abc import Mapping, Sequence
from itertools import pairwise

from routing_adapters.wire.chat.messages import seal
from routing_client.client import RoutePersistingRoutingChatClient
from routing_client.core.response import ChatResponse
from routing_client.turns.spec import unanswered_input
from routing_history.messages import Message
from routing_history.sessions import Commit

_NOTE = "dropped_reply:"


async def keep_if_dropped(
    client: RoutePersistingRoutingChatClient,
    session_id: str | None,
    messages: Sequence[Message],
    reply: ChatResponse,
) -> None:
    """Note a refusal or a responder's answer to a call that asked for structured output."""
    message = reply.messages[-1]
    if session_id is not None and (reply.route is None or message.refused):
        notes = {_key(unanswered_input(messages)): seal(message)}
        await client._history.commit(Commit(session_id=session_id, notes=notes))


async def with_dropped(
    client: RoutePersistingRoutingChatClient, session_id: str | None, messages: list[Message]
) -> list[Message]:
    """The messages, with each noted reply after the input that it answered."""
    roles = [message.role for message in messages if message.role != "system"]
    if session_id is None or ("user", "user") not in pairwise(roles):
        return messages
    head = await client._history.load_head(session_id)
    if head is None or not any(key.startswith(_NOTE) for key in head.notes):
        return messages
    whole: list[Message] = []
    for message in messages:
        if message.role == "user":
            whole += _noted_reply(head.notes, unanswered_input(whole))
        whole.append(message)
    return whole


def _noted_reply(notes: Mapping[str, object], asked: list[Message]) -> list[Message]:
    sealed = notes.get(_key(asked)) if asked else None
    return [Message.model_validate_json(sealed)] if isinstance(sealed, str) else []


def _key(asked: list[Message]) -> str:
    """A digest, so that the user's words stay in the framework's store alone."""
    return _NOTE + hashlib.sha256("".join(map(seal, asked)).encode()).hexdigest()
