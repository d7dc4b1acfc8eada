"""What the caller is given: a turn's own reply, or the stored one of a turn that is sent again."""

from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError

from routing_adapters.protocol import Completion
from routing_adapters.wire.output import final_json
from routing_adapters.wire.replies import merge_sources
from routing_client.calls.spec import CallSpec
from routing_client.core.errors import StructuredOutputError
from routing_client.core.response import ChatResponse, Decision
from routing_client.core.streaming import UpdateQueue
from routing_client.core.tools import describe_problems
from routing_client.turns.resending import EarlierTurn
from routing_client.turns.turn import Turn
from routing_history.messages import Message, ToolCallPart


def reply_to(
    turn: Turn, answer: Completion, left_calls: Sequence[ToolCallPart] = (), value: Any = None
) -> ChatResponse:
    writer, log = turn.writer, turn.calls.log
    changes = (change for result in turn.results for change in result.completion.changes)
    citations = [source for each in turn.answers for source in each.sources]
    return ChatResponse(
        text=answer.message.text,
        route=answer.route,
        finish_reason=answer.finish_reason,
        stop_sequence=answer.stop_sequence,
        is_refusal=answer.is_refusal,
        turn_id=writer.turn_id,
        input=writer.input,
        messages=writer.output,
        tool_calls=list(left_calls),
        value=value,
        usage=writer.usage,
        context_tokens=log.context_tokens,
        decision=writer.decision or turn.choice.decision,
        attempts=list(log.attempts),
        escalations=list(log.escalations),
        changes=list(dict.fromkeys(changes)),
        sources=[*turn.choice.passages, *(citations and merge_sources(citations))],
        model_calls=list(log.side_calls),
        dialog_history=answer.dialog_history or turn.choice.dialog_history,
    )


def stored_reply(
    earlier: EarlierTurn, spec: CallSpec, updates: UpdateQueue | None = None
) -> ChatResponse:
    """The reply of a turn that has ended or was stopped. `updates` is sent all that it showed."""
    record, output, left = earlier.record, earlier.output, earlier.replay.left_calls
    finish_reason = record.finish_reason or "interrupted"
    said = [message for message in output if message.role == "assistant" and not message.private]
    if not said and earlier.session:  # It left an earlier turn's calls waiting.
        log = (entry.message for entry in earlier.session.log)
        said = [message for message in log if any(c.id in left for c in message.tool_calls)]
    answer = Completion(said[-1] if said else Message.assistant(), finish_reason)
    if updates:
        for update in earlier.updates:
            updates.send(update)
    return ChatResponse(
        text=record.partial_text or answer.message.text,
        route=record.route,
        finish_reason=finish_reason,
        turn_id=record.id,
        input=record.input,
        messages=list(output),
        tool_calls=[call for call in answer.message.tool_calls if call.id in left],
        value=parse_output(spec, answer),
        usage=record.usage,
        escalations=record.escalations,
        decision=record.decision or Decision("default", None),
        sources=[*(passage for each in said for passage in each.passages), *record.citations],
    )


def parse_output(spec: CallSpec, answer: Completion) -> Any:
    """The answer as the call's `output_type`. A responder's prose and a refusal have no value."""
    model = spec.output_type
    if not (model and answer.finish_reason == "stop" and answer.route) or answer.message.refused:
        return None
    try:
        return model.model_validate_json(final_json(answer.message))
    except ValidationError as error:
        raise StructuredOutputError(
            f"The answer of route {answer.route!r} is not a valid {model.__name__}: "
            f"{describe_problems(error)}. It is on this error as `.reply`. Repeat the turn, "
            "or use a stronger route."
        ) from error
