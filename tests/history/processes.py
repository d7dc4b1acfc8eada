"""What the other process does in the tests of races and crashes."""

import asyncio
import itertools
import multiprocessing
import os
import signal

from sqlalchemy import Engine, Pool, event

from routing_client import FunctionAdapter, RoutePersistingRoutingChatClient, SessionConflictError
from routing_history import holders
from routing_history.sql import SqlHistoryProvider
from tests.routes import route_for

# Forked from one warm process, or each would spend seconds importing the SDKs.
context = multiprocessing.get_context("forkserver")
context.set_forkserver_preload([__name__, "tests.history.warming"])


def start(function, *arguments):
    process = context.Process(target=_run, args=(function, *arguments), daemon=True)
    process.start()
    return process


def elsewhere(function, *arguments):
    """Run a coroutine function to its end in another process."""
    process = start(function, *arguments)
    process.join()
    assert process.exitcode == 0


def _run(function, *arguments):
    asyncio.run(function(*arguments))


def count_messages(messages):
    return f"saw {len(messages)}"


def client_on(url, bot=count_messages):
    routes = {"fast": FunctionAdapter(bot), "deep": FunctionAdapter(bot)}
    return RoutePersistingRoutingChatClient(routes, history=url)


class WithoutLeases(SqlHistoryProvider):
    """It waits for no other process, as if each holder's lease had expired."""

    def hold_session(self, *_):
        return holders.holding()


async def take_turn(url, text):
    async with client_on(WithoutLeases(url)) as client:
        await client.get_response(text, session_id="s")


async def switch(url, route):
    async with client_on(url) as client:
        await client.set_active_route("s", route)


async def recreate(url, text):
    async with client_on(WithoutLeases(url)) as client:
        await client.delete_session("s")
        await client.get_response(text, session_id="s")


async def insist(url, name, turns, barrier):
    """Take turns on one session, repeating each until it wins."""
    async with client_on(WithoutLeases(url)) as client:
        await client.get_session("s")
        barrier.wait()
        turn = 0
        while turn < turns:
            try:
                await client.get_response(f"{name}:{turn}", session_id="s")
            except SessionConflictError:
                continue
            turn += 1


async def converse(url, name, turns, barrier):
    """Take turns on one session, with a model that is slow enough for them to overlap."""

    async def bot(messages):
        await asyncio.sleep(0.02)
        return count_messages(messages)

    async with client_on(url, bot) as client:
        barrier.wait()
        for turn in range(turns):
            await client.get_response(f"{name}:{turn}", session_id="s")


async def hold(url, lease_seconds, pipe):
    """Take a turn whose model blocks the event loop until it is told what to answer."""

    async def bot(messages):
        pipe.send("thinking")
        return pipe.recv()

    async with client_on(SqlHistoryProvider(url, lease_seconds=lease_seconds), bot) as client:
        try:
            await client.get_response("holder", session_id="s")
            pipe.send("saved")
        except SessionConflictError:
            pipe.send("conflict")


class RemoteReferee:
    def __init__(self, url):
        self.url = lambda dialect: url


async def crash_at_step(last_step, url, session_id, dialect, base_url, pipe):
    """Stream a turn with tools, report what has happened, and get SIGKILL at the given step."""
    steps = itertools.repeat(None)

    def step():
        if next(steps) == last_step:
            os.kill(os.getpid(), signal.SIGKILL)

    class Store(SqlHistoryProvider):
        async def commit(self, commit):
            head = await super().commit(commit)
            pipe.send(("committed", None))
            step()  # The rows are committed, and the client has not heard.
            return head

    # The rows are written, and not yet committed.
    if url.startswith("sqlite"):
        event.listen(Pool, "connect", lambda new, _: new.set_trace_callback(step_at_commit))
    else:
        event.listen(Engine, "commit", lambda _: step())

    def step_at_commit(statement):
        if statement == "COMMIT":
            step()

    async def book(what: str) -> str:
        pipe.send(("started", what))
        step()
        return f"booked {what}"

    route = route_for(RemoteReferee(base_url), dialect)
    async with RoutePersistingRoutingChatClient({dialect: route}, history=Store(url)) as client:
        await client.get_response("I'm Ada.", session_id=session_id)
        steps = itertools.count()
        async for update in client.get_streaming_response(
            "Book it all.", session_id=session_id, tools=[book]
        ):
            if update.tool_result:
                pipe.send(("finished", update.tool_result.text))
            if update.tool_result or update.text:
                step()
