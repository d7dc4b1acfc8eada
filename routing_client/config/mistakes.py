"""Errors that name the file, the key and the likely fix. None repeats a value: it may be a key."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from routing_adapters.options import ChatOptions
from routing_client.config.tables import RemoteRoute, TopTable
from routing_client.core.errors import UnknownRouteError
from routing_history.errors import ConfigurationError, RoutingClientError

M = TypeVar("M", bound=BaseModel)

_MOST_REPORTED = 10
_WANTED = {
    "string_type": "Write text in quotes",
    "int_type": "Write a whole number, without quotes",
    "int_parsing": "Write a whole number, without quotes",
    "float_type": "Write a number, without quotes",
    "float_parsing": "Write a number, without quotes",
    "bool_type": "Write true or false",
    "bool_parsing": "Write true or false",
    "list_type": 'Write a list, such as ["a", "b"]',
    "dict_type": "Write a table, as a [heading] or as { name = value }",
    "model_type": "Write a table, as a [heading] or as { name = value }",
}
_OTHER_NAMES = {
    "api_base": "base_url",
    "url": "base_url",
    "endpoint": "base_url",
    "headers": "extra_headers",
    "system": "instructions",
    "system_prompt": "instructions",
    "database": "history",
}


@dataclass(frozen=True, slots=True)
class Place:
    """A key in a file, such as `routes.fast.model`."""

    source: str
    keys: tuple[str | int, ...] = ()

    def at(self, *keys: str | int) -> "Place":
        return Place(self.source, (*self.keys, *keys))

    def __str__(self) -> str:
        path = "".join(map(_written, self.keys)).removeprefix(".")
        return f"{self.source}: {path}" if path else self.source

    def mistake(self, problem: str) -> ConfigurationError:
        return ConfigurationError(f"{self}: {problem}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Put this place in front of any error of ours from the block, which keeps its type."""
        try:
            yield
        except RoutingClientError as error:
            if not str(error).startswith(f"{self.source}: "):
                error.args = (f"{self}: {error}",)
                if isinstance(error, UnknownRouteError):
                    error.args = (f"{error} {did_you_mean(error.route, error.routes)}".strip(),)
            raise

    def read(self, model: type[M], table: object) -> M:
        """The table at this place, checked against `model`."""
        try:
            with self.blamed():
                return model.model_validate(table)
        except ValidationError as error:
            found = error.errors(include_input=False, include_url=False)
        # A misspelt key is also a missing one, and its own line has the fix.
        found = [detail for detail in found if detail["type"] == "extra_forbidden"] or found
        advice: dict[Place, str] = {}
        for detail in found[:_MOST_REPORTED]:
            keys = (
                detail["loc"] if detail["type"] == "missing" else _as_written(detail["loc"], table)
            )
            advice.setdefault(self.at(*keys), self._advice(model, detail))
        raise ConfigurationError("\n".join(f"{place}: {fix}" for place, fix in advice.items()))

    def _advice(self, model: type[BaseModel], detail: ErrorDetails) -> str:
        kind, keys = detail["type"], detail["loc"]
        if kind == "extra_forbidden":
            return _unknown_key(str(keys[-1]), _keys_beside(model, keys))
        if kind == "missing":
            return "This key is missing. Add it."
        if kind == "list_type" and (*self.keys, *keys) in (("responders",), ("budgets",)):
            return f"Start each {str(keys[0])[:-1]} with [[{keys[0]}]], in double brackets."
        return _WANTED.get(kind, detail["msg"].removeprefix("Value error, ").rstrip(".")) + "."


def did_you_mean(word: object, choices: Collection[str]) -> str:
    by_lower_case = {choice.lower(): choice for choice in choices}
    close = get_close_matches(str(word).lower(), by_lower_case, n=1)
    return f"Did you mean `{by_lower_case[close[0]]}`?" if close else ""


def _unknown_key(key: str, known: Collection[str]) -> str:
    if key in ChatOptions.model_fields and "options" in known:
        return f"This is an option. Write options.{key} = ..."
    if key in ("pool", "strategy", "weights") and "model" in known:
        return 'This is for a pool. Give the route members = ["a", "b"] in place of its model.'
    if key in TopTable.model_fields:
        return "This key belongs at the top of the file. Move it above the first [table]."
    if _OTHER_NAMES.get(key) in known:
        return f"There is no such key. Did you mean `{_OTHER_NAMES[key]}`?"
    if key in RemoteRoute.model_fields and "routes" in known:
        return "This key belongs to a route. Move it under a [routes.NAME] heading."
    listed = f"The keys here are: {', '.join(known)}."
    if key in RemoteRoute.model_fields:
        return f"This key does not apply here. {listed}"
    return f"There is no such key. {did_you_mean(key, known) or listed}"


def _as_written(keys: tuple[str | int, ...], value: Any) -> Iterator[str | int]:
    """The keys that are in the file. Pydantic adds the name of each type that a value could be."""
    for key in keys:
        try:
            value = value[key]
        except (LookupError, TypeError):
            continue
        yield key


def _keys_beside(model: type[BaseModel], keys: tuple[str | int, ...]) -> list[str]:
    for key in keys[:-1]:
        if field := model.model_fields.get(str(key)):
            model = next(_models_in(field.annotation), model)
    return [field.alias or name for name, field in model.model_fields.items()]


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)


def _written(key: str | int) -> str:
    if isinstance(key, int):
        return f"[{key + 1}]"
    return "." + (key if re.fullmatch(r"[\w-]+", key) else json.dumps(key, ensure_ascii=False))
