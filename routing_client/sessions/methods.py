"""The client's methods that read and manage stored sessions, and call no model."""

import secrets
from typing import Any

from routing_client.sessions import transfer
from routing_client.turns.journal import uninterrupted
from routing_client.turns.queue import exclusive
from routing_client.turns.route_memory import notes_past
from routing_client.turns.spec import Input, read_messages
from routing_history.errors import InvalidInputError, SessionNotFoundError
from routing_history.limits import check_session_id
from routing_history.messages import Message
from routing_history.provider import ChatHistoryProvider
from routing_history.record import SessionRecord
from routing_history.sessions import Commit, SessionInfo
from routing_history.usage import UsageTotal


class SessionMethods:
    _history: ChatHistoryProvider

    async def get_messages(self, session_id: str) -> list[Message]:
        check_session_id(session_id)
        return list((await self._history.load(session_id)).messages)

    async def add_messages(self, session_id: str, messages: Input) -> None:
        """Append to the log without calling a model."""
        check_session_id(session_id)
        if checked := read_messages(messages):
            async with exclusive(self._history, session_id):
                commit = Commit(session_id=session_id, messages=checked)
                await uninterrupted(self._history.commit(commit))

    async def retract_messages(self, session_id: str, count: int = 1) -> list[Message]:
        """Take back the last messages, and return them. They stay in the session's export."""
        check_session_id(session_id)
        _check_count("count", count, least=0)
        async with exclusive(self._history, session_id):
            head, messages = await self._history.load(session_id)
            retracted = list(messages[max(len(messages) - count, 0) :])
            if head and retracted:
                void = notes_past(head.notes, len(messages) - len(retracted))
                commit = Commit(
                    session_id=session_id,
                    retract=len(retracted),
                    notes=dict.fromkeys(void),
                    expected=head.version,
                )
                await uninterrupted(self._history.commit(commit))
        return retracted

    async def get_session(self, session_id: str) -> SessionInfo | None:
        check_session_id(session_id)
        head = await self._history.load_head(session_id)
        return head.info() if head else None

    async def list_sessions(
        self, *, limit: int = 100, after: str | None = None
    ) -> list[SessionInfo]:
        """A page of sessions in order of id. For the next page, pass the last id as `after`."""
        _check_count("limit", limit, least=1)
        if after is not None:
            check_session_id(after)
        return [head.info() for head in await self._history.list_heads(after=after, limit=limit)]

    async def get_usage(self, session_id: str | None = None) -> list[UsageTotal]:
        """Tokens and cost by route and model, for one session or for all."""
        if session_id is not None:
            check_session_id(session_id)
        return list(await self._history.total_usage(session_id))

    async def fork_session(
        self, session_id: str, new_session_id: str | None = None, *, keep: int | None = None
    ) -> SessionInfo:
        """Copy a session with its route, or only its first `keep` messages."""
        new_session_id = secrets.token_hex(8) if new_session_id is None else new_session_id
        check_session_id(new_session_id)
        if keep is not None:
            _check_count("keep", keep, least=0)
        fork = (await self._record(session_id)).forked(new_session_id, keep)
        void = notes_past(fork.notes, len(fork.log))
        notes = {key: note for key, note in fork.notes.items() if key not in void}
        return await self._create(fork.model_copy(update={"notes": notes}))

    async def delete_session(self, session_id: str) -> bool:
        """Erase a session's messages, route and usage, and say whether there was one."""
        check_session_id(session_id)
        async with exclusive(self._history, session_id):
            return await uninterrupted(self._history.delete(session_id))

    async def export_session(self, session_id: str, format: transfer.ExportFormat = "json") -> Any:
        """The session as data for `json.dump`: our lossless record, or OpenAI messages."""
        return transfer.export(await self._record(session_id), format)

    async def import_session(
        self, data: transfer.Exported, session_id: str | None = None
    ) -> SessionInfo:
        """Create a session from either export format. It never overwrites one."""
        return await self._create(transfer.read_export(data, session_id))

    async def import_openai_conversation(
        self,
        remote_id: str,
        *,
        session_id: str,
        base_url: str | None = None,
        api_key: str | None = None,
        client: Any = None,
    ) -> SessionInfo:
        """Create a session from a conversation that OpenAI stores (`resp_…` or `conv_…`)."""
        from routing_adapters.providers.openai.importing import fetch_openai_conversation

        check_session_id(session_id)
        messages = await fetch_openai_conversation(
            remote_id, base_url=base_url, api_key=api_key, client=client
        )
        return await self._create(transfer.record_of(session_id, read_messages(messages)))

    async def _record(self, session_id: str) -> SessionRecord:
        check_session_id(session_id)
        if record := await self._history.read_record(session_id):
            return record
        raise SessionNotFoundError(session_id)

    async def _create(self, record: SessionRecord) -> SessionInfo:
        async with exclusive(self._history, record.id):
            return (await uninterrupted(self._history.write_record(record))).info()


def _check_count(name: str, value: int, *, least: int) -> None:
    if not isinstance(value, int) or value < least:
        raise InvalidInputError(f"`{name}` must be a whole number from {least} up, not {value!r}.")
