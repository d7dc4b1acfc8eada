"""A parsed dialog. A flow is a flat list of steps, so that a place in it is one number."""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from typing import TypeVar

from routing_client.colang.errors import Location
from routing_client.colang.syntax.expressions import Arguments, Expression
from routing_client.colang.syntax.utterances import Utterance

ANY = "..."
"""The form that stands for every form, as in `user ...`."""
END = sys.maxsize
"""A place past the last step of any flow."""


@dataclass
class FlowStep:
    location: Location


@dataclass
class Hear(FlowStep):
    """`user intent`: wait for one of these."""

    intents: tuple[str, ...]


@dataclass
class Say(FlowStep):
    """`bot form`. As a flow's first step, under `when` or as `bot ...`, it waits instead."""

    form: str
    instruction: str = ""
    value: Expression | None = None
    """The variable of `bot $variable`."""


@dataclass
class Execute(FlowStep):
    action: str
    arguments: Arguments
    variable: str | None


@dataclass
class Fill(FlowStep):
    """`$variable = ...`: the model gives the value."""

    variable: str | None
    instruction: str | Expression


@dataclass
class CreateEvent(FlowStep):
    name: str
    arguments: Arguments


@dataclass
class AwaitEvent(FlowStep):
    name: str
    arguments: Arguments


@dataclass
class AskModel(FlowStep):
    """Let the model choose what the bot says next. No file holds this step."""


@dataclass
class Stop(FlowStep):
    pass


@dataclass
class Assign(FlowStep):
    variable: str
    value: Expression


@dataclass
class Jump(FlowStep):
    """Go on at `target`, unless the condition holds."""

    target: int = 0
    unless: Expression | None = None


@dataclass
class When(FlowStep):
    """Wait for whichever of the steps at `branches` happens."""

    branches: list[int] = field(default_factory=list)


@dataclass
class Do(FlowStep):
    flow: str | Expression


S = TypeVar("S", bound=FlowStep)


@dataclass(eq=False)
class Flow:
    name: str | None
    location: Location
    is_subflow: bool = False
    is_extension: bool = False
    """An extension flow suspends the flows that it outranks. Any other flow ends them."""
    priority: float = 1.0
    steps: list[FlowStep] = field(default_factory=list)
    source: str = ""
    """Its statements, without comments."""

    @cached_property
    def key(self) -> str:
        """Names the flow in a saved state. An edit changes it, as the saved position is stale."""
        return f"{self.name or ''}@{sha256(self.source.encode()).hexdigest()[:8]}"

    def steps_of(self, kind: type[S]) -> Iterator[S]:
        return (step for step in self.steps if isinstance(step, kind))

    @cached_property
    def openings(self) -> list[FlowStep]:
        """The steps at which the flow can start, whichever way its conditions turn out."""
        found: list[FlowStep] = []
        pending, seen = [0], set()
        while pending:
            index = pending.pop(0)
            if index in seen or index >= len(self.steps):
                continue
            seen.add(index)
            match step := self.steps[index]:
                case Assign():
                    pending.append(index + 1)
                case Jump():
                    pending += [index + 1, step.target] if step.unless else [step.target]
                case When():
                    pending += step.branches
                case Hear() | Say() | Execute() | AwaitEvent():
                    found.append(step)
        return found


@dataclass
class Script:
    user_messages: dict[str, list[str]] = field(default_factory=dict)
    bot_messages: dict[str, list[Utterance]] = field(default_factory=dict)
    flows: list[Flow] = field(default_factory=list)
    quoted: list[str] = field(default_factory=list)
    """The texts of `user "text"` steps. Each is an intent, and that intent's one example."""

    @cached_property
    def named_flows(self) -> Mapping[str, Flow]:
        return {flow.name: flow for flow in reversed(self.flows) if flow.name}

    def steps_of(self, kind: type[S]) -> Iterator[S]:
        return (step for flow in self.flows for step in flow.steps_of(kind))

    def reachable_from(self, *names: str) -> list[Flow]:
        """The named flows, and those that they call by name."""
        found: dict[str, Flow] = {}
        pending = list(names)
        while pending:
            if (name := pending.pop()) in self.named_flows and name not in found:
                found[name] = flow = self.named_flows[name]
                pending += [step.flow for step in flow.steps_of(Do) if isinstance(step.flow, str)]
        return list(found.values())
