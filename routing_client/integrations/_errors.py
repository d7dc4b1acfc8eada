"""Errors that are ours and a framework's at once, so that a handler for either catches them."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any

from routing_adapters.errors import ServiceManagedHistoryError
from routing_client.core.errors import UnknownRouteError
from routing_client.transcripts.errors import nearest
from routing_history.errors import ConfigurationError, InvalidInputError, RoutingClientError

Translation = Callable[[RoutingClientError], Exception]
"""Makes the framework's error for one of ours."""

MISTAKES = (ConfigurationError, InvalidInputError, ServiceManagedHistoryError, UnknownRouteError)
"""What the caller has to correct, so that trying again is of no use."""


@contextmanager
def raised_as(translate: Translation) -> Iterator[None]:
    try:
        yield
    except RoutingClientError as error:
        theirs = translate(error)
        if isinstance(error, type(theirs)):
            raise
        dual = _new(type(error), type(theirs), *error.args)
        vars(dual).update(vars(theirs) | vars(error))  # Neither class's constructor has run.
        raise dual from error


def by_class(kinds: Mapping[type[RoutingClientError], type[Exception]]) -> Translation:
    """For a framework whose errors are made from a message alone."""
    return lambda error: nearest(kinds, error)(str(error))


def _new(ours: type, theirs: type, *args: object) -> Exception:
    dual = _dual_class(ours, theirs)
    error = dual.__new__(dual)
    error.args = args  # A `TimeoutError` takes these only in its constructor.
    return error


def _unpickled(ours: type, module: str, name: str, *args: object) -> Exception:
    return _new(ours, getattr(import_module(module), name), *args)


@cache
def _dual_class(ours: type, theirs: type) -> type[Exception]:
    def reduce(error: Exception) -> tuple[Any, ...]:
        # Pickle finds a class by its name, which this one lacks and Pydantic AI's own change.
        module = theirs.__module__
        name = next(name for name, kind in vars(import_module(module)).items() if kind is theirs)
        return _unpickled, (ours, module, name, *error.args), vars(error)

    return type(ours.__name__, (ours, theirs), {"__module__": __name__, "__reduce__": reduce})
