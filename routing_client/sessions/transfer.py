"""Sessions as JSON: our own lossless record, or a list of OpenAI messages."""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import takewhile
from typing import Any, Literal

from routing_adapters.handoff.visibility import public_parts
from routing_adapters.wire.chat.messages import to_openai
from routing_client.calls.route_memory import notes_past
from routing_client.core.inputs import read_messages
from routing_client.turns.approvals import PENDING, passed_over, pending_calls
from routing_client.turns.rewinding import UNREPORTED, notes_for_retracting
from routing_history.errors import InvalidInputError
from routing_history.limits import check_session_id
from routing_history.messages import Message
from routing_history.record import (
    HELD_ELSEWHERE,
    NEWEST_VERSION,
    LogEntry,
    SessionRecord,
    decode_export,
)

ExportFormat = Literal["json", "openai"]
Exported = Mapping[str, Any] | Sequence[Any] | str | bytes


def export(record: SessionRecord, format: ExportFormat) -> Any:
    if format == "json":
        exported = record.model_dump(mode="json", exclude_none=True) | {"version": NEWEST_VERSION}
        return exported | {"notice": HELD_ELSEWHERE} if record.is_held_elsewhere else exported
    if format != "openai":
        raise InvalidInputError(f"There is no export format {format!r}. Use 'json' or 'openai'.")
    if record.is_held_elsewhere:
        raise InvalidInputError(f"{HELD_ELSEWHERE} Export them from there.")
    live = (entry.message for entry in record.log if entry.retracted_at is None)
    public = (m.model_copy(update={"parts": public_parts(m.parts)}) for m in live if not m.private)
    return [written for message in public for written in to_openai(message)]


def read_export(data: Exported, session_id: str | None) -> SessionRecord:
    """Either format, parsed or as JSON text. `session_id` is for a list, which has no id."""
    if isinstance(data, str | bytes):
        data = decode_export(data)
    if isinstance(data, Mapping) and ("format" in data or "messages" not in data):
        return SessionRecord.parse({key: data[key] for key in data if key != "notice"})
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


def forked(record: SessionRecord, new_id: str, keep: int | None) -> SessionRecord:
    fork, messages = record.forked(new_id, keep), record.messages
    cut = len(fork.log)
    # A fork that ends inside a turn can be answered with no new message, so it must know what a
    # dialog has already done in that turn.
    acted = takewhile(lambda message: message.private, messages[cut:])
    changes = notes_for_retracting(fork.notes, [*messages[:cut], *acted], cut)
    notes = {key: note for key, note in (fork.notes | changes).items() if note is not None}
    return as_copy(fork.model_copy(update={"notes": notes}))


def as_copy(record: SessionRecord) -> SessionRecord:
    """A call that waits for approval stays with the original, so that it cannot run in both."""
    waiting = pending_calls(record.notes, record.messages)
    results = passed_over(waiting, "It waits in the conversation of which this is a copy.")
    added = (LogEntry(message=result, created_at=record.updated_at) for result in results)
    notes = {key: note for key, note in record.notes.items() if key != PENDING}
    return record.model_copy(update={"log": (*record.log, *added), "notes": notes})


async def screened_record(
    record: SessionRecord, screen: Callable[[list[Message]], Awaitable[list[Message]]]
) -> SessionRecord:
    """The record as the hooks leave it. They see what was retracted apart from the rest."""
    log = list(record.log)
    for is_live in (False, True):
        places = [n for n, entry in enumerate(log) if (entry.retracted_at is None) == is_live]
        passed = await screen([log[n].message for n in places])
        if len(passed) == len(places):
            for n, message in zip(places, passed, strict=True):
                log[n] = log[n].model_copy(update={"message": message})
        else:  # They can no longer be matched with their entries, and so with their turns.
            like = log[places[-1]]
            log = [entry for entry in log if (entry.retracted_at is None) != is_live]
            log += [like.model_copy(update={"message": m, "turn_id": None}) for m in passed]
    turns = [turn.model_copy(update={"input": await screen(turn.input)}) for turn in record.turns]
    if log == list(record.log) and turns == list(record.turns):
        return record
    # A summary or a report may hold what the hooks took out.
    void = {*notes_past(record.notes, 0), UNREPORTED}
    notes = {key: note for key, note in record.notes.items() if key not in void}
    return record.model_copy(update={"log": tuple(log), "notes": notes, "turns": tuple(turns)})
