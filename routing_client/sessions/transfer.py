"""Sessions as JSON: our own lossless record, or a list of OpenAI messages."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, Literal

from routing_adapters.handoff.visibility import public_parts
from routing_adapters.wire.chat.messages import to_openai
from routing_client.turns.spec import read_messages
from routing_history.errors import InvalidInputError
from routing_history.limits import check_session_id
from routing_history.messages import Message
from routing_history.record import LogEntry, SessionRecord, decode_export

ExportFormat = Literal["json", "openai"]
Exported = Mapping[str, Any] | Sequence[Any] | str | bytes


def export(record: SessionRecord, format: ExportFormat) -> Any:
    if format == "json":
        return record.model_dump(mode="json", exclude_none=True)
    if format != "openai":
        raise InvalidInputError(f"There is no export format {format!r}. Use 'json' or 'openai'.")
    live = (entry.message for entry in record.log if entry.retracted_at is None)
    public = (m.model_copy(update={"parts": public_parts(m.parts)}) for m in live if not m.private)
    return [written for message in public for written in to_openai(message)]


def read_export(data: Exported, session_id: str | None) -> SessionRecord:
    """Either format, parsed or as JSON text. `session_id` replaces a record's own id."""
    if isinstance(data, str | bytes):
        data = decode_export(data)
    if isinstance(data, Mapping) and ("format" in data or "messages" not in data):
        record = SessionRecord.parse(data)
        record = record if session_id is None else record.model_copy(update={"id": session_id})
        check_session_id(record.id)
        return record
    messages = data["messages"] if isinstance(data, Mapping) else data
    if not isinstance(messages, list | tuple):
        raise InvalidInputError("This is neither an exported session nor a list of messages.")
    if session_id is None:
        raise InvalidInputError(
            "A list of OpenAI messages has no id of its own. Give a session id."
        )
    return record_of(session_id, list(_read_each(messages)))


def _read_each(messages: Sequence[Any]) -> Iterator[Message]:
    for number, message in enumerate(messages, 1):
        try:
            yield from read_messages([message])
        except InvalidInputError as error:
            raise InvalidInputError(f"Message {number} of {len(messages)}: {error}") from None


def record_of(session_id: str, messages: Sequence[Message]) -> SessionRecord:
    check_session_id(session_id)
    now = datetime.now(UTC)
    log = tuple(LogEntry(message=message, created_at=now) for message in messages)
    return SessionRecord(id=session_id, created_at=now, updated_at=now, log=log)
