"""The four ways in which a turn ends, and what is saved for each."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from routing_adapters.errors import ProviderError
from routing_adapters.protocol import Completion
from routing_client.core import telemetry
from routing_client.core.errors import StructuredOutputError, ToolLimitError, TurnTimeoutError
from routing_client.core.response import ChatResponse, Decision
from routing_client.turns.approvals import open_calls
from routing_client.turns.deciding import note_outcome
from routing_client.turns.reply import reply_to
from routing_client.turns.time_limits import uninterrupted
from routing_client.turns.turn import Choice, Turn
from routing_history.errors import HistoryError, RoutingClientError, SessionConflictError
from routing_history.messages import Message, Origin, ToolCallPart

logger = logging.getLogger(__name__)

_UNANSWERED = (TurnTimeoutError, StructuredOutputError, ToolLimitError)
"""These count against a rollout's side, as its provider's own errors do."""


@dataclass(frozen=True, slots=True)
class Completed:
    answer: Completion
    left_calls: Sequence[ToolCallPart]
    """Those that the caller is to run."""
    value: Any = None


@dataclass(frozen=True, slots=True)
class Paused:
    """A call waits for a verdict."""

    answer: Completion
    left_calls: Sequence[ToolCallPart]

    @classmethod
    def still(cls, turn: Turn, waiting: Sequence[ToolCallPart]) -> Self:
        """The earlier answer's calls go on waiting, so no model is asked."""
        asking = open_calls(turn.writer.messages)[0] or Message.assistant()
        answer = Completion(asking, "tool_calls")
        turn.choose(Choice(Decision("tool_results", answer.route)))
        return cls(answer, waiting)


@dataclass(frozen=True, slots=True)
class Stopped:
    error: asyncio.CancelledError


@dataclass(frozen=True, slots=True)
class Failed:
    error: BaseException


Ending = Completed | Paused | Stopped | Failed


def ending_for(error: BaseException) -> Stopped | Failed:
    return Stopped(error) if isinstance(error, asyncio.CancelledError) else Failed(error)


async def close(turn: Turn, ending: Ending) -> ChatResponse:
    """Save the ending, whatever cancels the turn meanwhile. Give its reply, or raise its error."""
    if turn.time_limit:
        turn.time_limit.lift()
    if turn.calls.updates:
        turn.calls.updates.mark_closing()
    turn.writer.decision = turn.explained_decision()
    outcome = await uninterrupted(_save(turn, ending))
    reply = outcome if isinstance(outcome, ChatResponse) else None
    telemetry.describe_turn(turn.writer.turn_id, turn.writer.decision, reply)
    if isinstance(outcome, ChatResponse):
        return outcome
    if isinstance(outcome, RoutingClientError):
        outcome.turn_id = turn.writer.turn_id
        outcome.reply = reply_to(turn, turn.answers[-1]) if turn.answers else outcome.reply
    raise outcome


async def _save(turn: Turn, ending: Ending) -> ChatResponse | BaseException:
    if isinstance(ending, Completed | Paused):
        try:
            return await _save_answer(turn, ending)
        except RoutingClientError as error:
            ending = Failed(error)
    # After a store's failure, another write would only wait out its timeout again. The record
    # stays "running", which reads as "failed" as soon as the session is free.
    if not isinstance(ending.error, HistoryError):
        try:
            await _save_remains(turn, ending)
        except HistoryError as error:  # The turn's own error is the one that the caller needs.
            logger.warning("The end of a failed turn was not saved: %s", error)
    return ending.error


async def _save_answer(turn: Turn, ending: Completed | Paused) -> ChatResponse:
    writer, answer = turn.writer, ending.answer
    value = ending.value if isinstance(ending, Completed) else None
    reply = reply_to(turn, answer, ending.left_calls, value)
    if _is_fragment(answer) and not writer.may_save_fragment:
        await writer.abandon(
            {"status": "failed", "route": answer.route, "partial_text": reply.text}
        )
        return reply
    if turn.answers:
        note_outcome(turn, answer.message, ending.left_calls)
    outcome = {
        "status": "paused" if isinstance(ending, Paused) else "completed",
        "route": answer.route,
        "finish_reason": answer.finish_reason,
        "changes": list(dict.fromkeys(c.kind for c in reply.changes if not c.is_lossless)),
        "citations": reply.sources[len(turn.choice.passages) :],
        "left_calls": tuple(call.id for call in ending.left_calls),
    }
    await writer.close(outcome)
    return reply


def _is_fragment(answer: Completion) -> bool:
    """An answer that the caller's own `max_tokens` has cut counts as whole, if it says anything."""
    reason = answer.finish_reason
    return reason in ("error", "content_filter") or (reason == "length" and not answer.message.text)


async def _save_remains(turn: Turn, ending: Stopped | Failed) -> None:
    """Close the record. What tools have done is in the log already, and stays there."""
    outcome: dict[str, Any]
    match ending:
        case Stopped():
            outcome, is_cut_off = {"status": "stopped"}, True
        case Failed(error):
            outcome = {"status": "failed", "error": type(error).__name__}
            is_cut_off = isinstance(error, ProviderError)
            if isinstance(error, _UNANSWERED) and (side := turn.calls.log.assignment):
                outcome["assignment"] = side.model_copy(update={"failed": True})
    updates, writer = turn.calls.updates, turn.writer
    keeps_text = is_cut_off and (turn.request.keep_partial or turn.request.detach)
    if keeps_text and updates and (said := updates.unsaved_text()).strip():
        outcome["route"] = updates.speaker.route if updates.speaker else None
        if writer.may_save_fragment:
            writer.add(_fragment(turn, said, updates.speaker))
            with suppress(SessionConflictError):
                await writer.close(outcome)
                return
        outcome["partial_text"] = said
    await writer.abandon(outcome)


def _fragment(turn: Turn, said: str, speaker: Origin | None) -> Message:
    """The part of the unsaved answer that the reader was given, in place of that answer."""
    writer = turn.writer
    whole = writer.take_unsaved_answer()
    if whole and whole.text == said and not whole.tool_calls:
        return whole
    passages = whole.passages if whole else tuple(turn.choice.passages if writer.new_input else ())
    update = {"origin": speaker, "interrupted": True, "passages": passages}
    return Message.assistant(said).model_copy(update=update)
