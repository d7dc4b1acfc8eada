"""One model call: the chosen route, then each of its fallbacks."""

import asyncio
import logging
import time
from collections.abc import Coroutine, Sequence
from dataclasses import dataclass, replace
from typing import Any

from routing_adapters.errors import (
    BadRequestError,
    ContextOverflowError,
    ProviderError,
    UnsupportedInputError,
)
from routing_adapters.options import ChatOptions
from routing_adapters.protocol import ChatAdapter, Completion
from routing_adapters.registry import resolve_adapter
from routing_client.core.response import Attempt, ModelCall
from routing_client.core.routes import Route
from routing_client.turns.recovery import answer_with_recovery
from routing_client.turns.spec import CallSpec, read_input, read_messages
from routing_client.turns.state import RouteCall, TurnState
from routing_history.errors import ConfigurationError
from routing_history.messages import Message, Origin

logger = logging.getLogger(__name__)


async def call_model(
    turn: TurnState,
    spec: CallSpec,
    chosen: Route,
    *,
    first: Route | None = None,
    prompt: list[Message] | None = None,
    callers: tuple[Route, ...] = (),
) -> tuple[Route, Completion]:
    """Get one answer, and say which route gave it.

    Args:
        first: A fallback that has already answered in this turn, and so is tried first.
        prompt: For a side call, the messages to answer in place of the conversation.
        callers: The routes that are waiting for this side call.
    """
    errors: list[ProviderError | UnsupportedInputError] = []
    cooldown, effects = turn.setup.retry.cooldown, turn.effects
    untried = [r for r in turn.setup.routes.with_fallbacks(chosen, first) if r not in callers]
    while untried:
        route = untried.pop(0)
        if route.has_failed:  # This call finds out whether it is back, while others stay away.
            route.mark_failed(cooldown)
        call = RouteCall(
            turn=turn,
            route=route,
            spec=spec if route is chosen else _for_fallback(spec),
            messages=prompt or turn.journal.messages,
            journal=None if prompt else turn.journal,
            context=CallContext(turn, route.origin, (*callers, route)),
            summary_context=CallContext(turn, route.origin),
            has_fallback=bool(untried),
            effects=effects,
        )
        try:
            completion = await answer_with_recovery(call)
        except UnsupportedInputError as error:
            turn.attempts.append(Attempt(route.label, route.origin.model, 0.0, error))
            if route is chosen and not errors:
                raise
            errors.append(error)
        except ProviderError as error:
            if isinstance(error, BadRequestError | ContextOverflowError):
                route.mark_working()
            else:
                route.mark_failed(cooldown)
            errors.append(error)
            if turn.effects != effects:  # A second answer would be spliced onto the first.
                break
            if isinstance(error, BadRequestError):
                # A bad request is not failed over. But if the chosen route was put last because
                # it was cooling down, it still gets its try.
                untried = [chosen] if chosen in untried else []
            logger.warning("Route %r failed with %s", route.label, type(error).__name__)
        else:
            route.mark_working()
            return route, completion
    raise _final_error(turn, errors)


def _for_fallback(spec: CallSpec) -> CallSpec:
    """A call's `extra_body` is written for the chosen route, and another might refuse it."""
    if not (spec.options and spec.options.extra_body):
        return spec
    return replace(spec, options=spec.options.model_copy(update={"extra_body": None}))


def _final_error(turn: TurnState, errors: list[ProviderError | UnsupportedInputError]) -> Exception:
    failures = [error for error in errors if isinstance(error, ProviderError)]
    if not failures:
        return errors[-1]
    final = failures[-1]
    final.attempts = tuple(turn.attempts)
    for attempt in final.attempts if len(final.attempts) > 1 else ():
        final.add_note(f"Attempt: {attempt}")
    turn.given_up.append(final)
    return final


@dataclass(frozen=True, slots=True)
class CallContext:
    """The `TurnContext` of one adapter, router or responder. Its side calls fail over too."""

    turn: TurnState
    speaker: Origin
    callers: tuple[Route, ...] = ()
    """The routes that are waiting for this one, none of which may be asked."""

    async def ask(
        self,
        model: ChatAdapter | str,
        prompt: str | Sequence[Message],
        *,
        task: str,
        options: ChatOptions | None = None,
    ) -> Completion:
        routes = self.turn.setup.routes
        route = routes.get(model) if isinstance(model, str) else Route(None, resolve_adapter(model))
        if route in self.callers:
            raise ConfigurationError(f"Route {route.label!r} asks itself. Give it another model.")
        spec, messages = CallSpec(options=options, task=task), read_input(prompt)
        started = time.perf_counter()
        route, completion = await call_model(
            self.turn, spec, route, prompt=messages, callers=self.callers
        )
        self.turn.model_calls.append(
            ModelCall(
                task=task,
                model=route.origin.model,
                prompt="\n\n".join(message.text for message in messages),
                completion=completion.message.text,
                duration=time.perf_counter() - started,
                usage=completion.usage,
            )
        )
        return completion

    async def record(self, *messages: Message) -> None:
        journal, checked = self.turn.journal, read_messages(messages)
        self.turn.effects += 1
        if not journal.stores_messages:
            return
        for message in checked:
            journal.add(message.model_copy(update={"private": True, "origin": self.speaker}))
        if all(message.role == "tool" for message in checked):
            await journal.save_results()
        else:
            await journal.save()

    async def finish_later(self, work: Coroutine[Any, Any, None]) -> None:
        task, running = asyncio.create_task(work), self.turn.setup.running_tools
        running.add(task)
        task.add_done_callback(running.discard)
        await self.turn.journal.give_up_session()
