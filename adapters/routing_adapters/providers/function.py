"""A route that is answered by a Python function."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from routing_adapters.price import Price
from routing_adapters.profile import Profile
from routing_adapters.protocol import ChatRequest, Completion
from routing_adapters.providers.route_settings import checked_instructions, checked_price
from routing_adapters.threads import call_function
from routing_adapters.wire.chat.messages import from_openai
from routing_history.errors import ConfigurationError
from routing_history.messages import Message


class FunctionAdapter:
    """Wraps an existing bot, or stands in for a model in a test.

    `function(messages)` may be sync or async, and returns text or an assistant message. A second
    parameter, if it has one without a default, gets the `ChatRequest`. `triggers` maps the intents
    that a router should send here to the least confidence that each needs. `instructions` reach the
    function in its system message. It reports no tokens, so `price` only serves pools and budgets.
    """

    protocol = "function"

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        triggers: Mapping[str, float] | None = None,
        context_window: int | None = None,
        instructions: str | None = None,
        price: Price | Mapping[str, float] | None = None,
    ) -> None:
        if not callable(function):
            raise ConfigurationError(f"FunctionAdapter needs a function, not {function!r}.")
        self.model: str = getattr(function, "__name__", type(function).__name__)
        self.profile = Profile(verbatim=True, context_window=context_window)
        self.triggers = dict(triggers or {})
        self.route_instructions = checked_instructions(instructions)
        self.price = checked_price(price)
        self._function = function
        self._takes_request = _takes_request(function)

    def __repr__(self) -> str:
        return f"FunctionAdapter({self.model})"

    async def complete(self, request: ChatRequest) -> Completion:
        # Stored messages are shared, and a bot may well change its last state in place.
        messages = [m.model_copy(deep=True) if m.state else m for m in request.messages]
        arguments = (messages, request) if self._takes_request else (messages,)
        answer = await call_function(self._function, *arguments)
        if isinstance(answer, str):
            answer = Message.assistant(answer)
        elif isinstance(answer, Mapping):
            answer = from_openai(answer)
        if not isinstance(answer, Message) or answer.role != "assistant":
            raise ConfigurationError(
                f"{self.model} returned a {type(answer).__name__} that is not an assistant's "
                "reply. Return text or `Message.assistant(...)`."
            )
        return Completion(answer, "tool_calls" if answer.tool_calls else "stop")


def _takes_request(function: Callable[..., Any]) -> bool:
    parameters = inspect.signature(function).parameters.values()
    positional = [p for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    # A default usually binds a value, as in `lambda messages, name=name: ...`.
    return len(positional) > 1 and positional[1].default in (inspect.Parameter.empty, None)
