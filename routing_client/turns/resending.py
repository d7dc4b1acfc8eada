"""Finding the stored turn that a request repeats, or whose unanswered question it takes up."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from routing_client.core.response import ChatUpdate
from routing_client.core.streaming import updates_of
from routing_client.turns.request import TurnRequest
from routing_history.errors import InvalidInputError
from routing_history.messages import Message
from routing_history.provider import Store
from routing_history.record import SessionRecord
from routing_history.sessions import Snapshot
from routing_history.turns import Replay, TurnRecord


@dataclass(frozen=True, slots=True)
class EarlierTurn:
    record: TurnRecord
    replay: Replay
    messages: Sequence[Message] = ()
    """What it has added to the log."""
    session: SessionRecord | None = None

    @classmethod
    def of(cls, session: SessionRecord, turn_id: str) -> Self | None:
        """None if the session has no such turn, or if that was a `dispatch`."""
        record = next((turn for turn in session.turns_with_input() if turn.id == turn_id), None)
        if not (record and record.replay):
            return None
        return cls(record, record.replay, session.messages_by_turn().get(turn_id, ()), session)

    def answers(self, request: TurnRequest) -> bool:
        """Whether the request gets the stored reply. A copy that waited does not undo a stop."""
        record = self.record
        was_stopped = record.status == "stopped" and record.feed and record.id == request.turn_id
        is_copy = record.ended_at is not None and request.sent_at < record.ended_at
        return record.finish_reason is not None or bool(was_stopped and is_copy)

    @property
    def updates(self) -> Iterator[ChatUpdate]:
        """All that it has shown, as far as that is stored."""
        yield from updates_of(self.output if self.replay.input_span else self.messages)
        if self.record.partial_text:
            yield ChatUpdate(text=self.record.partial_text, route=self.record.route)

    @property
    def output(self) -> Sequence[Message]:
        """What it has added after its input."""
        return self.messages[self.replay.input_span[1] :] if self.replay.input_span else ()


async def find_earlier_turn(
    store: Store, request: TurnRequest, session: Snapshot
) -> EarlierTurn | None:
    """The caller holds the session, so a record that is still "running" has nobody behind it."""
    if session.head is None:
        return None
    session_id = session.head.id
    if request.turn_id and await store.find_turn(session_id, request.turn_id):
        stored = await store.read_record(session_id)
        return _same_turn(stored, request, session.messages) if stored else None
    if request.input or request.approvals or request.replace_from is not None:
        return None
    latest = await store.find_turn(session_id)
    if latest and latest.replay is None and (stored := await store.read_record(session_id)):
        latest = latest_own(stored)
    if latest and _lost_its_question(latest) and request.regenerate:
        raise InvalidInputError(
            f"The last question of session {session_id!r} was not stored, because its turn ended "
            "before the hooks had passed it. Send it again. To answer an earlier one again, use "
            "`replace_from`."
        )
    is_unanswered = latest and latest.input and latest.finish_reason is None
    if latest and latest.replay and is_unanswered and _is_last(latest.replay, session.messages):
        return EarlierTurn(latest, latest.replay)
    return None


def _same_turn(
    session: SessionRecord, request: TurnRequest, messages: Sequence[Message]
) -> EarlierTurn | None:
    earlier = EarlierTurn.of(session, request.turn_id or "")
    if earlier and _lost_its_question(earlier.record) and request.input:
        return None
    if not (earlier and _asks_the_same(request, earlier.record, earlier.replay)):
        raise InvalidInputError(
            f"Turn {request.turn_id!r} of session {session.id!r} was sent with another input. Give "
            "each new request a `turn_id` of its own."
        )
    record, replay = earlier.record, earlier.replay
    latest = latest_own(session)
    is_latest = latest is not None and latest.id == record.id
    if not (earlier.answers(request) or (is_latest and _is_last(replay, messages, record.input))):
        raise InvalidInputError(
            f"Turn {record.id!r} did not finish, and session {session.id!r} has gone on since. "
            "Send its input again under a new `turn_id`."
        )
    return earlier


def _lost_its_question(record: TurnRecord) -> bool:
    return record.replay is not None and record.replay.position is None and not record.input


def _asks_the_same(request: TurnRequest, record: TurnRecord, replay: Replay) -> bool:
    """What the request leaves out is taken from the record."""
    verdicts = {call_id: verdict is True for call_id, verdict in request.approvals.items()}
    return (
        not _lost_its_question(record)
        and (not request.input or request.input == record.input or replay.input_was_changed)
        and (not request.regenerate or replay.regenerate)
        and request.replace_from in (None, replay.replace_from)
        and verdicts in ({}, replay.verdicts)
    )


def latest_own(session: SessionRecord) -> TurnRecord | None:
    """A tool may `dispatch` on its own session, and that does not end the turn."""
    return next((turn for turn in reversed(session.turns) if turn.replay), None)


def _is_last(replay: Replay, messages: Sequence[Message], input: Sequence[Message] = ()) -> bool:
    """Whether nothing has been taken back since the turn began, and no user has added anything."""
    if replay.position is None:
        return True  # It ended in the queue, behind all that the log has.
    if replay.input_span and (replay.regenerate or replay.replace_from is not None):
        return True  # It has replaced what `position` counted.
    since = messages[replay.position :]
    if replay.replace_from is not None and any(
        m.role != "tool" and not m.tool_calls for m in since
    ):
        return False  # The edit would take back what somebody has added since.
    said = [message for message in since if message.role == "user"]
    own = [message for message in input if message.role == "user"] if replay.input_span else []
    return len(messages) >= replay.position and said == own
