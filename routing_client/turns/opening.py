"""The start of a turn: its time limit, its place in the session's queue, and the loading."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import UTC, datetime

from routing_client.calls.spec import CallSpec
from routing_client.core import telemetry
from routing_client.core.streaming import UpdateQueue
from routing_client.turns.base_writer import DispatchWriter, Writer, new_turn_id
from routing_client.turns.hooks import HookError
from routing_client.turns.orphans import load_settled
from routing_client.turns.queue import exclusive
from routing_client.turns.request import DispatchRequest, TurnRequest
from routing_client.turns.resending import find_earlier_turn
from routing_client.turns.time_limits import TimeLimit, uninterrupted
from routing_client.turns.turn import Setup, Turn
from routing_client.turns.writer import TurnWriter
from routing_history.errors import HistoryError, InvalidInputError, SessionConflictError
from routing_history.messages import Message
from routing_history.provider import Store
from routing_history.sessions import Commit, SessionHead, Snapshot
from routing_history.turns import Replay, TurnRecord


@asynccontextmanager
async def open_turn(
    setup: Setup, request: TurnRequest, updates: UpdateQueue | None
) -> AsyncIterator[Turn]:
    store, session_id = setup.store, request.session_id
    async with TimeLimit(request.timeout, setup.running) as limit, AsyncExitStack() as stack:
        if isinstance(request, DispatchRequest) or session_id is None:
            writer = await _writer_for_dispatch(setup, request, updates)
            with telemetry.turn_span(session_id):
                yield Turn(setup, request, writer, updates=updates, time_limit=limit)
            return
        turn = None
        try:
            holder, session = await _queue_and_load(stack, store, session_id)
            _check_owner(request, session.head)
            earlier = await find_earlier_turn(store, request, session)
            writer = TurnWriter(store, request, session, setup.budgets, updates, holder)
            turn = Turn(setup, request, writer, earlier=earlier, updates=updates, time_limit=limit)
            with telemetry.turn_span(session_id):
                yield turn
        except (InvalidInputError, HistoryError, SessionConflictError):
            raise
        except (Exception, asyncio.CancelledError) as error:
            if request.input and not (turn and (turn.writer.turn_id or turn.earlier)):
                cause = limit.cause_of(error)
                await uninterrupted(_record_unopened(setup, request, session_id, cause))
            raise


async def _record_unopened(
    setup: Setup, request: TurnRequest, session_id: str, error: BaseException
) -> None:
    """Record a turn that ended in the queue or in a hook, so that `regenerate` knows of it."""
    is_stopped, now = isinstance(error, asyncio.CancelledError), datetime.now(UTC)
    record = TurnRecord(
        id=request.turn_id or new_turn_id(),
        status="stopped" if is_stopped else "failed",
        input=[] if setup.screens_input else request.input,
        error=None if is_stopped else type(error).__name__,
        started_at=now,
        ended_at=now,
        replay=Replay(replace_from=request.replace_from),
    )
    with suppress(HistoryError, SessionConflictError):  # The caller needs the turn's own error.
        if head := await setup.store.load_head(session_id):
            await setup.store.commit(
                Commit(session_id=session_id, turn=record, expected=head.version, keep_if_late=True)
            )


async def _queue_and_load(
    stack: AsyncExitStack, store: Store, session_id: str
) -> tuple[str, Snapshot]:
    """A turn must not bring back a session that was erased while it waited."""
    seen: set[str] = set()

    async def note_incarnation() -> None:
        if head := await store.load_head(session_id):
            seen.add(head.version.incarnation)

    holder = await stack.enter_async_context(exclusive(store, session_id, note_incarnation))
    session = await load_settled(store, session_id)
    if seen - {session.head and session.head.version.incarnation}:
        raise SessionConflictError(session_id)
    return holder, session


def _check_owner(request: TurnRequest, head: SessionHead | None) -> None:
    for key, value in request.metadata.items():
        if head and head.metadata.get(key, value) != value:
            raise InvalidInputError(
                f"Session {head.id!r} has another {key!r} in its metadata, so this call was not "
                "made. Use another session, or change that with `update_session`."
            )


async def _writer_for_dispatch(
    setup: Setup, request: TurnRequest, updates: UpdateQueue | None
) -> Writer:
    """A dispatch adds no messages, so it does not queue."""
    store, session_id = setup.store, request.session_id
    head = None if session_id is None else await store.load_head(session_id)
    _check_owner(request, head)
    if session_id is None or (isinstance(request, DispatchRequest) and request.side_call):
        return Writer(store, request, Snapshot(head), setup.budgets, updates)
    if not request.metadata.items() <= (head.metadata if head else {}).items():
        # The owner is stored first, so that erasing the owner finds a call that is under way.
        head = await store.commit(Commit(session_id=session_id, metadata=request.metadata))
    return DispatchWriter(store, request, Snapshot(head), setup.budgets, updates)


async def screened(
    setup: Setup, session_id: str, session: Snapshot, messages: list[Message]
) -> list[Message]:
    """Messages that are to be stored outside a turn, as the hooks leave them."""
    if not (messages and setup.screens_input):
        return messages
    request = TurnRequest(spec=CallSpec(), input=messages, session_id=session_id)
    turn = Turn(setup, request, Writer(setup.store, request, session, setup.budgets))
    assert turn.hooks is not None
    try:
        passed, answer = await turn.hooks.on_input(messages, None)
    except HookError as error:
        raise error.error from error.error.__cause__
    finally:
        await turn.writer.save_usage()
    return [*passed, answer] if answer else passed
