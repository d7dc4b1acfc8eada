"""What one turn has done so far."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from routing_adapters.protocol import Change
from routing_client.core.response import Attempt, ModelCall
from routing_client.core.streaming import Outlet
from routing_client.turns.journal import Journal
from routing_client.turns.setup import Setup
from routing_history.messages import Message, Origin, Passage
from routing_history.usage import Usage, UsageRecord

_NO_USAGE = Usage()


@dataclass(slots=True)
class TurnState:
    setup: Setup
    journal: Journal
    outlet: Outlet | None = None
    new_input: Sequence[Message] = ()
    """The user's messages, until a model has answered them."""
    passages: Sequence[Passage] = ()
    dialog_history: str | None = None
    new_messages: list[Message] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)
    changes: dict[Change, None] = field(default_factory=dict)
    model_calls: list[ModelCall] = field(default_factory=list)
    usage: Usage = _NO_USAGE
    effects: int = 0
    """Counts what cannot be taken back: content sent to the caller, and actions recorded."""
    given_up: list[Exception] = field(default_factory=list)
    """Errors that have had their retries, and get no more from an adapter that passes them on."""

    def add(self, message: Message) -> None:
        self.journal.add(message)
        self.new_messages.append(message)

    def count(self, origin: Origin, task: str, usage: Usage) -> None:
        self.usage = usage if self.usage is _NO_USAGE else self.usage + usage
        record = UsageRecord(route=origin.route, model=origin.model, task=task, usage=usage)
        self.journal.add_usage(record)

    async def save(self) -> None:
        if self.outlet:
            await self.outlet.let_reader_catch_up()
        await self.journal.save()
