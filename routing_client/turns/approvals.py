"""Calls that wait for somebody's approval. All that a process needs to know is in the session."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from routing_client.core.tools import DENIED, NOT_APPROVED, Toolbox, error_result
from routing_history.errors import InvalidInputError
from routing_history.messages import Message, ToolCallPart

PENDING = "pending_approvals"
"""The note with the ids of the calls that wait."""
OLD_CLAIMS = "claims"
"""Release 0.2 left a decided call among the pending ones, and named it in this note."""

Notes = Mapping[str, Any]
Verdicts = Mapping[str, bool | str]


def pending_note(calls: Iterable[ToolCallPart]) -> Any:
    """The note that says that these calls wait, or None for no calls."""
    ids = [call.id for call in calls]
    return {"ids": ids} if ids else None


def pending_calls(notes: Notes, messages: Sequence[Message]) -> list[ToolCallPart]:
    """The calls that wait for a verdict."""
    if not (note := notes.get(PENDING)):
        return []
    claims, token = notes.get(OLD_CLAIMS) or (), note.get("token")
    waiting = {id for index, id in enumerate(note["ids"]) if f"{token}:{index}" not in claims}
    return [call for call in open_calls(messages)[1] if call.id in waiting]


def open_calls(messages: Sequence[Message]) -> tuple[Message | None, list[ToolCallPart]]:
    """The last answer and its calls that have no result, unless the user has spoken since."""
    answered: set[str] = set()
    for message in reversed(messages):
        if message.role == "user":
            break
        if message.role == "assistant" and not message.private:
            return message, [call for call in message.tool_calls if call.id not in answered]
        answered.update(result.call_id for result in message.tool_results)
    return None, []


def denial(call: ToolCallPart, verdict: bool | str) -> Message:
    return error_result(call, f"{DENIED} The reason: {verdict}" if verdict else DENIED)


def passed_over(calls: Iterable[ToolCallPart], why: str) -> list[Message]:
    """The results for calls that can no longer get a verdict."""
    return [error_result(call, f"{NOT_APPROVED} {why}") for call in calls]


def unanswered_by(given: Sequence[Message], calls: Sequence[ToolCallPart]) -> list[ToolCallPart]:
    supplied = {result.call_id for message in given for result in message.tool_results}
    return [call for call in calls if call.id not in supplied]


def passed_over_by(given: Sequence[Message], waiting: Sequence[ToolCallPart]) -> list[Message]:
    """The results for the calls that these messages leave behind unanswered."""
    goes_on = any(m.role == "user" or (m.role == "assistant" and not m.private) for m in given)
    left = unanswered_by(given, waiting) if goes_on else []
    return passed_over(left, "A new message was sent instead.")


def check_verdicts(verdicts: Verdicts, waiting: Sequence[ToolCallPart], tools: Toolbox) -> None:
    names = {call.id: call.name for call in waiting}
    for call_id, verdict in verdicts.items():
        if call_id not in names:
            raise InvalidInputError(
                f"Call {call_id!r} is not waiting for approval, so nothing was run. It may have "
                f"been decided already. The calls that wait: "
                f"{', '.join(map(repr, names)) or 'none'}. See `pending_calls`."
            )
        if verdict is True and names[call_id] not in tools.functions:
            raise InvalidInputError(
                f"Call {call_id!r} was approved, but its tool {names[call_id]!r} is not in "
                "`tools`. Pass the tools again with `approvals`. The call is still waiting."
            )
