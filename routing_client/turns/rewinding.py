"""Taking back the end of a log, without taking back the knowledge of what tools have done."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from routing_client.calls.route_memory import notes_past
from routing_client.core.inputs import unanswered_input
from routing_client.core.tools import Toolbox, new_call_id, was_denied
from routing_client.turns.approvals import PENDING, Notes, passed_over, pending_calls
from routing_client.turns.call_ids import retiring
from routing_history.errors import InvalidInputError
from routing_history.messages import Message, TextPart, ToolCallPart, ToolResultPart

UNREPORTED = "unreported_calls"
"""The note with the reports of calls that `retract_messages` took back. The next turn adds them."""

_REPORT = "Before the conversation was changed,"
_GAVE = " It gave: "
_ONLY_READS = re.compile("search|fetch|url_context|grounding")
_MOST_UNREPORTED = 50
_LONGEST_QUOTE = 1000


@dataclass(frozen=True, slots=True)
class Rewind:
    """A change to a log: the messages from `position` on give way to `kept`."""

    position: int
    kept: Sequence[Message]
    notes: dict[str, Any]
    """The changes to the session's notes that go with it."""
    replaces_whole_message: bool
    """Whether more would be lost than the fragment of an answer."""
    after_input: Sequence[Message] = ()
    """The calls that an earlier try at the same edit has made, with their results."""


def for_regenerating(notes: Notes, messages: Sequence[Message], tools: Toolbox) -> Rewind | None:
    """Take back what was said after the last user message. Calls that have run stay."""
    said = (n for n in range(len(messages), 0, -1) if unanswered_input(messages[n - 1 : n]))
    if (start := next(said, None)) is None:
        raise InvalidInputError("This session has no user message to answer again. Send one.")
    waiting = pending_calls(notes, messages)
    begun = [call for call, _ in _outcomes(messages[start:], waiting, tools)]
    stays = [
        m.role != "assistant" or any(c in begun for c in m.tool_calls) for m in messages[start:]
    ]
    kept = [message for message, does in zip(messages[start:], stays, strict=True) if does]
    dropped = [message for message, does in zip(messages[start:], stays, strict=True) if not does]
    beside_kept = [call for message in kept for call in message.tool_calls if call in waiting]
    kept += passed_over(beside_kept, "The answer was regenerated.")
    kept += _hosted_reports(dropped, with_results=True)
    if not (dropped or beside_kept):
        return None
    same = stays.index(False) if dropped else len(stays)
    return _rewind(notes, start + same, kept[same:], dropped)


def for_editing(
    notes: Notes, messages: Sequence[Message], position: int, first_try_at: int, tools: Toolbox
) -> Rewind | None:
    """Take back the messages from `position` on. A report stands in for each call that ran.

    What follows `first_try_at` was done for this very edit, in a turn that did not finish.
    """
    if position > len(messages):
        raise InvalidInputError(
            f"`replace_from` is {position}, but the session has {len(messages)} messages. Give a "
            "position in `get_messages`, counted from 0."
        )
    if not (dropped := messages[position:]):
        return None
    waiting = pending_calls(notes, messages)
    later = range(first_try_at, len(messages))
    end = next((index for index in later if messages[index].tool_calls), len(messages))
    rounds = [message for message in messages[end:] if message.role == "tool" or message.tool_calls]
    edited = "The conversation was edited."
    before = [call for call in waiting if not any(call in m.tool_calls for m in dropped)]
    kept = passed_over(before, edited)
    kept += _reports(messages[:end], position, waiting, tools, with_results=True)
    rounds += passed_over(waiting if rounds else (), edited)
    return replace(_rewind(notes, position, kept, dropped), after_input=rounds)


def notes_for_retracting(
    notes: Notes, messages: Sequence[Message], position: int
) -> dict[str, Any]:
    """The change to the notes when `retract_messages` takes back the messages from `position` on.

    The log must end where the caller says, so the reports wait in a note. They quote no result,
    since that may be what the caller wants no model to see.
    """
    changes = dict.fromkeys(notes_past(notes, position)) | retiring(notes, messages[position:])
    waiting = pending_calls(notes, messages)
    if reports := _reports(messages, position, waiting, Toolbox(), with_results=False):
        added = [report.model_dump_json(exclude_none=True) for report in reports]
        changes[UNREPORTED] = [*notes.get(UNREPORTED, ()), *added][-_MOST_UNREPORTED:]
    return changes


def unreported(notes: Notes) -> list[Message]:
    return [Message.model_validate_json(report) for report in notes.get(UNREPORTED) or ()]


def _rewind(
    notes: Notes, position: int, kept: Sequence[Message], dropped: Sequence[Message]
) -> Rewind:
    void = [key for key in (*notes_past(notes, position), PENDING) if key in notes]
    changes = dict.fromkeys(void) | retiring(notes, dropped)
    return Rewind(position, kept, changes, not all(message.interrupted for message in dropped))


def _outcomes(
    messages: Sequence[Message], waiting: Collection[ToolCallPart], tools: Toolbox
) -> Iterator[tuple[ToolCallPart, ToolResultPart | None]]:
    """Each call that has a result, or that may have begun and so has an unknown outcome."""
    open_calls: dict[str, ToolCallPart] = {}
    for message in messages:
        for call in message.tool_calls:
            open_calls[call.id] = call
        for result in message.tool_results:
            if result.call_id in open_calls:
                yield open_calls.pop(result.call_id), result
    for call in open_calls.values():
        if not (call in waiting or tools.is_callers(call) or call.parse_arguments() is None):
            yield call, None


def _reports(
    messages: Sequence[Message],
    position: int,
    waiting: Collection[ToolCallPart],
    tools: Toolbox,
    *,
    with_results: bool,
) -> list[Message]:
    """One message for each call that ran and whose call or result is taken back."""
    reports = []
    calls = {call.id: call for message in messages[:position] for call in message.tool_calls}
    dropped = messages[position:]
    unknown = [call for call, result in _outcomes(dropped, waiting, tools) if result is None]
    for message in dropped:
        calls |= {call.id: call for call in message.tool_calls}
        found: list[Any] = [(call, None) for call in message.tool_calls if call in unknown]
        for result in message.tool_results:
            if result.text.startswith(_REPORT):
                reports.append(message if with_results else _without_result(message))
            elif not was_denied(result):
                call = ToolCallPart(id=result.call_id, name=result.name or "", raw_arguments="")
                found.append((calls.get(result.call_id, call), result))
        reports += [_report(message, call, result, with_results) for call, result in found]
    return reports + _hosted_reports(dropped, with_results=with_results)


def _report(
    source: Message, call: ToolCallPart, result: ToolResultPart | None, with_result: bool
) -> Message:
    """A result with no call before it, which every route is given as labelled text."""
    text = f"{_REPORT} {call.name}({_quote(call.raw_arguments)}) was called"
    if result is None:
        text += ". Its outcome is unknown."
    else:
        text += ", and it failed." if result.is_error else ", and it ran."
        text += _GAVE + _quote(result.text) if with_result else ""
    report = Message.tool(call.id, text, name=call.name or None)
    if not source.private:
        return report
    # What only one route could see stays with that route. No model is sent the state, from which
    # a dialog takes the result in place of running the same call again.
    kept = source.state.get("kept") if result and isinstance(source.state, dict) else None
    state = {"call": call.model_dump(mode="json", exclude_none=True), "kept": kept}
    return report.model_copy(update={"private": True, "origin": source.origin, "state": state})


def _without_result(report: Message) -> Message:
    [result] = report.tool_results
    content = (TextPart(text=result.text.partition(_GAVE)[0]),)
    return report.model_copy(update={"parts": (result.model_copy(update={"content": content}),)})


def _hosted_reports(messages: Sequence[Message], *, with_results: bool) -> list[Message]:
    """A provider's own tool can have effects too, as one on an MCP server can."""
    return [
        Message.tool(
            new_call_id(),
            f"{_REPORT} the provider ran {part.name}." + (_GAVE + _quote(part.text)) * with_results,
            name=part.name,
        )
        for message in messages
        for part in message.parts
        if part.type == "server_tool" and part.text and not _ONLY_READS.search(part.name)
    ]


def _quote(text: str) -> str:
    return text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "…"
