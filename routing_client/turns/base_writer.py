"""A turn's conversation while it runs, and the writers that store none of its messages."""

import hashlib
import secrets
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from pydantic import JsonValue

from routing_client.calls.scope import CallLog, ConversationView
from routing_client.core.budget import Budget
from routing_client.core.inputs import unanswered_input
from routing_client.core.streaming import UpdateQueue
from routing_client.turns import approvals
from routing_client.turns.request import TurnRequest
from routing_client.turns.resending import EarlierTurn
from routing_client.turns.rewinding import Rewind
from routing_history.errors import SessionConflictError
from routing_history.messages import Message, Passage, ToolCallPart
from routing_history.provider import Store
from routing_history.sessions import Commit, RouteChange, Snapshot
from routing_history.turns import AttemptRecord, Decision, Replay, TurnRecord
from routing_history.usage import NOBODY, Usage, UsageRecord

Outcome = Mapping[str, Any]
"""The fields of a record that say how its turn ended."""

_MESSAGE_FIELDS = ("left_calls", "citations")


@dataclass(frozen=True, slots=True)
class Question:
    """What a turn is to answer."""

    input: list[Message]
    verdicts: approvals.Verdicts
    replay: Replay
    answer: Message | None = None
    """A hook's, in which case no model is asked."""
    goes_on_from: EarlierTurn | None = None
    """The unfinished turn of the same id."""

    @property
    def to_add(self) -> list[Message]:
        """The input, unless an earlier try has put it in the log."""
        return [] if self.replay.input_span else self.input


class Writer:
    """Holds a turn's conversation. By itself it stores only usage, as a side call needs."""

    turn_id: str | None = None

    def __init__(
        self,
        store: Store,
        request: TurnRequest,
        session: Snapshot,
        budgets: Sequence[Budget],
        updates: UpdateQueue | None = None,
    ) -> None:
        self.session_id = request.session_id
        self.head = session.head
        """The session as the turn found it."""
        self.latest_head = session.head
        """The session as the turn's last commit found it."""
        self.messages = list(session.messages)
        self.notes: dict[str, Any] = dict(session.head.notes) if session.head else {}
        self.input: Sequence[Message] = ()
        self.decision: Decision | None = None
        self.route_change: RouteChange | None = None
        self.call_log = CallLog()
        self._store, self._request, self._budgets, self._updates = store, request, budgets, updates
        self._input_from = self._output_from = len(self.messages)
        self._unsaved_notes: dict[str, JsonValue] = {}
        self._saved_usage = 0
        self._attempts: list[AttemptRecord] = []
        self._started_at, self._started = datetime.now(UTC), time.monotonic()

    @property
    def metadata(self) -> Mapping[str, str]:
        """The session's metadata, with the call's on top."""
        return {**(self.latest_head.metadata if self.latest_head else {}), **self._request.metadata}

    @property
    def new_input(self) -> list[Message]:
        """The user's messages, until something has answered them."""
        has_own = self._output_from > self._input_from
        return unanswered_input(self.messages[self._input_from :] if has_own else self.messages)

    @property
    def output(self) -> list[Message]:
        """What the turn has added after its input."""
        return self.messages[self._output_from :]

    @property
    def usage(self) -> Usage:
        return self.call_log.total_usage()

    @property
    def unsaved_usage(self) -> list[UsageRecord]:
        return self.call_log.usage[self._saved_usage :]

    @property
    def pending_calls(self) -> list[ToolCallPart]:
        return []

    @property
    def may_save_fragment(self) -> bool:
        """A part of an answer must not take the place of whole messages."""
        return True

    def view(self, passages: Sequence[Passage] = ()) -> ConversationView:
        return ConversationView(
            messages=self.messages.copy(),
            session_id=self.session_id,
            input_from=self._input_from,
            new_input=self.new_input,
            passages=passages,
            notes=self.notes,
            last_active=self.head.updated_at if self.head else None,
            goes_on=self.turn_id is not None,
        )

    def rewind(self, rewind: Rewind) -> None:
        self.messages[rewind.position :] = rewind.kept
        self.notes |= rewind.notes

    def add_input(self, question: Question) -> None:
        self.input, self._input_from = question.input, len(self.messages)
        if question.to_add:
            self.messages += question.to_add
            self._output_from = len(self.messages)

    def add(self, *messages: Message) -> None:
        self.messages += messages

    def set_note(self, key: str, value: JsonValue) -> None:
        """None removes the note."""
        self.notes[key] = self._unsaved_notes[key] = value

    def take_unsaved_answer(self) -> Message | None:
        """Remove the last message and return it, if it is an answer that has not been saved."""
        return None

    async def let_reader_stop(self) -> None:
        """Give a stream's reader its chance to stop the turn before what cannot be undone."""
        if self._updates:
            await self._updates.let_reader_catch_up()

    async def open(self, question: Question) -> None:
        """Store the record, with the question."""

    async def save(self, *, is_exclusive: bool = False) -> None:
        """Commit what has been added, unless the reader stops the turn or another came first."""

    async def save_results(self) -> None:
        """Commit tool results. What a tool did has happened, so they are kept even if late."""

    async def save_action(self, messages: Sequence[Message]) -> None:
        """Add and commit an adapter's private messages."""

    async def give_up_session(self) -> None:
        """Save later results without moving the version, so that they fail no later turn."""

    async def close(self, outcome: Outcome) -> None:
        """Commit all that the turn has added, and close its record."""
        await self.save_usage()

    async def abandon(self, outcome: Outcome) -> None:
        """Close the record and commit the usage. What has not been saved is dropped."""
        await self.save_usage()

    async def save_usage(self) -> None:
        """Save what was billed, without creating or changing the session."""
        metadata = self.metadata
        if (usage := self._usage_to_save()) and (self.session_id or metadata or self._budgets):
            await self._store.add_usage(self.session_id or _id_for_usage(metadata), usage, metadata)
            self._saved_usage += len(usage)

    def _usage_to_save(self) -> list[UsageRecord]:
        spenders = {budget.spender(self.session_id, self.metadata) for budget in self._budgets}
        shared = tuple(each for each in spenders if isinstance(each, tuple) and each[0] == NOBODY)
        whose = {"turn_id": self.turn_id, "shared_spenders": shared}
        return [call.model_copy(update=whose) for call in self.unsaved_usage]

    def _record(
        self, outcome: Outcome | None, earlier: TurnRecord | None = None, **fields: Any
    ) -> TurnRecord:
        """The record as it stands. With no outcome, the turn is still running."""
        self._attempts += [
            AttemptRecord(
                route=attempt.route,
                model=attempt.model,
                duration=round(attempt.duration, 4),
                error=type(attempt.error).__name__ if attempt.error else None,
            )
            for attempt in self.call_log.attempts[len(self._attempts) :]
        ]
        first_said_at = self._updates and self._updates.first_said_at
        before = earlier.escalations if earlier else ()
        # A turn that goes on reads the same failed rounds from its log again.
        new = (e for e in self.call_log.escalations if e.cause != "failed_calls" or e not in before)
        known = {
            "id": self.turn_id,
            "status": "running",
            "decision": self.decision,
            "attempts": [*(earlier.attempts if earlier else ()), *self._attempts],
            "usage": self.usage,
            "escalations": [*before, *new],
            "assignment": self.call_log.assignment,
            "started_at": self._started_at,
            "ended_at": datetime.now(UTC) if outcome else None,
            "first_token_seconds": first_said_at and round(first_said_at - self._started, 4),
        }
        return TurnRecord.model_validate({**known, **fields, **(outcome or {})})


class DispatchWriter(Writer):
    """For a turn whose caller holds the messages. It writes once, at the end."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.turn_id = new_turn_id()

    async def close(self, outcome: Outcome) -> None:
        assert self.session_id is not None
        commit = Commit(
            session_id=self.session_id,
            usage=self._usage_to_save(),
            notes=self._unsaved_notes,
            route=self.route_change,
            turn_id=self.turn_id,
            turn=self._record({k: v for k, v in outcome.items() if k not in _MESSAGE_FIELDS}),
            expected=self.head.version if self.head else None,
            keep_if_late=True,
        )
        try:
            await self._store.commit(commit)
        except SessionConflictError:  # The session was erased meanwhile, and must not come back.
            await self.save_usage()

    async def abandon(self, outcome: Outcome) -> None:
        self._unsaved_notes, self.route_change = {}, None
        await self.close(outcome)


def new_turn_id() -> str:
    return secrets.token_hex(8)


def _id_for_usage(metadata: Mapping[str, str]) -> str:
    """Usage is stored by session, so calls with no session share one id for each owner."""
    return "no-session-" + hashlib.sha256(repr(sorted(metadata.items())).encode()).hexdigest()[:32]
