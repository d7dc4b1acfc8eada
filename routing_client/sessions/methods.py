"""The client's methods that read and manage stored sessions, and call no model."""

import secrets
from collections.abc import Mapping
from datetime import date
from functools import partial
from typing import Any

from routing_client.core.inputs import Input, read_messages
from routing_client.core.streaming import stopped_turns_saved
from routing_client.sessions import transfer
from routing_client.sessions.archive import with_archived
from routing_client.sessions.listing import find_page, read_filter, read_moment
from routing_client.sessions.turns import read_session, read_turns
from routing_client.turns.approvals import passed_over_by, pending_calls
from routing_client.turns.opening import screened
from routing_client.turns.orphans import load_settled
from routing_client.turns.queue import exclusive
from routing_client.turns.rewinding import notes_for_retracting
from routing_client.turns.turn import Setup
from routing_history.errors import InvalidInputError, SessionNotFoundError
from routing_history.limits import check_description, check_session_id
from routing_history.messages import Message
from routing_history.provider import Store
from routing_history.record import LogEntry, SessionRecord
from routing_history.sessions import Commit, SessionInfo, SessionOrder, Snapshot
from routing_history.turns import TurnRecord
from routing_history.usage import UsageTotal


class SessionMethods:
    """The part of the client that manages sessions."""

    _store: Store
    _setup: Setup

    async def get_messages(self, session_id: str) -> list[Message]:
        """A session's messages, oldest first. A session that does not exist has none."""
        check_session_id(session_id)
        await stopped_turns_saved()
        return list((await load_settled(self._store, session_id)).messages)

    async def get_log(self, session_id: str) -> list[LogEntry]:
        """The messages of `get_messages`, each with its turn's id and the time of storing."""
        check_session_id(session_id)
        await stopped_turns_saved()
        record = await read_session(self._store, session_id)
        return [entry for entry in record.log if entry.retracted_at is None] if record else []

    async def get_turns(self, session_id: str) -> list[TurnRecord]:
        """The record of each turn, oldest first. A store of your own keeps only the latest."""
        check_session_id(session_id)
        await stopped_turns_saved()
        return await read_turns(self._store, session_id)

    async def add_messages(self, session_id: str, messages: Input) -> None:
        """Append to the log without calling a model. The `on_input` hooks see the messages."""
        check_session_id(session_id)
        if checked := read_messages(messages):
            async with exclusive(self._store, session_id):
                session = head, stored = await load_settled(self._store, session_id)
                checked = await screened(self._setup, session_id, session, checked)
                waiting = pending_calls(head.notes, stored) if head else []
                commit = Commit(
                    session_id=session_id,
                    messages=[*passed_over_by(checked, waiting), *checked],
                    expected=head.version if head and waiting else None,
                )
                await self._store.commit(commit)

    async def retract_messages(self, session_id: str, count: int = 1) -> list[Message]:
        """Take back the last messages, and return them. They stay in the session's export.

        If they hold a call that ran, the next model is told that it did, but not its result.
        """
        check_session_id(session_id)
        _check_count("count", count, least=0)
        async with exclusive(self._store, session_id):
            head, messages = await load_settled(self._store, session_id)
            kept = max(len(messages) - count, 0)
            retracted = list(messages[kept:])
            if head and retracted:
                commit = Commit(
                    session_id=session_id,
                    retract_from=kept,
                    notes=notes_for_retracting(head.notes, messages, kept),
                    expected=head.version,
                )
                await self._store.commit(commit)
        return retracted

    async def get_session(self, session_id: str) -> SessionInfo | None:
        """A session's summary, or None if there is no such session."""
        check_session_id(session_id)
        await stopped_turns_saved()
        head = await self._store.load_head(session_id)
        return head.info() if head else None

    async def update_session(
        self,
        session_id: str,
        *,
        title: str | None = None,
        metadata: Mapping[str, str | None] | None = None,
    ) -> SessionInfo:
        """Set a session's title or metadata, and create the session if need be.

        It neither waits for a running turn nor disturbs it, so a tool may call it.

        Args:
            session_id: The session.
            title: The new title. None leaves it as it is, and "" removes it.
            metadata: Text by name, merged into what is there. A value of None removes its key.

        Raises:
            InvalidInputError: A value is not text, or is past a limit.
            ConfigurationError: The store is not an `ExtendedHistoryProvider`.
        """
        check_session_id(session_id)
        changes = {} if metadata is None else metadata
        if not isinstance(changes, Mapping):
            check_description(title, changes)
        check_description(title, {k: "" if v is None else v for k, v in changes.items()})
        commit = Commit(session_id=session_id, title=title, metadata=dict(changes))
        return (await self._store.commit(commit)).info()

    async def list_sessions(
        self,
        *,
        where: Mapping[str, str] | None = None,
        search: str | None = None,
        order: SessionOrder = "id",
        limit: int = 100,
        after: str | None = None,
    ) -> list[SessionInfo]:
        """A page of sessions.

        Args:
            where: Only sessions whose metadata has all of these values.
            search: Only sessions that have all of these words in their title or in what users
                and assistants said. Blank text is the same as None.
            order: "id", or "recent" for the most recently active first.
            limit: The size of the page.
            after: The id of the last session on the page before.

        Raises:
            InvalidInputError: An argument is malformed.
            ConfigurationError: `where`, `search` or "recent" needs an `ExtendedHistoryProvider`.
        """
        _check_count("limit", limit, least=1)
        if after is not None:
            check_session_id(after)
        if order not in ("id", "recent"):
            raise InvalidInputError(f"There is no order {order!r}. Use 'id' or 'recent'.")
        if not isinstance(search, str | None):
            raise InvalidInputError(f"`search` must be text, not {search!r}.")
        sessions, search = read_filter(where=where), (search or "").strip() or None
        if sessions.where or search or order != "id":
            heads = await find_page(self._store, sessions, search, order, after, limit)
        else:
            heads = list(await self._store.list_heads(after=after, limit=limit))
        return [head.info() for head in heads]

    async def get_usage(
        self,
        session_id: str | None = None,
        *,
        where: Mapping[str, str] | None = None,
        since: date | None = None,
        until: date | None = None,
        by_day: bool = False,
    ) -> list[UsageTotal]:
        """Tokens and cost by route and model, for one session or for all.

        Args:
            session_id: Only this session.
            where: Only sessions whose metadata has all of these values.
            since: Only calls at or after this time, or from the start of this day in UTC.
            until: Only calls before this time, or before the start of this day in UTC.
            by_day: Give each day in UTC its own totals, with `day` set.

        Raises:
            InvalidInputError: An argument is malformed, or a time has no zone.
            ConfigurationError: The keyword arguments need an `ExtendedHistoryProvider`.
        """
        await stopped_turns_saved()
        sessions = read_filter(session_id, where)
        start, end = read_moment("since", since), read_moment("until", until)
        if not (sessions.where or start or end or by_day):
            return list(await self._store.total_usage(session_id))
        return list(await self._store.sum_usage(sessions, since=start, until=end, by_day=by_day))

    async def fork_session(
        self, session_id: str, new_session_id: str | None = None, *, keep: int | None = None
    ) -> SessionInfo:
        """Copy a session with its route, title and metadata, or only its first `keep` messages."""
        new_session_id = secrets.token_hex(8) if new_session_id is None else new_session_id
        check_session_id(new_session_id)
        if keep is not None:
            _check_count("keep", keep, least=0)
        record = await self._record(session_id)
        return await self._create(transfer.forked(record, new_session_id, keep))

    async def delete_session(self, session_id: str, *, keep_usage: bool = False) -> bool:
        """Erase a session, and say whether there was one. A turn that is under way ends first.

        Args:
            session_id: The session.
            keep_usage: Keep its usage for `get_usage`, under its id and metadata.

        Raises:
            ConfigurationError: `keep_usage` needs an `ExtendedHistoryProvider`.
        """
        check_session_id(session_id)
        async with exclusive(self._store, session_id):
            self._setup.calls.renderer.forget(lambda key: key[0] == session_id)
            if not keep_usage:
                return await self._store.delete(session_id)
            return bool(await self._store.erase(read_filter(session_id), keep_usage=True))

    async def delete_sessions(
        self,
        *,
        where: Mapping[str, str] | None = None,
        before: date | None = None,
        keep_usage: bool = False,
    ) -> int:
        """Erase the sessions that match, and say how many there were.

        A turn that is under way on one of them raises `SessionConflictError`.

        Args:
            where: Only sessions whose metadata has all of these values.
            before: Only sessions that were last active before this time or day.
            keep_usage: Keep their usage for `get_usage`, under their ids and metadata. Without
                it, usage that an earlier call kept is erased too.

        Raises:
            InvalidInputError: There is no filter, or one is malformed.
            ConfigurationError: The store is not an `ExtendedHistoryProvider`.
        """
        sessions = read_filter(where=where, before=before)
        if not sessions.where and sessions.before is None:
            raise InvalidInputError(
                "`delete_sessions` with no filter would erase every session. Give `where` or "
                "`before`. To erase them all, pass `before=datetime.now(UTC)`."
            )
        self._setup.calls.renderer.forget(lambda key: True)
        return await self._store.erase(sessions, keep_usage=keep_usage)

    async def export_session(self, session_id: str, format: transfer.ExportFormat = "json") -> Any:
        """The session as data for `json.dump`: our lossless record, or OpenAI messages."""
        return transfer.export(await self._record(session_id), format)

    async def import_session(
        self, data: transfer.Exported, session_id: str | None = None
    ) -> SessionInfo:
        """Create a session from either export format. It never overwrites one.

        The `on_input` and `on_tool_result` hooks see its messages.
        """
        record = transfer.read_export(data, session_id)
        if session_id not in (None, record.id):
            check_session_id(session_id)
            record = transfer.as_copy(record).model_copy(update={"id": session_id})
        return await self._import(record)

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
        return await self._import(transfer.record_of(session_id, read_messages(messages)))

    async def _record(self, session_id: str) -> SessionRecord:
        check_session_id(session_id)
        await stopped_turns_saved()
        if record := await read_session(self._store, session_id):
            notes = await with_archived(self._store, record.notes)
            return record.model_copy(update={"notes": notes})
        raise SessionNotFoundError(session_id)

    async def _import(self, record: SessionRecord) -> SessionInfo:
        screen = partial(screened, self._setup, record.id, Snapshot())
        return await self._create(await transfer.screened_record(record, screen))

    async def _create(self, record: SessionRecord) -> SessionInfo:
        async with exclusive(self._store, record.id):
            return (await self._store.write_record(record)).info()


def _check_count(name: str, value: int, *, least: int) -> None:
    if not isinstance(value, int) or value < least:
        raise InvalidInputError(f"`{name}` must be a whole number from {least} up, not {value!r}.")
