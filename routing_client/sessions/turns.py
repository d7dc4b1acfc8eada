"""Turns as a reader sees them. A stored status may have been overtaken since it was written."""

from routing_client.turns.approvals import pending_calls
from routing_client.turns.feeds import noted_feeds
from routing_client.turns.orphans import load_settled
from routing_history.provider import Store
from routing_history.record import SessionRecord
from routing_history.turns import TurnRecord, TurnStatus


async def read_turns(store: Store, session_id: str) -> list[TurnRecord]:
    session = await read_session(store, session_id)
    return session.turns_with_input() if session else []


async def read_session(store: Store, session_id: str) -> SessionRecord | None:
    """All that is stored for a session, with each turn's status as it is now."""
    if (session := await store.read_record(session_id)) and noted_feeds(session.notes):
        await load_settled(store, session_id)
        session = await store.read_record(session_id)
    if session is None:
        return None
    running = [turn for turn in session.turns if turn.status == "running"]
    gone = {turn.holder for turn in running if not await store.is_held(session_id, turn.holder)}
    # A turn may have ended in good order between the reading and the check.
    if gone and (session := await store.read_record(session_id)) is None:
        return None
    waiting = {call.id for call in pending_calls(session.notes, session.messages)}

    def status_of(turn: TurnRecord) -> TurnStatus:
        if turn.status == "running" and turn.holder in gone:
            return "failed"
        if turn.status == "paused" and turn.replay and waiting.isdisjoint(turn.replay.left_calls):
            return "completed"
        return turn.status

    turns = tuple(turn.model_copy(update={"status": status_of(turn)}) for turn in session.turns)
    return session.model_copy(update={"turns": turns})
