"""The actions that have run, although an edit or a retraction has taken them out of the log."""

from collections.abc import Mapping
from functools import cached_property
from hashlib import sha256
from typing import Any, Self

from pydantic import ValidationError

from routing_client.colang.runtime.matching import verbatim
from routing_client.colang.runtime.state import Returned, State
from routing_client.colang.runtime.transcript import DialogHistory
from routing_client.colang.syntax.dialog import Dialog
from routing_client.colang.syntax.values import as_text
from routing_history.messages import Message, ToolCallPart, Value


class ActionReport(Value):
    """The state of the private message that the client leaves for such an action."""

    call: ToolCallPart
    kept: Returned | None = None
    """None if the action failed, or its outcome is unknown."""

    @classmethod
    def of(cls, message: Message) -> Self | None:
        try:
            return cls.model_validate(message.state)
        except ValidationError:
            return None


def seen_in_context(variables: Mapping[str, Any], message: str) -> Returned:
    """What `context` shows an action. That counts among its arguments."""
    own, said = as_text(dict(sorted(variables.items()))), verbatim(message)
    return Returned(variables=_digest(own), message=_digest(said))


def _digest(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()[:16]


class TakenBack:
    def __init__(self, dialog: Dialog, conversation: DialogHistory) -> None:
        self._dialog, self._conversation = dialog, conversation

    def claim(self, call: ToolCallPart, seen: Returned) -> ActionReport | None:
        """The report of this very call. Each one stands in for one run."""
        for report in self._open.values():
            is_same = (report.call.name, report.call.arguments) == (call.name, call.arguments)
            if is_same and (report.kept is None or report.kept.variables == seen.variables):
                return self._open.pop(report.call.id)
        return None

    @cached_property
    def _open(self) -> dict[str, ActionReport]:
        """A report holds until its call is back in the log, or a turn leaves no flow to make it."""
        reports: dict[str, ActionReport] = {}
        latest = None
        for message in self._conversation.messages:
            is_own = self._conversation.is_own(message)
            if is_own and message.role == "tool" and (report := ActionReport.of(message)):
                reports[report.call.id] = report
            elif is_own and message.state is not None:
                latest = message
            if not reports or message.role != "assistant":
                continue
            for call in message.tool_calls:
                reports.pop(call.id, None)
            if not message.private:
                state = (latest and State.of(latest)) or State(colang=1)
                # A turn that found no intent has settled nothing.
                if state.intent is not None or not is_own:
                    reports = {id: r for id, r in reports.items() if self._may_make(r.call, state)}
        return reports

    def _may_make(self, call: ToolCallPart, state: State) -> bool:
        flows = self._dialog.flows_by_key
        return any(
            self._dialog.consequences.may_run(call.name, (flows[key], index))
            for run in state.runs
            for key, index in run.frames
            if key in flows
        )
