"""Finding what one of our errors is called in a caller's terms."""

from collections.abc import Mapping
from typing import TypeVar

from routing_history.errors import RoutingClientError

T = TypeVar("T")


def nearest(table: Mapping[type[RoutingClientError], T], error: RoutingClientError) -> T:
    """The entry of the error's class, or else of its nearest base."""
    return next(table[base] for base in type(error).__mro__ if base in table)
