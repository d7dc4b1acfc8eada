"""One turn, from top to bottom: open, decide, call, run tools, close."""

import asyncio
from dataclasses import replace
from itertools import count

from routing_adapters.options import ChatOptions
from routing_adapters.protocol import Completion
from routing_client.calls.failover import call_model
from routing_client.core.errors import ToolLimitError
from routing_client.core.response import ChatResponse, ChatUpdate
from routing_client.core.streaming import UpdateQueue
from routing_client.turns.call_ids import with_distinct_ids
from routing_client.turns.deciding import decide, moved_to
from routing_client.turns.ending import Completed, Ending, Paused, close, ending_for
from routing_client.turns.opening import open_turn
from routing_client.turns.question import screen_question
from routing_client.turns.reply import parse_output, stored_reply
from routing_client.turns.request import TurnRequest
from routing_client.turns.tools import run_tools, settle_approvals, sort_calls
from routing_client.turns.turn import Setup, Turn


async def run_turn(
    setup: Setup, request: TurnRequest, updates: UpdateQueue | None = None
) -> ChatResponse:
    """Answer the request and save it. With `updates`, stream the answer as well."""
    async with open_turn(setup, request, updates) as turn:  # Queue, then load.
        if turn.earlier and turn.earlier.answers(request):  # A `turn_id` that is sent again.
            return stored_reply(turn.earlier, request.spec, updates)
        ending: Ending
        try:
            ending = await answer(turn)
        except (Exception, asyncio.CancelledError) as error:
            ending = ending_for(turn.cause_of(error))
        return await close(turn, ending)  # One commit. An error is raised again after it.


async def answer(turn: Turn) -> Completed | Paused:
    question = await screen_question(turn)
    await turn.writer.open(question)  # From here on, the question cannot be lost.
    if waiting := await settle_approvals(turn, question):
        return Paused.still(turn, waiting)
    turn.choose(await decide(turn, question))
    for rounds in count():
        completion = await _accept(turn, turn.choice.answer or await _ask_model(turn))
        calls = sort_calls(turn, completion)
        if calls.ready:
            _check_rounds(turn, rounds)
            await run_tools(turn, calls.ready)  # Commits before they run, and as each one ends.
        if calls.left or not calls.ready:
            break
        turn.choose(moved_to(turn) or turn.choice)
    value = parse_output(turn.request.spec, completion)
    await turn.writer.let_reader_stop()
    if calls.need_approval:
        return Paused(completion, calls.left)
    return Completed(completion, calls.left, value)


async def _ask_model(turn: Turn) -> Completion:
    spec, route = turn.request.spec, turn.setup.calls.routes.get(turn.choice.decision.route or "")
    previous = turn.answered
    # A forced tool holds for the first round alone, or the model could never answer.
    if turn.results:
        options = (previous.route if previous else route).options.overlaid(spec.options)
        if options.tool_choice not in (None, "auto", "none"):
            free = ChatOptions(tool_choice="auto")
            spec = replace(spec, options=spec.options.overlaid(free) if spec.options else free)
    result = await call_model(turn.calls, spec, route, previous=previous)
    turn.note_result(result)
    return result.completion


async def _accept(turn: Turn, completion: Completion) -> Completion:
    """Pass an answer through the hooks, add it to the conversation, and tell the stream."""
    writer, passages = turn.writer, turn.choice.passages
    if (
        turn.hooks
        and (passed := await turn.hooks.on_answer(completion, passages)) is not completion
    ):
        turn.forget_drafts()
        completion = passed
    if completion.message.tool_calls:
        message = with_distinct_ids(completion.message, writer.notes, turn.request.spec.tools)
        completion = replace(completion, message=message)
    message = completion.message
    if passages and writer.new_input:
        message = message.model_copy(update={"passages": tuple(passages)})
    writer.add(message)
    turn.answers.append(completion)
    if updates := turn.calls.updates:
        if turn.choice.answer or turn.calls.holds_back_answers:
            updates.say_whole(completion, message.origin)
        for call in completion.complete_calls:
            updates.send(ChatUpdate(route=completion.route, tool_call=call))
    return completion


def _check_rounds(turn: Turn, rounds: int) -> None:
    limit = turn.request.max_tool_rounds
    if rounds >= (limit := turn.setup.max_tool_rounds if limit is None else limit):
        raise ToolLimitError(
            f"The model was still calling tools after {limit} rounds, which are saved. Call "
            "again with no input to go on, or raise `max_tool_rounds`."
        )
