"""Which replies let an action go ahead, as the flows show it and whatever their language."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from routing_client.colang.syntax import script as steps
from routing_client.colang.syntax.script import ANY, Flow, FlowStep, Script

_Place = tuple[Flow, int]
_MESSAGE = frozenset({"user_message", "last_user_message"})


@dataclass(frozen=True)
class Consequences:
    """What may follow each `user` step of a script."""

    script: Script

    @cached_property
    def acting_intents(self) -> set[str]:
        """Those after which a flow may run an action before it hears the user again."""
        return {
            intent for place, hear in self._hears if self._acts(place) for intent in hear.intents
        }

    @cached_property
    def deciding_intents(self) -> set[str]:
        """Those on which an action may rest, with no later go-ahead in between."""
        return {
            intent
            for place, hear in self._hears
            if self._leads_to_action(place) or self._steers_other_flow(place)
            for intent in hear.intents
        }

    @cached_property
    def go_aheads(self) -> set[str]:
        """The awaited intents that lead to an action and give it no value, as a yes does."""
        return {
            intent
            for (flow, index), hear in self._hears
            if flow.is_subflow or not any(hear is opening for opening in flow.openings)
            if not self._gives_value((flow, index)) and self._leads_to_action((flow, index))
            for intent in hear.intents
        }

    def may_run(self, action: str, start: _Place) -> bool:
        """Whether a flow that stands here may yet come to this action."""
        pending, seen = [start], {start}
        while pending:
            flow, index = pending.pop()
            step = _step_at((flow, index))
            if step.action == action if isinstance(step, steps.Execute) else _may_be_action(step):
                return True
            onward = (
                [(flow, index + 1)] if isinstance(step, steps.Hear) else self._next(flow, index)
            )
            pending += set(onward) - seen
            seen.update(onward)
        return False

    @cached_property
    def _hears(self) -> list[tuple[_Place, steps.Hear]]:
        return [
            ((flow, index), step)
            for flow in self.script.flows
            for index, step in enumerate(flow.steps)
            if isinstance(step, steps.Hear)
        ]

    def _acts(self, hear: _Place) -> bool:
        return any(_may_be_action(_step_at(place)) for place in self._after(hear))

    def _leads_to_action(self, hear: _Place) -> bool:
        """At once, or after questions that only collect values."""
        pending, seen = [hear], {hear}
        while pending:
            if self._acts(hear := pending.pop()):
                return True
            for place in self._after(hear):
                is_hear = isinstance(_step_at(place), steps.Hear)
                if is_hear and place not in seen and self._gives_value(place):
                    seen.add(place)
                    pending.append(place)
        return False

    def _steers_other_flow(self, hear: _Place) -> bool:
        """As `$agreed = True` does, if a flow with an action reads that."""
        flags = {
            step.variable
            for step in map(_step_at, self._after(hear))
            if isinstance(step, steps.Assign) and not step.value.variables & _MESSAGE
        }
        return any(
            flags & _variables_read(step) and self._leads_to_action((flow, index - 1))
            for flow in self.script.flows
            if flags and flow is not hear[0]
            for index, step in enumerate(flow.steps)
        )

    def _gives_value(self, hear: _Place) -> bool:
        """Whether the flow reads the message, and every action gets something taken from it."""
        from_message, is_read = set(_MESSAGE), False
        for step in map(_step_at, self._after(hear)):
            if isinstance(step, steps.Fill) or from_message & _variables_read(step):
                is_read = True
                if isinstance(step, steps.Assign | steps.Execute | steps.Fill) and step.variable:
                    from_message.add(step.variable)
            elif _may_be_action(step):
                return False
        return is_read

    def _after(self, hear: _Place) -> Iterator[_Place]:
        """The places that can be reached from a `user` step, up to the next ones."""
        pending, seen = [(hear[0], hear[1] + 1)], set()
        while pending:
            if (place := pending.pop()) not in seen:
                seen.add(place)
                yield place
                pending += self._next(*place)

    def _next(self, flow: Flow, index: int) -> Sequence[_Place]:
        """The place that runs first comes last."""
        onward, others = (flow, index + 1), self._continuations
        match _step_at((flow, index)):
            case None:
                return others.get(("do", flow.name), [])
            case steps.Hear() | steps.Stop():
                return []
            case steps.When(branches=branches):
                return [(flow, branch) for branch in branches]
            case steps.Do(flow=str() as name):
                return [(self.script.named_flows[name], 0)]
            case steps.Jump(target=target, unless=unless):
                return [(flow, target), *([onward] if unless else [])]
            case steps.Say(form=form):
                return [onward, *others.get(("bot", form), []), *others.get(("bot", ANY), [])]
            case steps.CreateEvent(name=name):
                return [onward, *others.get(("event", name), [])]
        return [onward]

    @cached_property
    def _continuations(self) -> dict[object, list[_Place]]:
        """Where other flows go on after a subflow's end, a bot's message or an event."""
        places: dict[object, list[_Place]] = {}
        for flow in self.script.flows:
            for index, step in enumerate(flow.steps):
                match step:
                    case steps.Do(flow=str() as name):
                        cause = ("do", name)
                    case steps.Say(form=form) if index == 0 and not flow.is_subflow:
                        cause = ("bot", form)
                    case steps.AwaitEvent(name=name):
                        cause = ("event", name)
                    case _:
                        continue
                places.setdefault(cause, []).append((flow, index + 1))
        return places


def _step_at(place: _Place) -> FlowStep | None:
    flow, index = place
    return flow.steps[index] if index < len(flow.steps) else None


def _may_be_action(step: FlowStep | None) -> bool:
    is_unknown_subflow = isinstance(step, steps.Do) and not isinstance(step.flow, str)
    return is_unknown_subflow or isinstance(step, steps.Execute)


def _variables_read(step: FlowStep | None) -> set[str]:
    match step:
        case steps.Assign(value=value):
            return value.variables
        case steps.Jump(unless=unless) if unless:
            return unless.variables
        case steps.Execute(arguments=arguments):
            return {name for value in arguments.named.values() for name in value.variables}
    return set()
