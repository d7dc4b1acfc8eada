"""A dialog's files, loaded and checked against each other."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

from routing_client.colang.errors import ColangError, Location, Problem, excerpt
from routing_client.colang.syntax.config import DialogConfig
from routing_client.colang.syntax.consequences import Consequences
from routing_client.colang.syntax.files import YAML, find_files, read_text
from routing_client.colang.syntax.library import BUILT_IN_RAILS, add_built_in
from routing_client.colang.syntax.parser import parse_into
from routing_client.colang.syntax.script import (
    ANY,
    Assign,
    AwaitEvent,
    CreateEvent,
    Do,
    Execute,
    Fill,
    Flow,
    FlowStep,
    Hear,
    Say,
    Script,
    When,
)

_INTERNAL_EVENTS = ("BotIntent", "ContextUpdate", "UserIntent", "UserMessage")


@dataclass
class Dialog:
    script: Script = field(default_factory=Script)
    config: DialogConfig = field(default_factory=DialogConfig)
    warnings: list[Problem] = field(default_factory=list)
    """What the files hold that has no effect."""
    knowledge: Path | None = None
    """The `kb` folder, if there is one."""

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a file or a folder. The `ColangError` lists the first mistake in each file."""
        dialog = cls()
        errors: list[Problem] = []
        for file in find_files(path):
            try:
                if file.suffix.lower() in YAML:
                    dialog.warnings += dialog.config.add_file(read_text(file), str(file))
                else:
                    parse_into(dialog.script, read_text(file), str(file))
            except ColangError as error:
                errors += error.problems
        called = {step.flow for step in dialog.script.steps_of(Do) if isinstance(step.flow, str)}
        add_built_in(dialog.script, {*dialog.config.rails, *called})
        if errors := errors or list(dialog._errors()):
            raise ColangError(*errors)
        if not path.is_dir() and dialog.script == Script():
            raise Location(str(path)).error("This file defines nothing.")
        dialog.warnings += [*dialog._dead_code(), *dialog._misspelt_forms()]
        dialog.knowledge = path / "kb" if (path / "kb").is_dir() else None
        return dialog

    @cached_property
    def flows_by_key(self) -> Mapping[str, Flow]:
        return {flow.key: flow for flow in self.script.flows}

    @cached_property
    def startable_flows(self) -> list[Flow]:
        """The flows that can start by themselves. A rail cannot, however it is defined."""
        rails = self.config.rails
        return [
            flow
            for flow in self.flows_by_key.values()
            if not (flow.is_subflow or flow.name in rails or self._is_shadowed(flow))
        ]

    @cached_property
    def opening_intents(self) -> list[str]:
        openings = (step for flow in self.startable_flows for step in flow.openings)
        intents = (name for step in openings if isinstance(step, Hear) for name in step.intents)
        return [intent for intent in dict.fromkeys(intents) if intent != ANY]

    @cached_property
    def intents(self) -> list[str]:
        """Every user form that is defined or waited for, the wildcard included."""
        awaited = (intent for step in self.script.steps_of(Hear) for intent in step.intents)
        return list(dict.fromkeys([*self.script.user_messages, *awaited]))

    @cached_property
    def bot_forms(self) -> list[str]:
        said = (step.form for step in self.script.steps_of(Say))
        return list(dict.fromkeys([*self.script.bot_messages, *said]))

    @cached_property
    def consequences(self) -> Consequences:
        return Consequences(self.script)

    @cached_property
    def step_that_rewrites_input(self) -> FlowStep | None:
        steps = (
            s for flow in self.script.reachable_from(*self.config.input_rails) for s in flow.steps
        )
        setting = (step for step in steps if isinstance(step, Assign | Execute | Fill))
        return next((step for step in setting if step.variable == "user_message"), None)

    def _is_shadowed(self, flow: Flow) -> bool:
        return flow.name is not None and self.script.named_flows[flow.name].key != flow.key

    def _errors(self) -> Iterator[Problem]:
        rails = self.config.rails
        called = [(step.flow, step.location) for step in self.script.steps_of(Do)]
        for name, location in [*rails.items(), *called]:
            if isinstance(name, str) and name not in self.script.named_flows:
                yield Problem(
                    location,
                    f"There is no flow {excerpt(name)}. Define it in one of the dialog's files. "
                    f"Of NeMo Guardrails' rails, these are built in: {', '.join(BUILT_IN_RAILS)}.",
                )
        for flow in self.script.reachable_from(*rails):
            for step in flow.steps:
                if isinstance(step, Hear | When | AwaitEvent):
                    yield Problem(step.location, "A rail cannot wait. Move this to a flow.")
                    break

    def _misspelt_forms(self) -> Iterator[Problem]:
        """Warn of likely typos: an undefined form is valid, and leaves its step to the model."""
        script = self.script
        heard = [(form, step) for step in script.steps_of(Hear) for form in step.intents]
        said = [(step.form, step) for step in script.steps_of(Say)]
        for used, defined in ((heard, script.user_messages), (said, script.bot_messages)):
            spellings = {_loosely(form): form for form in defined}
            for form, step in used:
                if form not in defined and (meant := spellings.get(_loosely(form))):
                    message = f"{excerpt(form)} is not defined. Did you mean {excerpt(meant)}?"
                    yield Problem(step.location, message)

    def _dead_code(self) -> Iterator[Problem]:
        for flow in filter(self._is_shadowed, self.script.flows):
            first = self.script.named_flows[str(flow.name)].location
            yield Problem(flow.location, f"This flow is ignored: {first} has the same name.")
        called = {step.flow for step in self.script.steps_of(Do) if isinstance(step.flow, str)}
        for flow in self.startable_flows:
            if not flow.openings and flow.name not in called:
                yield Problem(flow.location, "This flow never starts: open it with a `user` step.")
        for event in self.script.steps_of(CreateEvent):
            if event.name in _INTERNAL_EVENTS:
                yield Problem(event.location, f"Creating {event.name} does not steer the dialog.")
        created = {step.name for step in self.script.steps_of(CreateEvent)}
        for step in self.script.steps_of(AwaitEvent):
            if step.name not in created:
                yield Problem(
                    step.location,
                    f"This waits for the event {excerpt(step.name)}, which no flow creates. "
                    "To wait for an intent, put `user` before it.",
                )


def _loosely(form: str) -> str:
    return form.casefold().replace("_", " ")
