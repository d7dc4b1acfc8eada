"""A Colang folder's input and output rails, around every route."""

import hashlib
import os
import threading
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cachetools import LRUCache

from routing_adapters.capabilities import SupportsClose, offers
from routing_adapters.protocol import ChatAdapter, Completion, TurnContext
from routing_adapters.registry import resolve_adapter
from routing_client.colang.runtime.actions import Action, Actions
from routing_client.colang.runtime.generation import DialogModel, Examples
from routing_client.colang.runtime.transcript import DialogHistory
from routing_client.colang.runtime.turn import STOCK_MESSAGES, DialogTurn, RailResult
from routing_client.colang.syntax.dialog import Dialog
from routing_client.colang.syntax.script import Execute
from routing_client.core.errors import UnknownRouteError
from routing_client.core.hooks import AnswerEvent, HookEvent, Hooks, InputEvent
from routing_client.embeddings.models import Embedder
from routing_history.errors import ConfigurationError
from routing_history.forks import fork_safe
from routing_history.limits import MIB
from routing_history.messages import Message, TextPart

_left_by_input: ContextVar[Mapping[tuple[int, int], Mapping[str, Any]]] = ContextVar("variables")
"""The variables that the running turn's input rails set, by the ids of the rails and the turn."""


class ColangRails(Hooks):
    """Runs a folder's input and output rails around whichever route answers.

    Args:
        path: A folder with a config.yml that names the rails.
        llm: For rails that ask a model: an adapter, a model string or a route's name.
        actions: The functions that the rails `execute`, as a list or by name.
        embedding_model: What searches the folder's `kb`.

    Raises:
        ColangError: A file has a mistake. The error names its line.
        ConfigurationError: The folder names no rail.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        llm: ChatAdapter | str,
        actions: Mapping[str, Action] | Iterable[Action] = (),
        embedding_model: str | Embedder | None = None,
    ) -> None:
        self._dialog = dialog = Dialog.load(Path(path).expanduser())
        config, script = dialog.config, dialog.script
        if not (config.input_rails or config.output_rails):
            raise ConfigurationError(
                f"{path} names no rail. List them in its config.yml, under rails.input.flows or "
                "rails.output.flows."
            )
        rails = script.reachable_from(*config.rails)
        self._actions = Actions(actions, [s for flow in rails for s in flow.steps_of(Execute)])
        self._actions.check()
        self._examples = Examples(dialog, embedding_model, {})
        self._llm = llm if isinstance(llm, str) and ":" not in llm else resolve_adapter(llm)
        for ignored in [*dialog.warnings, *self._examples.prompts.warnings]:
            warnings.warn(str(ignored), stacklevel=2)
        if dialog.opening_intents:
            warnings.warn(
                f"{path}: only the input and output rails run. For its dialog flows, add a "
                "`ColangAdapter` as a route.",
                stacklevel=2,
            )
        self._rewrites = dialog.step_that_rewrites_input is not None
        scripted = (each.source for said in script.bot_messages.values() for each in said)
        self._refusals = {*STOCK_MESSAGES.values(), *scripted}
        self._checked = LRUCache[bytes, RailResult](16 * MIB, lambda seen: 500 + len(seen.text))
        self._lock = fork_safe(threading.Lock())
        if config.output_rails:  # Without any, a stream need not wait.
            self.on_answer = self._check_answer  # type: ignore[method-assign]

    def check_routes(self, routes: Mapping[str, ChatAdapter]) -> None:
        if isinstance(self._llm, str) and self._llm not in routes:
            raise UnknownRouteError(self._llm, routes, "It is named as the rails' `llm`.")

    async def aclose(self) -> None:
        if offers(self._llm, SupportsClose):
            await self._llm.aclose()

    async def on_input(self, event: InputEvent) -> list[Message] | None:
        if not self._dialog.config.input_rails:
            return None
        messages, passed = event.messages, list[Message]()
        answered = max((n for n, m in enumerate(messages) if m.role == "assistant"), default=-1)
        refusal, is_blocked = None, False
        for position, message in enumerate(messages):
            if message.role == "user" and message.text.strip():
                reply = messages[position + 1] if position < answered else None
                result = await self._check_input(event, passed, message, reply)
                message = _with_text(message, result.text)
                is_blocked = bool(reply and result.refusal is not None)
                if reply is None and refusal is None and result.refusal is not None:
                    refusal = Message.assistant(result.refusal, refused=True)
            elif message.role == "assistant" and is_blocked:
                message = message.model_copy(update={"refused": True})
            passed.append(message)
        return [*passed, refusal] if refusal else passed

    async def _check_input(
        self, event: InputEvent, before: Sequence[Message], message: Message, reply: Message | None
    ) -> RailResult:
        """A framework sends the earlier messages again, as they were before any rail saw them."""
        key = hashlib.sha256(f"{event.session_id}\0{message.text}".encode()).digest()
        if reply is not None:
            with self._lock:
                if known := self._checked.get(key):
                    return known
            if not (self._rewrites or reply.text in self._refusals):
                return RailResult(message.text)
        turn = self._turn(event, [*event.history[-20:], *before[-20:]], message)
        result = await turn.check_input()
        _left_by_input.set({(id(self), id(event.context)): turn.own_variables})
        if len(result.text) < MIB:
            with self._lock:
                self._checked[key] = result
        return result

    async def _check_answer(self, event: AnswerEvent) -> Message | str | None:
        is_own_refusal = event.route is None and event.message.refused
        if is_own_refusal or not event.message.text.strip():
            return None
        history = event.history
        asked = next((n for n in reversed(range(len(history))) if history[n].role == "user"), 0)
        turn = self._turn(event, history[:asked][-20:], *history[asked : asked + 1])
        # No dialog flow runs here that could ask for these checks.
        variables = {"check_facts": True, "check_hallucination": True}
        variables |= _left_by_input.get({}).get((id(self), id(event.context)), {})
        evidence = [passage.text for passage in event.passages]
        result = await turn.check_output(event.message.text, evidence, variables)
        return result.text if result.refusal is None else Message.assistant(result.refusal)

    def _turn(self, event: HookEvent, before: Sequence[Message], *said: Message) -> DialogTurn:
        # The empty reply keeps an earlier unanswered message from being read as part of this one.
        messages = [*before, Message.assistant(), *said]
        model = DialogModel(
            dialog=self._dialog,
            examples=self._examples,
            llm=self._llm,
            context=_Unrecorded(event.context),
            conversation=DialogHistory.read(messages, lambda message: False),
            similarity_threshold=None,
        )
        return DialogTurn(model, self._actions, event.session_id, passes_on=True)


@dataclass(frozen=True)
class _Unrecorded:
    """A rail's actions see what the rail takes out, so their calls are not stored."""

    context: TurnContext

    async def ask(self, *arguments: Any, **named: Any) -> Completion:
        return await self.context.ask(*arguments, **named)

    async def record(self, *messages: Message) -> None:
        pass


def _with_text(message: Message, text: str) -> Message:
    if text == message.text:
        return message
    others = (part for part in message.parts if part.type != "text")
    return message.model_copy(update={"parts": (TextPart(text=text), *others)})
