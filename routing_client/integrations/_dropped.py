"""Replies that a framework drops, because they cannot fill the schema that it asked for.

It raises instead, and its history keeps the input alone. That input would then be part of every
later turn's, and be refused again with each. So the session keeps the reply in a note.
"""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import pairwise

from routing_adapters.wire.chat.messages import seal
from routing_client.client import RoutePersistingRoutingChatClient
from routing_client.core.inputs import unanswered_input
from routing_client.core.response import ChatResponse
from routing_history.errors import SessionConflictError
from routing_history.messages import Message
from routing_history.sessions import Commit, SessionHead

_NOTE = "dropped_reply:"


class DroppedReplies:
    """A session's noted replies, as one model call finds and adds to them."""

    def __init__(self, client: RoutePersistingRoutingChatClient, session_id: str | None) -> None:
        self._history, self._session_id = client._store, session_id
        self._found: SessionHead | None = None

    async def restore(self, messages: list[Message], *, may_drop: bool) -> list[Message]:
        """The messages, with each noted reply after the input that it answered.

        `may_drop` says that the coming call asks for structured output.
        """
        roles = [message.role for message in messages if message.role != "system"]
        has_gap = ("user", "user") in pairwise(roles)
        if self._session_id is not None and (has_gap or may_drop):
            self._found = await self._history.load_head(self._session_id)
        if not (has_gap and self._found and any(k.startswith(_NOTE) for k in self._found.notes)):
            return messages
        whole: list[Message] = []
        for message in messages:
            if message.role == "user":
                whole += _noted_reply(self._found.notes, unanswered_input(whole))
            whole.append(message)
        return whole

    async def keep(self, messages: Sequence[Message], reply: ChatResponse) -> None:
        """Note a refusal or a responder's answer to a call that asked for structured output."""
        message = reply.messages[-1]
        if self._session_id is None or not (reply.route is None or message.refused):
            return
        commit = Commit(
            session_id=self._session_id,
            notes={_key(unanswered_input(messages)): seal(message)},
            expected=self._found.version if self._found else None,
            keep_if_late=True,
        )
        with suppress(SessionConflictError):  # It was erased during the call.
            await self._history.commit(commit)


def _noted_reply(notes: Mapping[str, object], asked: list[Message]) -> list[Message]:
    sealed = notes.get(_key(asked)) if asked else None
    return [Message.model_validate_json(sealed)] if isinstance(sealed, str) else []


def _key(asked: list[Message]) -> str:
    """A digest, so that the user's words stay in the framework's store alone."""
    return _NOTE + hashlib.sha256("".join(map(seal, asked)).encode()).hexdigest()
