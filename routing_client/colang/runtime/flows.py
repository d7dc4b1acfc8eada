"""Which flows are running, which of them acts next, and what an event does to each."""

from collections import ChainMap
from collections.abc import Iterable, Mapping, MutableMapping
from dataclasses import dataclass, field
from typing import Any, Literal

from routing_client.colang.errors import Location, excerpt
from routing_client.colang.limits import MAX_NESTING, MAX_STEPS
from routing_client.colang.runtime.state import SavedRun
from routing_client.colang.syntax import script as steps
from routing_client.colang.syntax.dialog import Dialog
from routing_client.colang.syntax.script import ANY, Flow, FlowStep

_BUILT_IN = Location("<built-in>")
_FALLBACK = Flow(
    "ask the model",
    _BUILT_IN,
    priority=0.9,
    steps=[steps.Hear(_BUILT_IN, (ANY,)), steps.AskModel(_BUILT_IN)],
)


@dataclass(frozen=True, slots=True)
class Event:
    kind: Literal["user", "bot", "action", "custom"]
    name: str
    data: Mapping[str, Any] = field(default_factory=dict)


def event_of(step: FlowStep) -> Event | None:
    """What the other flows see when this step is taken; None for a step that only waits."""
    match step:
        case steps.Say(form=form) if form != ANY:
            return Event("bot", form)
        case steps.Stop():
            return Event("bot", "stop")
        case steps.Execute(action=action):
            return Event("action", action)
        case steps.Fill(variable=variable):
            return Event("action", f"${variable} = ...")
        case steps.AskModel():
            return Event("action", ANY)
        case steps.CreateEvent(name=name):
            return Event("custom", name)
    return None


@dataclass(slots=True)
class Frame:
    flow: Flow
    index: int = 0


@dataclass(eq=False)
class Run:
    """A flow in progress, with the subflows that it has called. It is over when it has no frame."""

    flow: Flow
    frames: list[Frame]
    suspended_by: "Run | None" = None

    @property
    def step(self) -> FlowStep:
        frame = self.frames[-1]
        return frame.flow.steps[frame.index]

    @property
    def wants_to_act(self) -> bool:
        return bool(self.frames) and not self.suspended_by and event_of(self.step) is not None


class Flows:
    """The running flows of one session, during one turn."""

    def __init__(
        self, dialog: Dialog, saved: Iterable[SavedRun], variables: MutableMapping[str, Any]
    ) -> None:
        self._dialog = dialog
        self._variables = variables
        self._steps_left = MAX_STEPS
        self._runs = self._restore(list(saved))
        self.actor = self._choose(newest_first=False)
        """The flow whose step comes next. With None, the turn is over."""

    def saved(self, *, only_waiting: bool = False) -> tuple[SavedRun, ...]:
        return tuple(
            SavedRun(
                flow=run.flow.key,
                frames=tuple((frame.flow.key, frame.index) for frame in run.frames),
                suspended_by=run.suspended_by.flow.key if run.suspended_by else None,
            )
            for run in self._runs
            if not (only_waiting and run.wants_to_act)
        )

    @property
    def await_user(self) -> bool:
        return any(map(_awaited_intents, self._runs))

    @property
    def expected_intents(self) -> list[str]:
        active = (run for run in self._runs if not run.suspended_by)
        return [intent for run in active for intent in _awaited_intents(run) if intent != ANY]

    @property
    def await_else(self) -> bool:
        """Whether a `when` has a branch for the intents that it does not name."""
        active = (run for run in self._runs if not run.suspended_by)
        return any(isinstance(r.step, steps.When) and ANY in _awaited_intents(r) for r in active)

    @property
    def questions(self) -> set[str]:
        """The bot's forms in the flows that wait for the user."""
        frames = (frame for run in self._runs if not run.suspended_by for frame in run.frames)
        return {step.form for frame in frames for step in frame.flow.steps_of(steps.Say)}

    def discard(self) -> None:
        self._runs, self.actor = [], None

    def notify(self, event: Event) -> None:
        """Advance the flows that the event fits, start those that it opens, and choose an actor."""
        active = [run for run in self._runs if not run.suspended_by]
        advanced = [run for run in active if self._advance(run, event, self._variables)]
        passed_over = [run for run in active if run not in advanced]
        outranked = [run for run in passed_over if run.wants_to_act]
        self._start_flows(event)
        if event.kind != "user" and self.actor and self.actor.flow.is_extension:
            for run in outranked:
                run.suspended_by = self.actor
        else:
            self._abort(outranked)

        # A flow that a bot message or an event has just started acts before the older flows.
        reacts = event.kind in ("bot", "custom")
        if reacts:
            self._resume()
        if actor := self._choose(newest_first=reacts):
            for run in list(self._runs) if reacts else passed_over:
                if run.frames and not run.suspended_by and not run.wants_to_act:
                    run.suspended_by = actor
        self._resume()
        self.actor = self._choose(newest_first=reacts)

    def run_silent_steps(self, run: Run, variables: MutableMapping[str, Any]) -> None:
        """Run assignments, jumps and subflow calls, up to a step that acts or waits."""
        while run.frames:
            frame = run.frames[-1]
            if frame.index >= len(frame.flow.steps):
                run.frames.pop()
                continue
            match step := run.step:
                case steps.Assign():
                    variables[step.variable] = step.value.evaluate(variables)
                    frame.index += 1
                case steps.Jump():
                    holds = step.unless and step.unless.evaluate(variables)
                    frame.index = frame.index + 1 if holds else step.target
                case steps.Do():
                    frame.index += 1
                    run.frames.append(Frame(self._callee(step, run, variables)))
                case _:
                    return
            self._steps_left -= 1
            if self._steps_left < 0:
                raise step.location.error(
                    f"The turn took over {MAX_STEPS:,} steps. Check that this loop ends."
                )

    def _callee(self, step: steps.Do, run: Run, variables: Mapping[str, Any]) -> Flow:
        name = step.flow if isinstance(step.flow, str) else str(step.flow.evaluate(variables))
        if name not in self._dialog.script.named_flows:
            raise step.location.error(f"There is no flow {excerpt(name)}.")
        # A tail call replaces its caller's frame, so a flow can call itself turn after turn.
        while run.frames and _is_at_end(run.frames[-1]):
            run.frames.pop()
        if len(run.frames) >= MAX_NESTING:
            raise step.location.error(
                f"Subflows are nested over {MAX_NESTING} deep. Repeat with `while` instead."
            )
        return self._dialog.script.named_flows[name]

    def _advance(self, run: Run, event: Event, variables: MutableMapping[str, Any]) -> bool:
        frame = run.frames[-1]
        for index in _awaited(run):
            if _matches(frame.flow.steps[index], event, variables):
                frame.index = index + 1
                self.run_silent_steps(run, variables)
                return True
        return False

    def _start_flows(self, event: Event) -> None:
        running = {run.flow for run in self._runs}
        for flow in (*self._dialog.startable_flows, _FALLBACK):
            if flow in running or not any(_may_match(step, event) for step in flow.openings):
                continue
            # Assignments above the opening step take effect only if the flow does start.
            assigned: dict[str, Any] = {}
            run, trial = Run(flow, [Frame(flow)]), ChainMap(assigned, self._variables)
            self.run_silent_steps(run, trial)
            if run.frames and self._advance(run, event, trial):
                self._variables.update(assigned)
                self._runs.append(run)

    def _abort(self, runs: list[Run]) -> None:
        """End these flows, and those that were waiting for them to finish."""
        while runs:
            self._runs = [run for run in self._runs if run not in runs]
            runs = [run for run in self._runs if run.suspended_by in runs]

    def _resume(self) -> None:
        self._runs = [run for run in self._runs if run.frames]
        for run in self._runs:
            if run.suspended_by and not run.suspended_by.frames:
                run.suspended_by = None

    def _choose(self, *, newest_first: bool) -> Run | None:
        runs = reversed(self._runs) if newest_first else self._runs
        ready = (run for run in runs if run.wants_to_act)
        return max(ready, key=lambda run: run.frames[-1].flow.priority, default=None)

    def _restore(self, saved: list[SavedRun]) -> list[Run]:
        """A flow that was edited or removed since the state was saved is dropped."""
        known = {**self._dialog.flows_by_key, _FALLBACK.key: _FALLBACK}
        runs = {
            entry.flow: Run(known[entry.flow], [Frame(known[key], at) for key, at in entry.frames])
            for entry in saved
            if entry.flow in known and all(key in known for key, _ in entry.frames)
        }
        for entry in saved:
            if entry.flow in runs and entry.suspended_by:
                runs[entry.flow].suspended_by = runs.get(entry.suspended_by)
        return list(runs.values())


def _is_at_end(frame: Frame) -> bool:
    index, flow = frame.index, frame.flow
    while index < len(flow.steps):
        step = flow.steps[index]
        if not isinstance(step, steps.Jump) or step.unless or step.target <= index:
            return False
        index = step.target
    return True


def _awaited(run: Run) -> list[int]:
    step = run.step
    return step.branches if isinstance(step, steps.When) else [run.frames[-1].index]


def _awaited_intents(run: Run) -> list[str]:
    awaited = (run.frames[-1].flow.steps[index] for index in _awaited(run))
    return [name for step in awaited if isinstance(step, steps.Hear) for name in step.intents]


def _may_match(step: FlowStep, event: Event) -> bool:
    match step:
        case steps.Hear(intents=intents):
            return event.kind == "user" and (event.name in intents or ANY in intents)
        case steps.Say(form=form):
            return event.kind == "bot" and form in (event.name, ANY)
        case steps.AwaitEvent(name=name):
            return event.kind == "custom" and event.name == name
    return event_of(step) == Event(event.kind, event.name)


def _matches(step: FlowStep, event: Event, variables: Mapping[str, Any]) -> bool:
    if not _may_match(step, event):
        return False
    wanted = step.arguments.evaluate(variables) if isinstance(step, steps.AwaitEvent) else {}
    return all(value in (ANY, event.data.get(name)) for name, value in wanted.items())
