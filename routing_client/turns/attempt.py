"""One request to one adapter."""

import secrets
from collections.abc import Mapping, Sequence
from contextlib import aclosing
from dataclasses import replace

from routing_adapters.errors import StreamCutError
from routing_adapters.protocol import ChatRequest, Completion, Delta
from routing_client.core.response import ChatUpdate
from routing_client.core.routes import Route
from routing_client.core.streaming import Outlet
from routing_client.turns.state import TurnState
from routing_history.errors import ConfigurationError
from routing_history.limits import check_message
from routing_history.messages import Message, Origin


async def send(
    turn: TurnState, route: Route, request: ChatRequest, outlet: Outlet | None
) -> Completion:
    """Call the adapter, in its streaming mode if there is an outlet and it has one."""
    if outlet is None:
        return _checked(await route.adapter.complete(request), route)
    completion, streamed_text, effects = None, False, turn.effects
    if stream := getattr(route.adapter, "stream", None):
        async with aclosing(stream(request)) as events:
            async for event in events:
                if not isinstance(event, Delta):
                    completion = _checked(event, route)
                elif event.text or event.reasoning:
                    turn.effects += 1
                    streamed_text = streamed_text or bool(event.text)
                    outlet.send(ChatUpdate(event.text, event.reasoning, route.name))
        if completion is None:
            raise StreamCutError("The adapter's stream ended without a `Completion`.")
    else:
        completion = _checked(await route.adapter.complete(request), route)
    message = completion.message
    if turn.effects == effects and message.reasoning:
        outlet.send(ChatUpdate(reasoning=message.reasoning, route=route.name))
    if not streamed_text and message.text:
        outlet.send(ChatUpdate(message.text, route=route.name))
    return completion


def stamped(
    completion: Completion,
    origin: Origin,
    tool_names: Mapping[str, str],
    history: Sequence[Message],
) -> Completion:
    """The answer as it is stored: with its origin, the caller's tool names and distinct ids."""
    message, finish_reason = completion.message, completion.finish_reason
    parts = list(message.parts)
    if message.tool_calls:
        finish_reason = "tool_calls" if finish_reason == "stop" else finish_reason
        # An older call's result may still arrive, and must not be taken for one of these.
        taken = {"", *_unanswered_ids(history)}
        for index, part in enumerate(parts):
            if part.type == "tool_call":
                call_id = f"call_{secrets.token_hex(8)}" if part.id in taken else part.id
                taken.add(call_id)
                name = tool_names.get(part.name, part.name)
                parts[index] = part.model_copy(update={"id": call_id, "name": name})
    message = message.model_copy(update={"origin": origin, "parts": tuple(parts)})
    return replace(completion, message=message, finish_reason=finish_reason)


def _unanswered_ids(history: Sequence[Message]) -> set[str]:
    ids = set()
    for message in history:
        for part in message.parts:
            if part.type == "tool_call":
                ids.add(part.id)
            elif part.type == "tool_result":
                ids.discard(part.call_id)
    return ids


def _checked(completion: object, route: Route) -> Completion:
    if not (
        isinstance(completion, Completion)
        and isinstance(completion.message, Message)
        and completion.message.role == "assistant"
    ):
        raise ConfigurationError(
            f"The adapter of route {route.label!r} gave a {type(completion).__name__}. "
            "It must give `Completion(Message.assistant(...))`, and in a stream `Delta`s before it."
        )
    check_message(completion.message)
    return completion
