"""What the caller is given: a turn's own reply, or the stored one of a turn that is sent again."""

from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError

from routing_adapters.protocol import Completion
from routing_adapters.wire.output import final_json
from routing_adapters.wire.replies import merge_sources
from routing_client.calls.spec import CallSpec
from routing_client.core.errors import StructuredOutputError
from routing_client.core.response import ChatResponse, ChatUpdate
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
        turn_id=writer.turn_id,
        input=writer.input,
        messages=writer.output,
        tool_calls=list(left_calls),
        value=value,
        usage=writer.usage,
        decision=writer.decision or turn.choice.decision,
        attempts=list(log.attempts),
        changes=list(dict.fromkeys(changes)),
        sources=[*turn.choice.passages, *(citations and merge_sources(citations))],
        model_calls=list(log.side_calls),
        dialog_history=answer.dialog_history or turn.choice.dialog_history,
    )


def stored_reply(turn: Turn, earlier: EarlierTurn) -> ChatResponse:
    record, output, left = earlier.record, earlier.output, earlier.replay.left_calls
    assert record.finish_reason and record.decision
    said = [message for message in output if message.role == "assistant" and not message.private]
    if not said and earlier.session:  # It left an earlier turn's calls waiting.
        log = (entry.message for entry in earlier.session.log)
        said = [message for message in log if any(c.id in left for c in message.tool_calls)]
    answer = Completion(said[-1] if said else Message.assistant(), record.finish_reason)
    if turn.calls.updates:
        _show(output, turn.calls.updates)
    return ChatResponse(
        text=answer.message.text,
        route=record.route,
        finish_reason=record.finish_reason,
        turn_id=record.id,
        input=record.input,
        messages=list(output),
        tool_calls=[call for call in answer.message.tool_calls if call.id in left],
        value=parse_output(turn.request.spec, answer),
        usage=record.usage,
        decision=record.decision,
        sources=[passage for message in said for passage in message.passages],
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


def _show(output: Sequence[Message], updates: UpdateQueue) -> None:
    route = None
    for message in (message for message in output if not message.private):
        if message.role == "assistant":
            route = message.origin.route if message.origin else None
            updates.say_whole(message, message.origin)
        for call in message.tool_calls:
            updates.send(ChatUpdate(route=route, tool_call=call))
        for result in message.tool_results:
            updates.send(ChatUpdate(route=route, tool_result=result))
