"""One turn of a dialog: the input rails, the user's intent, and then whatever the flows do."""

import random
import secrets
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, NoReturn

from routing_adapters.errors import ProviderError
from routing_adapters.protocol import FinishReason
from routing_client.colang.errors import ColangError
from routing_client.colang.limits import MAX_ACTS
from routing_client.colang.runtime.actions import Actions, Outcome
from routing_client.colang.runtime.flows import Event, Flows, Frame, Run, event_of
from routing_client.colang.runtime.generation import DialogModel
from routing_client.colang.runtime.matching import examples_of
from routing_client.colang.runtime.recorder import Recorder
from routing_client.colang.runtime.state import Entry, Returned, State
from routing_client.colang.runtime.taken_back import TakenBack, seen_in_context
from routing_client.colang.runtime.transcript import as_colang
from routing_client.colang.runtime.understanding import Understanding, confirms_guess
from routing_client.colang.syntax import script as steps
from routing_client.colang.syntax.values import as_text
from routing_history.messages import Message, Passage, ToolCallPart

_REMOVE_LAST = "(remove last message)"
_ACTION_FAILED = "inform internal error occurred"
_UNCLEAR = "ask to clarify"
_GUESS = "ask to confirm guess"
_HAS_RUN = "inform action already started"
# Colang files use these forms without defining them.
STOCK_MESSAGES = {
    "refuse to respond": "I'm sorry, I can't respond to that.",
    "inform answer unknown": "I don't know the answer to that.",
    "remove last message": _REMOVE_LAST,
    _UNCLEAR: "Sorry, I'm not sure that I understood.",
    _GUESS: 'If you meant something like "{example}", reply OK. If not, please put it another way.',
    _HAS_RUN: "I had already started that before the conversation changed, so I won't repeat it.",
    _ACTION_FAILED: "I'm sorry, an internal error has occurred.",
}
_NOTHING_TO_SAY = "I'm not sure what to say."
_MAX_RESULT_NOW, _MAX_RESULT_LATER = 20_000, 500
"""How much of an action's result the prompts show, in its own turn and afterwards."""


class _FlowsStopped(Exception):
    """The turn is over, and every flow with it."""


class RailResult(NamedTuple):
    text: str
    """The message, as the rails left it."""
    refusal: str | None = None
    """What to say instead, if a rail has stopped the turn."""


class DialogTurn:
    """Runs one turn. With `passes_on`, as in a responder, only the flows may answer."""

    def __init__(
        self, model: DialogModel, actions: Actions, session_id: str | None, *, passes_on: bool
    ) -> None:
        self._model = model
        self._dialog = model.dialog
        self._conversation = conversation = model.conversation
        self._actions = actions
        self._recorder = Recorder(model.context, conversation.records)
        self._taken_back = TakenBack(self._dialog, conversation)
        self._passes_on = passes_on
        spoken = [entry.text for entry in conversation.earlier if entry.by == "bot"]
        given = {
            "user_message": conversation.text,
            "last_user_message": conversation.text,
            "bot_message": spoken[-1] if spoken else None,
            "last_bot_message": spoken[-1] if spoken else None,
            "relevant_chunks": "\n".join(conversation.passages),
            "session_id": session_id,
            "config": self._dialog.config.data,
            "event": None,
        }
        self._given_names = frozenset(given)
        self._variables: dict[str, Any] = conversation.state.variables | given
        self._flows = Flows(self._dialog, conversation.state.runs, self._variables)
        self._saved = conversation.state
        if conversation.answered and not self._flows.actor:
            self._saved = self._saved.model_copy(update={"unfinished": None})
        self._entries = [Entry(by="user", text=conversation.text)]
        self._guess: Entry | None = None
        self._serving: str | None = None
        self._acted_for: str | None = None
        self._rail: Literal["input", "retrieval", "output"] | None = None
        self._acts_left = MAX_ACTS
        self._stopped = False
        self.finish_reason: FinishReason = "stop"
        self.sources: Sequence[Passage] = ()

    @property
    def intent(self) -> str | None:
        return self._entries[0].form

    @property
    def has_answer(self) -> bool:
        return self._stopped or any(entry.by == "bot" for entry in self._entries)

    @property
    def history(self) -> str:
        return as_colang([*self._conversation.earlier, *self._entries])

    @property
    def own_variables(self) -> dict[str, Any]:
        return {name: v for name, v in self._variables.items() if name not in self._given_names}

    @property
    def _said(self) -> str:
        return "\n".join(entry.text for entry in self._entries if entry.by == "bot")

    async def check_input(self) -> RailResult:
        """Run the input rails alone."""
        try:
            await self._run_rails("input", self._dialog.config.input_rails)
        except _FlowsStopped:
            self._stopped = True
        refusal = (self._said or STOCK_MESSAGES["refuse to respond"]) if self._stopped else None
        return RailResult(as_text(self._variables["user_message"]), refusal)

    async def check_output(
        self, text: str, evidence: Sequence[str], variables: Mapping[str, Any]
    ) -> RailResult:
        """Run the output rails alone, on another route's answer."""
        self._variables |= {**variables, "relevant_chunks": "\n".join(evidence)}
        try:
            await self._retrieve()
            await self._utter(None, text)
        except _FlowsStopped:
            return RailResult(text, self._said or STOCK_MESSAGES["refuse to respond"])
        return RailResult(self._said)

    def reply(self) -> Message:
        state = self._state(spoken=True).to_json()
        waits = self._flows.await_user or self._guess is not None
        reply = Message.assistant(self._said, state=state, finished=not waits)
        return reply.model_copy(update={"refused": self._rail == "input"})

    async def run(self) -> None:
        try:
            await (self._resume() if self._conversation.is_begun else self._begin())
        except _FlowsStopped:
            self._flows.discard()
            self._stopped = True
        except ColangError:
            # The next turn would take up the unfinished steps, and meet the same mistake.
            if self._saved.unfinished:
                self._flows.discard()
                self._acted_for = None
                await self._record(Message.assistant(), self._checkpoint(in_action=True))
            raise

    async def _begin(self) -> None:
        async with self._recorder.holding_for_input_rails():
            try:
                await self._run_rails("input", self._dialog.config.input_rails)
            except ProviderError:
                if not self._passes_on:  # A record keeps the unchecked message from a fallback.
                    await self._recorder.add(Message.assistant())
                raise
        self._hear(as_text(self._variables["user_message"]))
        await self._converse()

    async def _resume(self) -> None:
        """Go on from the record of this turn, after a crash or to regenerate its reply."""
        saved = self._conversation.state
        self._hear(self._conversation.text if saved.heard is None else saved.heard, saved.intent)
        self._acted_for = saved.unfinished
        if saved.in_action:
            self._stop_with_error()
        # The state keeps only the start of each result.
        results = [m.text for m in self._conversation.records if m.role == "tool" and State.of(m)]
        for entry in saved.done:
            if entry.by == "bot":
                self._add_message(entry.form, entry.text)
            else:
                text = results.pop(0)[:_MAX_RESULT_NOW] if results else entry.text
                self._entries.append(entry.model_copy(update={"text": text}))
        await self._retrieve()
        await self._follow_flows(str(saved.intent))

    def _hear(self, text: str, intent: str | None = None) -> None:
        self._variables |= {"user_message": text, "last_user_message": text}
        self._entries[0] = Entry(by="user", form=intent, text=text)

    async def save_progress(self) -> None:
        """Save the flows and variables when the turn is passed on and has no reply to hold them."""
        state, known = self._state(), self._saved
        if (state.runs, state.variables) != (known.runs, known.variables):
            await self._record(Message.assistant(), state)

    async def _retrieve(self) -> None:
        self.sources = await self._model.search_knowledge(self._entries[0].text)
        chunks = [self._variables["relevant_chunks"], *(passage.text for passage in self.sources)]
        self._variables["relevant_chunks"] = "\n".join(filter(None, chunks))
        await self._run_rails("retrieval", self._dialog.config.retrieval_rails)
        self._model.passages = as_text(self._variables["relevant_chunks"] or "")

    def _ask_again(self, guess: str | None) -> None:
        """The flows stay as they are, so the next message answers the same question."""
        self._speak(_UNCLEAR, self._scripted(_UNCLEAR) or "")
        if guess:
            self._guess = self._entries[0].model_copy(update={"form": guess})
            self._speak(
                _GUESS, self._scripted(_GUESS, example=examples_of(self._dialog, guess)[0]) or ""
            )
            return
        forms = self._flows.questions
        asked = (
            e for e in reversed(self._conversation.earlier) if e.by == "bot" and e.form in forms
        )
        if question := next(asked, None):
            self._add_message(question.form, question.text)

    async def _converse(self) -> None:
        guess = self._conversation.guess
        if guess and await confirms_guess(self._entries[0].text, self._model.examples.acts):
            self._hear(guess.text, guess.form)
        await self._retrieve()
        if not self._dialog.intents:
            if not self._passes_on:
                await self._utter(None, await self._model.general_reply(self._entries))
            return
        understanding = Understanding(self._model, self._entries, self._flows)
        if (intent := self.intent or await understanding.intent()) is None:
            self._ask_again(understanding.guess)
            return
        self._entries[0] = self._entries[0].model_copy(update={"form": intent})
        unfinished = self._saved.unfinished
        if intent == unfinished:
            # A failed turn is being repeated, and its action must not run again.
            if self._saved.in_action:
                self._stop_with_error()
            self._acted_for = intent
        else:
            if unfinished:
                await self._follow_flows(unfinished)
                deciding = self._dialog.consequences.deciding_intents
                if intent in deciding and intent in self._flows.expected_intents:
                    return  # The message cannot answer a question that is only now being asked.
            self._flows.notify(Event("user", intent))
        await self._follow_flows(intent)

    async def _follow_flows(self, intent: str) -> None:
        self._serving = intent
        while run := self._flows.actor:
            await self._take(run.step)

    async def _run_rails(
        self, side: Literal["input", "retrieval", "output"], names: Iterable[str]
    ) -> None:
        self._rail = side  # It stays set if a rail stops the turn.
        for name in names:
            flow = self._dialog.script.named_flows[name]
            run = Run(flow, [Frame(flow)])
            self._flows.run_silent_steps(run, self._variables)
            while run.frames:
                await self._take(run.step)
                run.frames[-1].index += 1
                self._flows.run_silent_steps(run, self._variables)
        self._rail = None

    async def _take(self, step: steps.FlowStep) -> None:
        if (event := event_of(step)) is None:
            raise step.location.error("A rail cannot wait. Move this to a flow.")
        self._acts_left -= 1
        if self._acts_left < 0:
            raise step.location.error(
                f"The turn took over {MAX_ACTS} steps that speak or act. Check that this loop ends."
            )
        match step:
            case steps.Say():
                value = step.value and step.value.evaluate(self._variables)
                await self._say(step.form, step.instruction, value)
            case steps.Execute():
                await self._execute(step, event)
            case steps.Fill():
                await self._fill(step)
                self._notify(event)
            case steps.CreateEvent():
                await self._create(step)
            case steps.AskModel():
                self._notify(event)
                if not self._passes_on:
                    await self._say(await self._model.next_step(self._entries))
            case _:
                raise _FlowsStopped

    def _notify(self, event: Event) -> None:
        if not self._rail:
            self._flows.notify(event)

    async def _say(self, form: str, instruction: str = "", value: Any = None) -> None:
        if (scripted := self._scripted(form)) is not None:
            self._speak(form, scripted)
        elif value is not None:
            await self._utter(form, as_text(value))
        else:
            passages = as_text(self._variables["relevant_chunks"])
            text = await self._model.bot_message(self._entries, form, instruction, passages)
            await self._utter(form, text)
        self._notify(Event("bot", form))

    def _scripted(self, form: str, **extra: str) -> str | None:
        if utterances := self._dialog.script.bot_messages.get(form):
            return random.choice(utterances).render(self._variables | extra)
        stock = STOCK_MESSAGES.get(form)
        return stock.format(**extra) if stock and extra else stock

    async def _utter(self, form: str | None, text: str) -> None:
        """Say a text that the script does not define, if the output rails let it through."""
        self._variables["bot_message"] = text or _NOTHING_TO_SAY
        if not self._rail:
            await self._run_rails("output", self._dialog.config.output_rails)
        self._add_message(form, as_text(self._variables["bot_message"]))

    def _speak(self, form: str | None, text: str) -> None:
        if text != _REMOVE_LAST:
            self._add_message(form, text)
        elif spoken := [index for index, entry in enumerate(self._entries) if entry.by == "bot"]:
            del self._entries[spoken[-1]]

    def _add_message(self, form: str | None, text: str) -> None:
        self._entries.append(Entry(by="bot", form=form, text=text))
        self._variables["last_bot_message"] = text
        if self._rail != "output":  # An output rail needs $bot_message for the text it checks.
            self._variables["bot_message"] = text

    async def _fill(self, step: steps.Fill) -> None:
        instruction = step.instruction
        if not isinstance(instruction, str):
            instruction = " ".join(as_text(instruction.evaluate(self._variables)).splitlines())
        value = await self._model.value(self._entries, step.variable or "value", instruction)
        if step.variable:
            self._variables[step.variable] = value

    async def _create(self, step: steps.CreateEvent) -> None:
        data = step.arguments.evaluate(self._variables)
        if step.name.endswith("Exception"):
            self._entries = [entry for entry in self._entries if entry.by != "bot"]
            self._add_message(step.name, as_text(data.get("message", step.name)))
            raise _FlowsStopped
        if step.name == "StartUtteranceBotAction":
            self._add_message(None, as_text(data.get("script")))
        elif step.name == "BotMessage":
            await self._utter(None, as_text(data.get("text")))
        self._variables["event"] = {"type": step.name, **data}
        self._notify(Event("custom", step.name, data))

    async def _execute(self, step: steps.Execute, done: Event) -> None:
        if self_check := self._actions.built_in(step):
            value = await self_check(self._model, self._variables)
            self._variables |= {step.variable: value} if step.variable else {}
            self._notify(done)
            return
        arguments = as_text(step.arguments.evaluate(self._variables))
        call = ToolCallPart(
            id=f"call_{secrets.token_hex(12)}", name=step.action, raw_arguments=arguments
        )
        # An output rail always runs, since the message that it checks may be a new one.
        is_recallable = self._rail in ("input", "retrieval")
        if is_recallable and (earlier := self._recorder.recall(call)):
            self._variables |= {step.variable: earlier.value} if step.variable else {}
            return
        seen = Returned()
        if self._actions.takes_context(step):
            seen = seen_in_context(self.own_variables, self._entries[0].text)
        outcome = await self._run_once(step, call, seen)
        if outcome.failed:
            await self._record(outcome.message, None)
            self._stop_with_error()

        text, checkpoint = outcome.message.text, None
        if step.variable:
            self._variables[step.variable] = outcome.value
        if is_recallable:
            await self._recorder.add_recallable(outcome)
            return
        if not self._rail:
            self._entries.append(Entry(by="action", form=step.action, text=text[:_MAX_RESULT_NOW]))
        try:
            self._notify(done)
            if checkpoint := self._checkpoint(in_action=False):
                # No more of the result is kept than the state holds anyway.
                value = outcome.value if step.variable else text[:_MAX_RESULT_LATER]
                kept = seen.model_copy(update={"value": value})
                checkpoint = checkpoint.model_copy(update={"kept": kept})
        finally:
            await self._record(outcome.message, checkpoint)

    async def _run_once(self, step: steps.Execute, call: ToolCallPart, seen: Returned) -> Outcome:
        """If this call has run and was taken back, its record returns to the log instead."""
        report = None if self._rail else self._taken_back.claim(call, seen)
        if report and (report.kept is None or report.kept.message != seen.message):
            self._speak(_HAS_RUN, self._scripted(_HAS_RUN) or "")
            raise _FlowsStopped
        if not self._rail:
            self._acted_for = self._serving
        call = report.call if report else call
        # This state omits the acting flow, so that the action is not repeated after a crash.
        await self._record(Message.assistant(call), self._checkpoint(in_action=True))
        if report and report.kept:
            return Outcome.of(call, report.kept.value)
        running = self._actions.run(step, call, self._variables)
        blocks = self._actions.blocks(step)
        return await (self._recorder.wait_for_thread(running) if blocks else running)

    def _stop_with_error(self) -> NoReturn:
        self._speak(_ACTION_FAILED, self._scripted(_ACTION_FAILED) or "")
        self.finish_reason = "error"
        raise _FlowsStopped

    def _checkpoint(self, *, in_action: bool) -> State | None:
        """The state to resume from if this turn fails. A rail has none: it starts over."""
        if self._rail:
            return None
        runs = self._flows.saved(only_waiting=in_action)
        return self._state().model_copy(update={"runs": runs, "in_action": in_action})

    async def _record(self, message: Message, state: State | None) -> None:
        await self._recorder.add(
            message.model_copy(update={"state": state.to_json()}) if state else message
        )
        self._saved = state or self._saved

    def _state(self, *, spoken: bool = False) -> State:
        heard, *done = self._entries
        return State(
            colang=1,
            runs=self._flows.saved(),
            variables=self.own_variables,
            unfinished=None if spoken else self._acted_for,
            intent=heard.form,
            guess=self._guess,
            heard=heard.text if heard.text != self._conversation.text else None,
            done=tuple(
                entry
                if entry.by == "bot"
                else entry.model_copy(update={"text": entry.text[:_MAX_RESULT_LATER]})
                for entry in done
                if spoken or self._acted_for or entry.by != "bot"
            ),
        )
