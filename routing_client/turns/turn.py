"""One turn, from its input to its saved reply."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from routing_adapters.options import ChatOptions
from routing_adapters.protocol import Completion
from routing_client.core import telemetry
from routing_client.core.errors import ToolLimitError
from routing_client.core.response import ChatResponse, ChatUpdate, Decision
from routing_client.core.routes import Route
from routing_client.core.streaming import UpdateQueue
from routing_client.turns.deciding import decide, note_outcome
from routing_client.turns.failover import call_model
from routing_client.turns.journal import Journal
from routing_client.turns.output import parse_output
from routing_client.turns.queue import exclusive
from routing_client.turns.spec import CallSpec, unanswered_input
from routing_client.turns.state import Setup, TurnState
from routing_client.turns.tool_round import run_tools
from routing_history.errors import RoutingClientError
from routing_history.messages import Message, ToolCallPart

logger = logging.getLogger(__name__)


class Turn:
    """A checked call, ready to run once."""

    def __init__(
        self,
        setup: Setup,
        spec: CallSpec,
        messages: list[Message],
        session_id: str | None,
        route: str | None,
    ) -> None:
        self._setup, self._spec, self._input = setup, spec, messages
        self._session_id, self._override = session_id, route
        self._state: TurnState
        self._decision: Decision
        self._answer: Completion | None = None

    async def with_history(self, updates: UpdateQueue | None = None) -> ChatResponse:
        """Add the input to the stored history, run tools, and save it all."""
        history, session_id = self._setup.history, self._session_id or ""
        async with exclusive(history, session_id):
            head, stored = await history.load(session_id)
            journal = Journal(
                history, session_id, head, stored, stores_messages=True, updates=updates
            )
            return await self._run(journal, updates)

    async def on_transcript(self, updates: UpdateQueue | None = None) -> ChatResponse:
        """Take the input as the whole conversation, and make one model call."""
        history, session_id = self._setup.history, self._session_id
        head = None if session_id is None else await history.load_head(session_id)
        journal = Journal(history, session_id, head, (), stores_messages=False, updates=updates)
        return await self._run(journal, updates)

    async def _run(self, journal: Journal, updates: UpdateQueue | None) -> ChatResponse:
        journal.add(*self._input)
        self._state = TurnState(self._setup, journal, updates, unanswered_input(self._input))
        with telemetry.turn_span(self._session_id) as span:
            try:
                reply = await self._answer_and_save()
            except RoutingClientError as error:
                if self._answer is not None:
                    error.reply = self._reply(self._answer)
                raise
            telemetry.describe_turn(span, reply)
        return reply

    async def _answer_and_save(self) -> ChatResponse:
        state = self._state
        self._decision, answer = await decide(state, self._override)
        logger.debug("Session %r: %s", self._session_id, self._decision)
        if answer is None:
            answer = await self._call_with_tools(self._setup.routes.get(self._decision.route or ""))
        else:
            if state.updates:
                state.updates.send(ChatUpdate(answer.message.text))
            self._accept(answer)
        reply = self._reply(answer, self._parse_output(answer))
        note_outcome(state, self._decision, answer.message, reply.tool_calls)
        await state.journal.save()
        return reply

    async def _call_with_tools(self, chosen: Route) -> Completion:
        state, spec, rounds = self._state, self._spec, 0
        route: Route | None = None
        while True:
            # Once a fallback has answered, it comes first for the rest of the turn.
            route, answer = await call_model(state, spec, chosen, first=route)
            self._accept(answer)
            calls = _complete_calls(answer)
            if not (ours := [call for call in calls if self._runs(call)]):
                return answer
            if (rounds := rounds + 1) > self._setup.max_tool_rounds:
                raise ToolLimitError(
                    f"The model was still calling tools after {rounds - 1} rounds, which are "
                    "saved. Send another message to go on, or raise `max_tool_rounds`."
                )
            await state.journal.save()
            await run_tools(state, spec.tools, ours, route.name)
            if len(ours) < len(calls):
                return answer
            spec = _without_forced_tool(spec, route)

    def _runs(self, call: ToolCallPart) -> bool:
        return self._state.journal.stores_messages and self._spec.tools.handles(call)

    def _accept(self, answer: Completion) -> None:
        state, message = self._state, answer.message
        if state.new_input and state.passages:
            message = message.model_copy(update={"passages": tuple(state.passages)})
        state.journal.add(message)
        state.new_input, self._answer = (), answer
        if state.updates:
            for call in _complete_calls(answer):
                state.updates.send(ChatUpdate(route=_route_of(answer), tool_call=call))

    def _parse_output(self, answer: Completion) -> Any:
        model = self._spec.output_type
        if model is None or answer.finish_reason != "stop" or self._decision.by == "responder":
            return None
        return parse_output(answer.message, model)

    def _reply(self, answer: Completion, value: Any = None) -> ChatResponse:
        state = self._state
        return ChatResponse(
            text=answer.message.text,
            route=_route_of(answer),
            finish_reason=answer.finish_reason,
            messages=state.journal.messages[state.journal.input_from + len(self._input) :],
            tool_calls=[call for call in _complete_calls(answer) if not self._runs(call)],
            value=value,
            usage=state.journal.usage,
            decision=self._decision,
            attempts=list(state.attempts),
            changes=list(state.changes),
            sources=list(state.passages),
            model_calls=list(state.model_calls),
            dialog_history=answer.dialog_history or state.dialog_history,
        )


def _route_of(answer: Completion) -> str | None:
    return answer.message.origin.route if answer.message.origin else None


def _complete_calls(answer: Completion) -> Sequence[ToolCallPart]:
    """The calls of an answer that was cut short or blocked are never run."""
    return answer.message.tool_calls if answer.finish_reason == "tool_calls" else ()


def _without_forced_tool(spec: CallSpec, route: Route) -> CallSpec:
    """A forced choice holds for the first round alone, or the model could never answer."""
    if route.options.overlaid(spec.options).tool_choice in (None, "auto", "none"):
        return spec
    free = ChatOptions(tool_choice="auto")
    return replace(spec, options=spec.options.overlaid(free) if spec.options else free)
