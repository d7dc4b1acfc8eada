"""Calls that wait for somebody's approval. All that a process needs to know is in the session."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from routing_adapters.protocol import Completion
from routing_client.core.tools import Toolbox, error_result
from routing_client.turns.spec import TurnRequest, unanswered_input
from routing_client.turns.state import TurnState
from routing_client.turns.tool_round import run_tools
from routing_history.errors import InvalidInputError
from routing_history.messages import Message, ToolCallPart
from routing_history.sessions import SessionHead

PENDING = "pending_approvals"

_DENIED = "This call was denied, and did not run."
_PASSED_OVER = "This call was not approved, and did not run. The user sent a new message instead."


def ask_for_approval(turn: TurnState, calls: Sequence[ToolCallPart]) -> None:
    # The token tells this request from a later one whose calls have the same ids.
    note: dict[str, Any] = {"token": secrets.token_hex(8), "ids": [call.id for call in calls]}
    turn.journal.set_note(PENDING, note)


def with_distinct_ids(answer: Completion, turn: TurnState, tools: Toolbox) -> Completion:
    """Some servers repeat ids, and a verdict that is sent twice must not approve a later call."""
    guarded = [call for call in answer.message.tool_calls if tools.needs_approval(call)]
    if not guarded:
        return answer
    earlier = (*turn.journal.loaded, *turn.journal.messages)
    taken = {call.id for message in earlier for call in message.tool_calls}
    parts = tuple(
        part.model_copy(update={"id": f"call_{secrets.token_hex(8)}"})
        if part.type == "tool_call" and part in guarded and part.id in taken
        else part
        for part in answer.message.parts
    )
    return replace(answer, message=answer.message.model_copy(update={"parts": parts}))


def pending_calls(head: SessionHead | None, messages: Sequence[Message]) -> list[ToolCallPart]:
    """The calls that wait for a verdict."""
    note: Any = head and head.notes.get(PENDING)
    if not (head and note):
        return []
    undecided = {call_id for call_id in note["ids"] if _claim(note, call_id) not in head.claims}
    return [call for call in open_calls(messages)[1] if call.id in undecided]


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


async def apply_verdicts(turn: TurnState, request: TurnRequest, given: Sequence[Message]) -> None:
    """Run the approved calls and answer the denied ones. A new user message denies the rest."""
    journal, tools, verdicts = turn.journal, request.spec.tools, dict(request.approvals or {})
    supplied = {result.call_id for message in given for result in message.tool_results}
    waiting = pending_calls(journal.head, journal.messages)
    pending = {call.id: call for call in waiting if call.id not in supplied}
    _check(verdicts, pending, tools)
    asking = open_calls(journal.messages)[0]
    route = asking.origin.route if asking and asking.origin else None
    denials = {
        call_id: f"{_DENIED} The reason: {verdict}" if verdict else _DENIED
        for call_id, verdict in verdicts.items()
        if verdict is not True
    }
    if unanswered_input(given):
        denials |= {call_id: _PASSED_OVER for call_id in pending if call_id not in verdicts}
    results = [error_result(pending[call_id], text) for call_id, text in denials.items()]
    journal.add(*(await turn.hooks.on_tool_results(results, route) if turn.hooks else results))

    note, decided = journal.notes[PENDING], {*verdicts, *denials}
    if decided == set(pending):
        journal.set_note(PENDING, None)
    # The store gives each claim to one commit only, and so each call to one worker.
    journal.claims += [_claim(note, call_id) for call_id in decided]
    if verdicts:
        await journal.save()
    if approved := [pending[call_id] for call_id, verdict in verdicts.items() if verdict is True]:
        await run_tools(turn, tools, approved, route, approved=True)


def still_waiting(turn: TurnState, tools: Toolbox) -> list[ToolCallPart]:
    """The calls of the paused answer that need a verdict, or a result from the caller."""
    journal = turn.journal
    pending = pending_calls(journal.latest_head, journal.messages)
    return [
        call
        for call in open_calls(journal.messages)[1]
        if call in pending or (call.name in tools.declarations and not tools.handles(call))
    ]


def _claim(note: Mapping[str, Any], call_id: str) -> str:
    return f"{note['token']}:{note['ids'].index(call_id)}"


def _check(
    verdicts: Mapping[str, bool | str], pending: Mapping[str, ToolCallPart], tools: Toolbox
) -> None:
    for call_id, verdict in verdicts.items():
        if call_id not in pending:
            waiting = ", ".join(map(repr, pending)) or "none"
            raise InvalidInputError(
                f"Call {call_id!r} is not waiting for approval, so nothing was run. It may have "
                f"been decided already. The calls that wait: {waiting}. See `pending_calls`."
            )
        if verdict is True and (name := pending[call_id].name) not in tools.functions:
            raise InvalidInputError(
                f"Call {call_id!r} was approved, but its tool {name!r} is not in `tools`. Pass "
                "the tools again with `approvals`. The call is still waiting."
            )
