"""The start of a turn: its time limit, its place in the session's queue, and the loading."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from routing_client.calls.spec import CallSpec
from routing_client.core import telemetry
from routing_client.core.streaming import UpdateQueue
from routing_client.turns.conversation import DispatchWriter, Writer
from routing_client.turns.hooks import HookError
from routing_client.turns.queue import exclusive
from routing_client.turns.request import DispatchRequest, TurnRequest
from routing_client.turns.resending import find_earlier_turn
from routing_client.turns.running import TimeLimit
from routing_client.turns.turn import Setup, Turn
from routing_client.turns.writer import TurnWriter
from routing_history.errors import InvalidInputError, SessionConflictError
from routing_history.messages import Message
from routing_history.provider import Store
from routing_history.sessions import Commit, SessionHead, Snapshot


@asynccontextmanager
async def open_turn(
    setup: Setup, request: TurnRequest, updates: UpdateQueue | None
) -> AsyncIterator[Turn]:
    store, session_id = setup.store, request.session_id
    async with TimeLimit(request.timeout, setup.running) as limit, AsyncExitStack() as stack:
        earlier = None
        if isinstance(request, DispatchRequest) or session_id is None:
            writer = await _writer_for_dispatch(setup, request, updates)
        else:
            holder, session = await _queue_and_load(stack, store, session_id)
            _check_owner(request, session.head)
            earlier = await find_earlier_turn(store, request, session)
            writer = TurnWriter(store, request, session, setup.budgets, updates, holder)
        stack.enter_context(telemetry.turn_span(session_id))
        yield Turn(setup, request, writer, earlier=earlier, updates=updates, time_limit=limit)


async def _queue_and_load(
    stack: AsyncExitStack, store: Store, session_id: str
) -> tuple[str, Snapshot]:
    """A turn must not bring back a session that was erased while it waited."""
    seen: set[str] = set()

    async def note_incarnation() -> None:
        if head := await store.load_head(session_id):
            seen.add(head.version.incarnation)

    holder = await stack.enter_async_context(exclusive(store, session_id, note_incarnation))
    session = await store.load(session_id)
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
    if not (messages and setup.hooks.keys() & {"on_input", "on_tool_result"}):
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
