"""Routes whose members are other routes."""

import json
import math
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Literal, get_args

from routing_adapters.protocol import ChatRequest, Completion
from routing_client.core.hooks import AnswerEvent
from routing_history.errors import ConfigurationError

Strategy = Literal["balanced", "ordered", "cheapest"]
AnswerCheck = Callable[[AnswerEvent], bool | Awaitable[bool]]


class RouteGroup:
    """It is listed among the adapters, but the client sends each request to a member."""

    members: Sequence[str]

    async def complete(self, request: ChatRequest) -> Completion:
        kind = type(self).__name__.lower()
        raise ConfigurationError(
            f"A {kind} must be one of the client's routes. Give its name here."
        )


class Pool(RouteGroup):
    """A route that gives each session to one of its members, and keeps it there.

    A session moves only when its member fails or cannot take the request.

    Args:
        members: The names of other routes, none of them a pool.
        strategy: How a member is chosen. "balanced" spreads sessions, "ordered" prefers the
            first, and "cheapest" takes the one on which the request costs least.
        weights: For "balanced", each member's share of the sessions. The default is 1. A member
            with the weight 0 gives up its sessions, and answers only when no other can.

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


class Rollout(RouteGroup):
    """A route that gives a share of the sessions to a candidate, and watches how it does.

    If the candidate fails, the control answers. Once the candidate is shown to be worse, it is
    rolled back for good, in every worker.

    Args:
        control: The name of the route or pool that has the traffic today.
        candidate: The name of the one to try.
        share: From 0 to 1. A session's id decides its side, so raising this only adds sessions.
        score: The name of the score by which the two are judged.
        margin: By how much the candidate's mean score may fall short, and still be promoted.

    Raises:
        ConfigurationError: A setting is malformed.
    """

    def __init__(
        self,
        control: str,
        candidate: str,
        *,
        share: float = 0.1,
        score: str = "quality",
        margin: float = 0.05,
    ) -> None:
        if not (isinstance(control, str) and isinstance(candidate, str)) or control == candidate:
            raise ConfigurationError("A rollout needs the names of two different routes.")
        for name, value in (("share", share), ("margin", margin)):
            if isinstance(value, bool) or not (isinstance(value, int | float) and 0 <= value <= 1):
                raise ConfigurationError(
                    f"A rollout's `{name}` must be a number from 0 to 1, not {value!r}."
                )
        if not (isinstance(score, str) and score.strip()):
            raise ConfigurationError("A rollout's `score` must be a name, such as 'quality'.")
        self.members = self.control, self.candidate = control, candidate
        self.share, self.score, self.margin = share, score, margin

    def __repr__(self) -> str:
        return f"Rollout({self.control!r}, {self.candidate!r}, share={self.share})"

    def trial(self, name: str) -> str:
        """The key of the evidence, given the rollout's name. It holds for this pair alone."""
        return json.dumps([name, self.candidate, self.control], ensure_ascii=False)

    def candidacy(self, name: str) -> str:
        """The key of the split and of a roll-back, which outlast a change of the control."""
        return json.dumps([name, self.candidate], ensure_ascii=False)


class Cascade(RouteGroup):
    """A route whose next member takes over, in the same turn, when an answer will not do.

    That is when `check` says no, when the answer is empty, is blocked or does not fit
    `output_type`, or when the model is stuck in a tool loop. The last member's answer stands.

    Args:
        members: The names of routes or pools, in the order in which they are asked.
        check: Blocking or async. It takes the event of `Hooks.on_answer`, also for an answer with
            tool calls, and says whether the answer will do.

    Raises:
        ConfigurationError: There are not two different members, or `check` is no function.
    """

    def __init__(self, members: Sequence[str], *, check: AnswerCheck | None = None) -> None:
        names = list(members) if isinstance(members, list | tuple) else []
        if not all(isinstance(name, str) for name in names) or not 2 <= len(set(names)) == len(
            names
        ):
            raise ConfigurationError(
                "A cascade needs a list of two or more different routes' names, such as "
                "Cascade(['cheap', 'strong'])."
            )
        if not (check is None or callable(check)):
            raise ConfigurationError("A cascade's `check` must be a function of an answer's event.")
        self.members, self.check = tuple(names), check

    def __repr__(self) -> str:
        return f"Cascade({list(self.members)})"
