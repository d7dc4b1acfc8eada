"""A route whose members are other routes."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal, get_args

from routing_adapters.protocol import ChatRequest, Completion
from routing_history.errors import ConfigurationError

Strategy = Literal["balanced", "ordered", "cheapest"]


class Pool:
    """A route that gives each session to one of its members, and keeps it there.

    A session moves only when its member fails or cannot take the request.

    Args:
        members: The names of other routes, none of them a pool.
        strategy: How a member is chosen. "balanced" spreads sessions, "ordered" prefers the
            first, and "cheapest" takes the one on which the request costs least.
        weights: For "balanced", each member's share of the sessions. The default is 1. A member
            with the weight 0 is chosen only when no other can answer.

    Raises:
        ConfigurationError: There is no member, or a setting does not fit the members.
    """

    def __init__(
        self,
        members: Sequence[str],
        strategy: Strategy = "balanced",
        weights: Mapping[str, float] | None = None,
    ) -> None:
        names = list(members) if isinstance(members, list | tuple) else []
        if not names or not all(isinstance(name, str) for name in names):
            raise ConfigurationError(
                "A pool needs a list of one or more routes' names, such as Pool(['east', 'west'])."
            )
        if len(set(names)) < len(names):
            raise ConfigurationError("A pool names a member twice. Use `weights` for its share.")
        if strategy not in get_args(Strategy):
            raise ConfigurationError(
                f"There is no strategy {strategy!r}. Use 'balanced', 'ordered' or 'cheapest'."
            )
        if weights and strategy != "balanced":
            raise ConfigurationError(f"The strategy {strategy!r} has no `weights`. Remove them.")
        for name, weight in (weights or {}).items():
            if name not in names:
                raise ConfigurationError(f"`weights` names {name!r}, which is not among {names}.")
            if not (isinstance(weight, int | float) and 0 <= weight < math.inf):
                raise ConfigurationError(f"The weight of {name!r} must be a number from 0 up.")
        self.members = tuple(names)
        self.strategy = strategy
        self.weights = dict.fromkeys(names, 1.0) | dict(weights or {})

    def __repr__(self) -> str:
        return f"Pool({list(self.members)}, strategy={self.strategy!r})"

    async def complete(self, request: ChatRequest) -> Completion:
        """A pool is listed among the adapters, but the client sends each request to a member."""
        raise ConfigurationError("A pool must be one of the client's routes. Give its name here.")
