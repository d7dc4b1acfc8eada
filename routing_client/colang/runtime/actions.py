"""The Python functions that flows run with `execute`."""

import copy
import inspect
import logging
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from routing_adapters.threads import call_function, is_async
from routing_client.colang.errors import ColangError, Problem, excerpt
from routing_client.colang.runtime.self_checks import SELF_CHECKS
from routing_client.colang.syntax import values
from routing_client.colang.syntax.script import Execute
from routing_client.core.redaction import without_credentials
from routing_client.core.tools import error_result
from routing_history.errors import ConfigurationError
from routing_history.messages import Message, ToolCallPart

Action = Callable[..., Any]

logger = logging.getLogger(__name__)


class Outcome(NamedTuple):
    message: Message
    """The result or the error, for the record."""
    value: Any = None
    """The result as JSON data, which is all that a variable can keep."""

    @classmethod
    def of(cls, call: ToolCallPart, value: Any) -> "Outcome":
        return cls(Message.tool(call.id, values.as_text(value), name=call.name), value)

    @property
    def failed(self) -> bool:
        return self.message.tool_results[0].is_error


class Actions:
    def __init__(
        self, actions: Mapping[str, Action] | Iterable[Action], steps: Iterable[Execute]
    ) -> None:
        if callable(actions) or isinstance(actions, str):
            raise ConfigurationError("`actions` is a list of functions, or {name: function}.")
        named = (
            list(actions.items())
            if isinstance(actions, Mapping)
            else [(getattr(action, "__name__", ""), action) for action in actions]
        )
        self._functions: dict[str, Action] = {}
        for name, action in named:
            if not callable(action) or name in ("", "<lambda>"):
                raise ConfigurationError(
                    f"The action {action!r} is not a named function. Pass {{name: function}}."
                )
            if self._functions.setdefault(_identifier(name), action) != action:
                raise ConfigurationError(f"Two actions are named {name!r}. Rename one.")
        self._problems = list(self._problems_in(steps))

    def check(self) -> None:
        """Raise for every `execute` that could not run."""
        if self._problems:
            raise ColangError(*self._problems)

    def _problems_in(self, steps: Iterable[Execute]) -> Iterator[Problem]:
        for step in (step for step in steps if not self.built_in(step)):
            name = excerpt(step.action)
            if (function := self._functions.get(_identifier(step.action))) is None:
                yield Problem(
                    step.location, f"The action {name} is not registered. Add it to `actions`."
                )
            elif signature := _signature(function):
                try:
                    signature.bind(**_with_context(function, step.arguments.named, {}))
                except TypeError as error:
                    yield Problem(step.location, f"The action {name} does not fit: {error}.")

    def built_in(self, step: Execute) -> Callable[..., Any] | None:
        """The self check of this name, unless the application has its own."""
        name = _identifier(step.action)
        return None if name in self._functions else SELF_CHECKS.get(name)

    def blocks(self, step: Execute) -> bool:
        return not is_async(self._functions[_identifier(step.action)])

    def takes_context(self, step: Execute) -> bool:
        return "context" in _with_context(self._functions[_identifier(step.action)], {}, {})

    async def run(self, step: Execute, call: ToolCallPart, context: Mapping[str, Any]) -> Outcome:
        function = self._functions[_identifier(step.action)]
        given = copy.deepcopy(_with_context(function, call.arguments, context))
        try:
            value = values.bounded(values.as_data(await call_function(function, **given)))
        except Exception as error:
            # `exc_info` would give the log's handlers the exception, credentials and all.
            trace = without_credentials(traceback.format_exc())
            logger.error("%s: the action %s failed\n%s", step.location, step.action, trace)
            problem = without_credentials(f"{type(error).__name__}: {error}")
            return Outcome(error_result(call, problem))
        return Outcome.of(call, value)


def _identifier(name: str) -> str:
    return "_".join(name.split())


def _signature(function: Action) -> inspect.Signature | None:
    try:
        return inspect.signature(function)
    except ValueError:  # Some built-in functions have none.
        return None


def _with_context(
    function: Action, arguments: Mapping[str, Any], context: Mapping[str, Any]
) -> dict[str, Any]:
    wants_context = (signature := _signature(function)) and "context" in signature.parameters
    return {"context": dict(context), **arguments} if wants_context else dict(arguments)
