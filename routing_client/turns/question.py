"""What a turn is to answer, once the hooks have seen it."""

from collections.abc import Sequence
from dataclasses import replace

from routing_client.core.inputs import unanswered_input
from routing_client.turns import approvals
from routing_client.turns.base_writer import Question
from routing_client.turns.deciding import likely_route
from routing_client.turns.rewinding import Rewind, for_editing, for_regenerating
from routing_client.turns.turn import Turn
from routing_history.errors import InvalidInputError
from routing_history.messages import Message
from routing_history.turns import Replay


async def screen_question(turn: Turn) -> Question:
    """Check the request against the session, and pass its input through the hooks."""
    writer, hooks = turn.writer, turn.hooks
    question = _earlier_question(turn) if turn.earlier else _new_question(turn)
    if not question.replay.input_span and (rewind := _rewind(turn, question)):
        writer.rewind(rewind)
    if not (question.input or writer.messages):
        raise InvalidInputError(
            f"Session {writer.session_id!r} has no messages to go on from. Give an input."
        )
    if hooks and turn.request.input and not turn.earlier:
        passed, answer = await hooks.on_input(turn.request.input, likely_route(turn))
        replay = question.replay.model_copy(update={"input_was_changed": passed != question.input})
        question = replace(question, input=passed, answer=answer, replay=replay)
    elif hooks and (again := unanswered_input([*writer.messages, *question.to_add])):
        # The hooks have passed this input before, but a guard may still refuse it.
        before = [*writer.messages, *question.to_add][: -len(again)]
        _, answer = await hooks.on_input(again, likely_route(turn), history=before)
        question = replace(question, answer=answer)
    if question.verdicts:
        waiting = approvals.unanswered_by(question.to_add, writer.pending_calls)
        approvals.check_verdicts(question.verdicts, waiting, turn.request.spec.tools)
    return question


def _new_question(turn: Turn) -> Question:
    request = turn.request
    replay = Replay(
        position=len(turn.writer.messages),
        regenerate=bool(request.regenerate),
        replace_from=request.replace_from,
        verdicts={call_id: verdict is True for call_id, verdict in request.approvals.items()},
    )
    return Question(request.input, request.approvals, replay)


def _earlier_question(turn: Turn) -> Question:
    """The question of a turn that did not finish, to go on with or to ask in a new turn."""
    request, earlier = turn.request, turn.earlier
    assert earlier is not None
    replay = earlier.replay
    if replay.position is None:
        replay = replay.model_copy(update={"position": len(turn.writer.messages)})
    if earlier.record.id != request.turn_id:
        changes = {"regenerate": bool(request.regenerate), "verdicts": {}}
        return Question(earlier.record.input, {}, replay.model_copy(update=changes))
    waiting = {call.id for call in turn.writer.pending_calls}
    verdicts = request.approvals or replay.verdicts
    unsettled = {call_id: verdict for call_id, verdict in verdicts.items() if call_id in waiting}
    return Question(earlier.record.input, unsettled, replay, goes_on_from=earlier)


def _rewind(turn: Turn, question: Question) -> Rewind | None:
    replay, notes, tools = question.replay, turn.writer.notes, turn.request.spec.tools
    messages: Sequence[Message] = turn.writer.messages
    if replay.replace_from is not None:
        return for_editing(notes, messages, replay.replace_from, replay.position or 0, tools)
    if replay.regenerate and not question.input:
        return for_regenerating(notes, messages, tools)
    return None
