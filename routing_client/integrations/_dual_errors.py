"""Errors that are ours and a framework's at once, so that a handler for either catches them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any

from routing_history.errors import RoutingClientError

ErrorKinds = Mapping[type[RoutingClientError], type[Exception]]
"""The framework's class for each of ours. The nearest base that is listed decides."""


@contextmanager
def raised_as(kinds: ErrorKinds) -> Iterator[None]:
    try:
        yield
    except RoutingClientError as error:
        theirs = next(kinds[base] for base in type(error).__mro__ if base in kinds)
        if isinstance(error, theirs):
            raise
        dual = _new(type(error), theirs, *error.args)
        # Their constructor's attributes, since neither class's constructor has run.
        vars(dual).update(vars(theirs(str(error))) | vars(error))
        raise dual from error


def _new(ours: type[Exception], theirs: type[Exception], *args: object) -> Exception:
    dual = _dual_class(ours, theirs)
    return dual.__new__(dual, *args)


@cache
def _dual_class(ours: type[Exception], theirs: type[Exception]) -> type[Exception]:
    def reduce(error: Exception) -> tuple[Any, ...]:  # Pickle cannot find this class by its name.
        return _new, (ours, theirs, *error.args), vars(error)

    return type(ours.__name__, (ours, theirs), {"__module__": __name__, "__reduce__": reduce})
