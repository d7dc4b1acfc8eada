"""Reaching a turn from any process: reading its updates, and stopping it."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import suppress

from routing_adapters import errors
from routing_client.calls.spec import CallSpec
from routing_client.core.errors import TurnFailedError
from routing_client.core.response import ChatUpdate
from routing_client.sessions.turns import read_session
from routing_client.turns.feeds import POLL_SECONDS, Progress, feed_note, updates_in
from routing_client.turns.reply import stored_reply
from routing_client.turns.resending import EarlierTurn, latest_own
from routing_client.turns.turn import Setup
from routing_history.errors import (
    InvalidInputError,
    RoutingClientError,
    SessionConflictError,
    SessionNotFoundError,
)
from routing_history.sessions import Commit
from routing_history.turns import TurnRecord

_LONGEST_STOP = 10.0


async def follow(setup: Setup, session_id: str, turn_id: str | None) -> AsyncGenerator[ChatUpdate]:
    store, progress = setup.store, Progress()
    record = await find_turn(setup, session_id, turn_id)
    if record is None or record.replay is None:
        which = "turn" if turn_id is None else f"turn {turn_id!r}"
        raise InvalidInputError(
            f"Session {session_id!r} has no {which} to follow. See `get_turns`."
        )
    while True:
        read = 0
        while record.status == "running" and await store.is_held(session_id, record.holder):
            chunks = await store.read_updates(session_id, record.feed, read) if record.feed else ()
            read += len(chunks)
            for update in progress.new_in(updates_in(chunks)):
                yield update
            await asyncio.sleep(POLL_SECONDS)
        progress.start_again()
        session = await read_session(store, session_id)
        if not (turn := session and EarlierTurn.of(session, record.id)):
            raise SessionNotFoundError(session_id)
        if (record := turn.record).status != "running":  # Else it has been sent again.
            break
    # The buffer has gone with the turn, so its last updates come from the log.
    for update in progress.new_in(turn.updates):
        yield update
    if record.status == "failed":
        raise error_of(record)
    yield ChatUpdate(route=record.route, response=stored_reply(turn, CallSpec()))


async def stop(setup: Setup, session_id: str, turn_id: str | None) -> bool:
    store, record = setup.store, await find_turn(setup, session_id, turn_id)
    head = await store.load_head(session_id)
    if not (head and record and record.feed and await is_running(setup, session_id, record)):
        return False
    notes = feed_note(record, stop=True)
    with suppress(SessionConflictError, TimeoutError):
        await store.commit(
            Commit(session_id=session_id, notes=notes, expected=head.version, keep_if_late=True)
        )
        async with asyncio.timeout(_LONGEST_STOP):
            while await store.is_held(session_id, record.holder):  # noqa: ASYNC110
                await asyncio.sleep(POLL_SECONDS / 2)
    ended = await store.find_turn(session_id, record.id)
    return ended is not None and ended.status == "stopped"


async def find_turn(setup: Setup, session_id: str, turn_id: str | None) -> TurnRecord | None:
    """That turn, or else the one that runs, or else the latest. One that is starting counts."""
    starting = [opened for opened, of in setup.opening.copy().items() if of == session_id]
    while True:
        record = await setup.store.find_turn(session_id, turn_id)
        # A dispatch, or a turn that ended in the queue, may be later than the one that runs.
        is_beside = record and not (
            turn_id or (record.replay and record.replay.position is not None)
        )
        if is_beside and (session := await read_session(setup.store, session_id)):
            running = (turn for turn in session.turns if turn.status == "running")
            record = next(running, None) or latest_own(session)
        if not starting or (record and await is_running(setup, session_id, record)):
            return record
        await asyncio.wrap_future(starting.pop(0))


async def is_running(setup: Setup, session_id: str, record: TurnRecord) -> bool:
    return record.status == "running" and await setup.store.is_held(session_id, record.holder)


def error_of(record: TurnRecord) -> RoutingClientError:
    """An error for a failed turn's record. A provider's has the class that it had."""
    kind = getattr(errors, record.error or "", None)
    if not (isinstance(kind, type) and issubclass(kind, errors.ProviderError)):
        kind = TurnFailedError
    cause = f"failed with {record.error}" if record.error else "broke off before its end"
    error: RoutingClientError = kind(
        f"Turn {record.id!r} {cause}. Its question is on record, so send its `turn_id` again."
    )
    error.turn_id = record.id
    return error
