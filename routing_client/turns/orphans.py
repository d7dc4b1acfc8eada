"""Closing a detached turn whose process has died, with the text that it had buffered."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from routing_client.turns.approvals import passed_over_by, pending_calls
from routing_client.turns.feeds import Progress, feed_note, noted_feeds, updates_in
from routing_client.turns.resending import EarlierTurn
from routing_history.errors import InvalidInputError, SessionConflictError
from routing_history.messages import Message, Origin
from routing_history.provider import Store
from routing_history.sessions import Commit, Snapshot


async def load_settled(store: Store, session_id: str) -> Snapshot:
    """The session, after any such turn has been closed. Others pay nothing for this."""
    session = await store.load(session_id)
    for key, note in noted_feeds(session.head.notes).items() if session.head else ():
        with suppress(SessionConflictError, InvalidInputError):  # Somebody else has come first.
            record = await store.find_turn(session_id, note["turn"])
            if record and await store.is_held(session_id, record.holder):
                continue
            await _close(store, session_id, key, note["turn"])
        session = await store.load(session_id)
    return session


async def _close(store: Store, session_id: str, note: str, turn_id: str) -> None:
    # All is read again, since the turn may have ended in good order meanwhile.
    (head, messages), stored = await store.load(session_id), await store.read_record(session_id)
    if not (head and stored and note in head.notes):
        return
    commit = Commit(session_id=session_id, notes={note: None}, expected=head.version)
    turn = EarlierTurn.of(stored, turn_id)
    if not (turn and turn.record.feed and feed_note(turn.record).get(note)):
        await store.commit(commit)  # The note has outlived its turn, as in a fork.
        return
    record, replay, progress = turn.record, turn.replay, Progress()
    progress.new_in(turn.updates)
    progress.start_again()
    unsaved = progress.new_in(
        updates_in(await store.read_updates(session_id, record.feed or "", 0))
    )
    said = "".join(update.text for update in unsaved)
    route = unsaved[-1].route if unsaved else None
    added: list[Message] = []
    # A fragment takes the place of no whole message.
    replaces = replay.replace_from is not None or (replay.regenerate and not record.input)
    if said.strip() and (replay.input_span or not replaces):
        if not replay.input_span:
            added = passed_over_by(record.input, pending_calls(head.notes, messages))
            start = len(turn.messages) + len(added)
            replay = replay.model_copy(update={"input_span": (start, start + len(record.input))})
            added += record.input
        cut_off = {"origin": Origin(route=route), "interrupted": True}
        added.append(Message.assistant(said).model_copy(update=cut_off))
    ending = {
        "status": "failed",
        "route": route,
        "ended_at": datetime.now(UTC),
        "partial_text": "" if added else said,
        "replay": replay,
        "holder": "",  # So a process that was only frozen cannot write over this when it wakes.
    }
    closed = record.model_copy(update=ending)
    await store.commit(
        replace(commit, messages=added, turn_id=turn_id, turn=closed, is_exclusive=True)
    )
