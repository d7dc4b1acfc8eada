"""The Python functions that flows run with `execute`."""

import copy
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from routing_adapters.threads import call_function
from routing_client.colang import values
from routing_client.colang.errors import ColangError, Problem, excerpt
from routing_client.colang.script import Execute, Script
from routing_history.errors import ConfigurationError

Action = Callable[..., Any]


class Actions:
    def __init__(self, actions: Mapping[str, Action] | Iterable[Action], script: Script) -> None:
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
        self._problems = list(self._problems_in(script))

    def check(self) -> None:
        """Raise for every `execute` that could not run."""
        if self._problems:
            raise ColangError(*self._problems)

    def _problems_in(self, script: Script) -> Iterator[Problem]:
        for step in script.steps_of(Execute):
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

    async def run(self, name: str, arguments: Mapping[str, Any], context: Mapping[str, Any]) -> Any:
        """The action's result as JSON data, which is all that a variable can keep."""
        function = self._functions[_identifier(name)]
        given = copy.deepcopy(_with_context(function, arguments, context))
        result = await call_function(function, **given)
        return values.bounded(values.as_data(result))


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
