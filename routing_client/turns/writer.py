"""A turn's only committer.

| When | What is committed |
|---|---|
| The hooks have passed the input | The record, with the question. This is not synced to the disk. |
| Before tools run | The input and the model's calls, or the verdicts on them |
| As each tool ends | Its result |
| The turn has its answer | The rest of its messages, in place of any that it replaces |
| The turn fails or is stopped | No further message, unless a fragment of the answer is kept |

Each of these also carries the usage so far, and the record. So a turn that fails after a tool
leaves its input, its calls and their results in the log, and one that fails sooner leaves its
question in its record alone.
"""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from routing_client.core.budget import Budget
from routing_client.core.streaming import UpdateQueue
from routing_client.turns import approvals
from routing_client.turns.base_writer import Outcome, Question, Writer, new_turn_id
from routing_client.turns.feeds import feed_note
from routing_client.turns.request import TurnRequest
from routing_client.turns.rewinding import UNREPORTED, Rewind, unreported
from routing_client.turns.time_limits import uninterrupted
from routing_history.errors import HistoryError, SessionConflictError
from routing_history.messages import Message, ToolCallPart
from routing_history.provider import Store
from routing_history.sessions import Commit, Snapshot, Version
from routing_history.usage import Usage

_NEVER_CURRENT = -1


class TurnWriter(Writer):
    """For a turn on the stored log, which holds its session."""

    def __init__(
        self,
        store: Store,
        request: TurnRequest,
        session: Snapshot,
        budgets: Sequence[Budget],
        updates: UpdateQueue | None,
        holder: str,
    ) -> None:
        super().__init__(store, request, session, budgets, updates)
        self._holder, self._loaded = holder, len(session.messages)
        self._version = session.head.version if session.head else Version()
        self._question: Question | None = None
        self._rewind: Rewind | None = None
        """What the turn is to replace. That stays stored until the turn has its answer."""
        self._unsaved: list[Message] = []
        self._saved: list[Message] = []
        self._input_span: tuple[int, int] | None = None
        self._has_added_input = False
        self._saving = asyncio.Lock()

    @property
    def output(self) -> list[Message]:
        earlier = self._question and self._question.goes_on_from
        return [*(earlier.output if earlier else ()), *super().output]

    @property
    def usage(self) -> Usage:
        earlier = self._question and self._question.goes_on_from
        return self.call_log.total_usage(earlier.record.usage if earlier else None)

    @property
    def pending_calls(self) -> list[ToolCallPart]:
        return approvals.pending_calls(self.notes, self.messages)

    @property
    def may_save_fragment(self) -> bool:
        return not (self._rewind and self._rewind.replaces_whole_message)

    def rewind(self, rewind: Rewind) -> None:
        # If a tool runs meanwhile, its call follows the old conversation, and passes these over.
        self._unsaved = approvals.passed_over(self.pending_calls, "Another answer was asked for.")
        super().rewind(rewind)
        self._rewind, self._output_from = rewind, len(self.messages)

    def add_input(self, question: Question) -> None:
        if reports := unreported(self.notes):
            self.add(*reports)
            self.set_note(UNREPORTED, None)
        super().add_input(question)
        self._has_added_input = True
        if self._rewind:
            self.messages += self._rewind.after_input
        else:
            self._unsaved += question.to_add

    def add(self, *messages: Message) -> None:
        super().add(*messages)
        self._unsaved += messages

    def take_unsaved_answer(self) -> Message | None:
        if self._unsaved and super().output and self.messages[-1].role == "assistant":
            self._unsaved.pop()
            return self.messages.pop()
        return None

    async def open(self, question: Question) -> None:
        self.turn_id = self._request.turn_id or new_turn_id()
        self._question, self._input_span = question, question.replay.input_span
        self.input = question.input
        opening = self._with_record(None, is_durable=False)
        self.latest_head = await self._store.commit(opening)
        self._version, self._saved_usage = self.latest_head.version, len(opening.usage)
        if self._updates:
            carried = self._rewind.after_input if self._rewind else ()
            self._updates.mark_opened(self.turn_id, [*self.output, *carried])

    async def save(self, *, is_exclusive: bool = False) -> None:
        await self.let_reader_stop()
        await uninterrupted(self._commit(None, is_exclusive=is_exclusive))

    async def save_results(self) -> None:
        await uninterrupted(self._commit_results())

    async def save_action(self, messages: Sequence[Message]) -> None:
        if self._question:  # Else a hook is still deciding whether anything may be stored.
            self.add(*messages)
            is_result = all(message.role == "tool" for message in messages)
            await (self.save_results() if is_result else self.save())

    async def give_up_session(self) -> None:
        self._version = Version(self._version.incarnation, _NEVER_CURRENT)
        with suppress(HistoryError, SessionConflictError):  # The turn is ending as it is.
            await self.save_results()

    async def close(self, outcome: Outcome) -> None:
        await self._commit(outcome)

    async def abandon(self, outcome: Outcome) -> None:
        async with self._saving:
            if self._question:
                commit = self._with_record(outcome, keep_if_late=True)
                with suppress(SessionConflictError):  # The session was erased meanwhile.
                    await self._store.commit(commit)
                    self._saved_usage += len(commit.usage)
            await self.save_usage()

    async def _commit_results(self) -> None:
        if self._unsaved and self._version.revision != _NEVER_CURRENT:
            with suppress(SessionConflictError):
                await self._commit(None)
                return
        async with self._saving:
            if messages := self._appendable():
                assert self.session_id is not None
                late = Commit(
                    session_id=self.session_id,
                    messages=messages,
                    turn_id=self.turn_id,
                    expected=self._version,
                    keep_if_late=True,
                )
                # The version stays behind, so the turn's next save finds that it has lost.
                await self._store.commit(late)
                self._mark_saved(late)

    async def _commit(self, outcome: Outcome | None, *, is_exclusive: bool = False) -> None:
        async with self._saving:
            if self._rewind and outcome:
                changes, span = await self._replacement(self._rewind)
            elif self._rewind:
                changes, span = {"messages": self._appendable(), "route": None}, None
            else:
                changes = {"messages": self._appendable()}
                span = self._span_if_saved(len(self._unsaved))
            changes = {"notes": dict(self._unsaved_notes), "route": self.route_change} | changes
            commit = self._with_record(outcome, span, is_exclusive=is_exclusive, **changes)
            self.latest_head = head = await self._store.commit(commit)
            if self._version == commit.expected:
                self._version = head.version
            self._input_span = span
            self._mark_saved(commit)

    async def _replacement(self, rewind: Rewind) -> tuple[dict[str, Any], tuple[int, int] | None]:
        """The changes that put the turn in place of what it takes back, and its input's span."""
        assert self.session_id is not None
        stored = (await self._store.load(self.session_id)).messages
        late_results = [message for message in stored[self._loaded :] if message not in self._saved]
        changes = {
            "messages": (*self.messages[rewind.position :], *late_results),
            "retract_from": rewind.position,
            "notes": {key: self.notes[key] for key in (*rewind.notes, *self._unsaved_notes)},
        }
        return changes, self._span_if_saved(len(self.messages) - rewind.position)

    def _appendable(self) -> Sequence[Message]:
        if not self._rewind:
            return tuple(self._unsaved)
        # These follow the old conversation for now, and must not mark its last input.
        return [m.model_copy(update={"refused": False, "passages": ()}) for m in self._unsaved]

    def _span_if_saved(self, count: int) -> tuple[int, int] | None:
        """Where the input is among the turn's log entries, once its last messages are saved."""
        assert self._question is not None
        if self._input_span or (self._question.input and not self._has_added_input):
            return self._input_span
        earlier = self._question.goes_on_from
        entries = len(earlier.messages if earlier else ()) + len(self._saved) + count
        end = entries - len(super().output)
        return end - len(self._question.input), end

    def _with_record(
        self, outcome: Outcome | None, input_span: tuple[int, int] | None = None, **changes: Any
    ) -> Commit:
        """A commit of the record, the usage and these changes."""
        assert self.session_id is not None and self._question is not None
        question, outcome = self._question, dict(outcome or {})
        progress = {"input_span": input_span or self._input_span}
        progress["left_calls"] = outcome.pop("left_calls", ())
        record = self._record(
            outcome,
            input=question.input,
            earlier=question.goes_on_from.record if question.goes_on_from else None,
            replay=question.replay.model_copy(update=progress),
            holder=self._holder,
            feed=self._updates.feed if self._updates else None,
        )
        # A commit in between must leave the note alone, since it may ask for a stop.
        marks = feed_note(record) if outcome or self.latest_head is self.head else {}
        return Commit(
            session_id=self.session_id,
            usage=self._usage_to_save(),
            notes=changes.pop("notes", {}) | marks,
            metadata=self._new_metadata(),
            turn_id=self.turn_id,
            turn=record,
            expected=self._version,
            **changes,
        )

    def _new_metadata(self) -> Mapping[str, str]:
        is_stored = self.latest_head is not self.head or (
            self._request.metadata.items() <= (self.head.metadata if self.head else {}).items()
        )
        return {} if is_stored else self._request.metadata

    def _mark_saved(self, commit: Commit) -> None:
        self._saved += commit.messages
        self._saved_usage += len(commit.usage)
        del self._unsaved[: len(commit.messages)]
        for key in commit.notes:
            self._unsaved_notes.pop(key, None)
        if commit.route:
            self.route_change = None
        if self._updates:
            self._updates.mark_saved()
