"""A detached turn outlives its request, and any worker can follow or stop it."""

import asyncio
import signal
import sqlite3
import sys
from contextlib import closing

import pytest

from routing_client import (
    Completion,
    Delta,
    Hooks,
    InvalidInputError,
    Message,
    OverloadedError,
    RoutingClientError,
    Tool,
    TurnFailedError,
)
from tests.bots import Bot, calling, client_for, texts
from tests.client.turns.own_store import PlainStore
from tests.databases import migrated_sqlite
from tests.warm import warm_python


class Puppet:
    """A model that streams what it is handed: text, then None, a last message or an error."""

    def __init__(self, *pieces):
        self.pieces, self.calls = asyncio.Queue(), 0
        self.say(*pieces)

    def say(self, *pieces):
        for piece in pieces:
            self.pieces.put_nowait(piece)

    async def complete(self, request):
        return [event async for event in self.stream(request)][-1]

    async def stream(self, request):
        self.calls, said = self.calls + 1, ""
        while isinstance(piece := await self.pieces.get(), str):
            said += piece
            yield Delta(piece)
        if isinstance(piece, Exception):
            raise piece
        yield Completion(Message.assistant(said, *(piece.parts if piece else ())))


async def read(updates, until=None):
    """The updates up to the end, or up to where their text is `until`."""
    found = []
    while until is None or said(found) != until:
        found.append(await anext(updates))
        if found[-1].response:
            break
    return found


def said(updates):
    return "".join(update.text for update in updates)


def look() -> str:
    """Look."""
    return "seen"


async def test_readers_who_join_at_any_time_get_every_word_once(start):
    model = Puppet("One ")
    writer, reader = start({"a": model}), start({"a": Bot()})
    async with writer.get_streaming_response(
        "Go", session_id="s", detach=True, tools=[look]
    ) as own:
        await anext(own)
    early, slow = reader.follow("s"), reader.follow("s")
    heard, heard_slowly = await read(early, "One "), await read(slow, "One ")
    model.say("two ", calling(("look", {})), "three ")
    heard += await read(early, "two three ")
    model.say("four", calling(("look", {})), "five", None)
    heard += await read(early)
    for updates in (heard, heard_slowly + await read(slow), await read(reader.follow("s"))):
        kinds = [u.text or ("call " if u.tool_call else "result ") for u in updates[:-1]]
        assert "".join(kinds) == "One two call result three fourcall result five"
        assert updates[-1].response.messages == (await reader.get_messages("s"))[1:]


async def test_a_turn_that_nobody_reads_is_saved_by_the_time_the_client_closes(start):
    async with start({"a": Bot()}) as client:
        client.get_streaming_response("Go", session_id="s", detach=True)
    assert texts(await client.get_messages("s")) == ["Go", "ok"]


async def test_following_right_after_sending_gives_the_new_turn(start):
    client = start({"a": Bot("old", "new")})
    await client.get_response("one", session_id="s")
    client.get_streaming_response("two", session_id="s", detach=True)
    assert said(await read(client.follow("s"))) == "new"


async def test_cancelling_a_detached_call_does_not_stop_it(start):
    client = start({"a": (model := Puppet("Half "))})
    call = asyncio.create_task(client.get_response("Go", session_id="s", detach=True))
    await asyncio.sleep(0)
    await read(follower := client.follow("s"), "Half ")
    call.cancel()
    model.say("whole", None)
    assert (await read(follower))[-1].response.text == "Half whole"


async def test_another_worker_stops_it_and_what_was_said_is_kept(start):
    model = Puppet("Once ")
    writer, other = start({"a": model}), start({"a": Bot()})
    turn = {"session_id": "s", "turn_id": "t", "detach": True}
    own, copy = (writer.get_streaming_response("Go", **turn) for _ in range(2))
    await anext(own)
    await read(follower := other.follow("s", "t"), "Once ")
    assert [await other.stop("s"), await other.stop("s"), await other.stop("x")] == [
        True,
        False,
        False,
    ]
    for updates in (own, follower, copy):
        reply = (await read(updates))[-1].response
        assert (reply.text, reply.finish_reason) == ("Once ", "interrupted")
    assert [(m.text, m.interrupted) for m in await other.get_messages("s")] == [
        ("Go", False),
        ("Once ", True),
    ]
    assert (model.calls, (await other.export_session("s"))["notes"]) == (1, {})
    model.say("upon a time", None)
    assert said(await read(writer.get_streaming_response("Go", **turn))) == "Once upon a time"


async def test_a_stopped_regeneration_keeps_the_old_answer_and_records_the_fragment(start):
    client = start({"a": Puppet("Whole", None, "Frag")})
    await client.get_response("Go", session_id="s")
    await anext(client.get_streaming_response(session_id="s", regenerate=True, detach=True))
    assert await client.stop("s")
    assert texts(await client.get_messages("s")) == ["Go", "Whole"]
    assert (
        said(await read(client.follow("s")))
        == (await client.get_turns("s"))[-1].partial_text
        == "Frag"
    )


async def test_a_turn_that_is_not_detached_is_given_at_its_end_and_cannot_be_stopped(start):
    client = start({"a": (model := Puppet("Un"))})
    await anext(own := client.get_streaming_response("Go", session_id="s"))
    followed = asyncio.create_task(read(start({"a": Bot()}).follow("s")))
    assert not await client.stop("s")
    model.say("seen", None)
    await read(own)
    assert [update.text for update in await followed] == ["Unseen", ""]


async def test_a_reader_gets_the_class_of_a_failure_after_the_text(start):
    client = start({"a": Puppet("Half", OverloadedError("The provider's words"))})
    client.get_streaming_response("Go", session_id="s", detach=True)
    await read(follower := client.follow("s"), "Half")
    with pytest.raises(OverloadedError, match="on record"):
        await anext(follower)
    with pytest.raises(InvalidInputError, match="no turn"):
        await anext(client.follow("nobody"))


async def test_a_pause_and_a_denial_are_followed(start):
    client = start({"a": Bot(calling(("look", {})), "Fine.")})
    turn = {"session_id": "s", "detach": True, "tools": [Tool(look, needs_approval=True)]}
    client.get_streaming_response("Go", **turn)
    [call] = (await read(client.follow("s")))[-1].response.tool_calls
    own = client.get_streaming_response(approvals={call.id: False}, **turn)
    for updates in (await read(client.follow("s")), await read(own)):
        assert "denied" in updates[0].tool_result.text and said(updates) == "Fine."


async def test_erasing_the_session_ends_the_turn_and_its_readers(start):
    client = start({"a": Puppet("Once ")})
    own = client.get_streaming_response("Go", session_id="s", detach=True, metadata={"u": "1"})
    await read(follower := client.follow("s"), "Once ")
    await start({"a": Bot()}).delete_sessions(where={"u": "1"})
    for updates in (own, follower):
        with pytest.raises(RoutingClientError):
            await read(updates)
    assert await client.list_sessions() == []


async def test_a_users_own_store_is_followed_live_in_its_process():
    client = client_for({"a": Puppet("Once ")}, history=PlainStore())
    client.get_streaming_response("Go", session_id="s", detach=True)
    await read(follower := client.follow("s"), "Once ")
    assert await client.stop("s")
    assert (await read(follower))[-1].response.text == "Once "


def test_the_blocking_view_detaches_follows_and_stops():
    with client_for({"a": Puppet("Once ")}).sync as client:
        client.get_streaming_response("Go", session_id="s", detach=True)
        follower = client.follow("s")
        assert (next(follower).text, client.stop("s")) == ("Once ", True)
        assert next(follower).response.finish_reason == "interrupted"


def buffered(file):
    with closing(sqlite3.connect(file)) as database:
        return [body for (body,) in database.execute("SELECT body FROM routing_client_updates")]


async def test_a_burst_of_tokens_is_one_write_that_goes_with_the_turn(tmp_path):
    model, file = Puppet(*["word "] * 1000), tmp_path / "chats.db"
    async with client_for({"a": model}, history=f"sqlite:///{file}") as client:
        client.get_streaming_response("Go", session_id="s", detach=True)
        await read(follower := client.follow("s"), "word " * 1000)
        assert len(buffered(file)) == 1
        model.say(None)
        await read(follower)
    assert buffered(file) == []


async def test_a_buffer_holds_only_what_the_hooks_passed(tmp_path):
    class Redact(Hooks):
        def on_answer(self, event):
            return event.message.text.replace("SECRET", "***")

    model, file = Puppet("a SECRET", calling(("look", {})), "another SECRET"), tmp_path / "chats.db"
    async with client_for({"a": model}, history=f"sqlite:///{file}", hooks=[Redact()]) as client:
        client.get_streaming_response("Go", session_id="s", detach=True, tools=[look])
        await read(client.follow("s"), "a ***")
        assert "***" in str(buffered(file)) and "SECRET" not in str(buffered(file))
        await client.stop("s")
        assert "SECRET" not in str(await client.export_session("s"))


WORKER = """
import asyncio, sys
from routing_client import SqlHistoryProvider
from tests.bots import calling, client_for
from tests.client.turns.test_detached import Puppet, look

async def main():
    model = Puppet(*(["Let me look. ", calling(("look", {}))] if sys.argv[2] else []), "Half ")
    client = client_for({"a": model}, history=SqlHistoryProvider(sys.argv[1], lease_seconds=2))
    stream = client.get_streaming_response("Go", session_id="s", detach=True, tools=[look])
    async for update in stream:
        print(flush=True)

asyncio.run(main())
"""


@pytest.fixture
def pooled_url(postgres, postgres_url):
    with postgres.pooled(postgres_url) as url:
        yield url


@pytest.mark.parametrize("after_a_tool", ["", "yes"])
@pytest.mark.parametrize("ending", ["killed", "stopped"])
@pytest.mark.parametrize("database", ["sqlite", "pgbouncer"])
async def test_a_turn_in_another_process(database, ending, after_a_tool, request, tmp_path):
    history = migrated_sqlite(tmp_path / "chats.db")
    history = request.getfixturevalue("pooled_url") if database == "pgbouncer" else history
    program = (*warm_python(), "-c", WORKER, history, after_a_tool)
    worker = await asyncio.create_subprocess_exec(*program, stdout=asyncio.subprocess.PIPE)
    before = ["Let me look. ", "seen"] if after_a_tool else []
    async with client_for({"a": Bot("Again")}, history=history) as client:
        await worker.stdout.readline()
        await read(follower := client.follow("s"), "".join(before[:1]) + "Half ")
        if ending == "stopped":
            assert await client.stop("s")
            assert (await read(follower))[-1].response.text == "Half "
        else:
            worker.kill()
            with pytest.raises(TurnFailedError, match="broke off"):
                await read(follower)
        await worker.communicate()
        assert texts(await client.get_messages("s")) == ["Go", *before, "Half "]
        [turn] = await client.get_turns("s")
        assert (turn.status, texts(turn.input)) == (
            "failed" if ending == "killed" else ending,
            ["Go"],
        )
        await client.get_response(session_id="s", regenerate=True)
        assert texts(await client.get_messages("s")) == ["Go", *before, "Again"]


async def test_a_frozen_process_that_wakes_leaves_its_closed_turn_alone(tmp_path):
    history, pipe = migrated_sqlite(tmp_path / "chats.db"), asyncio.subprocess.PIPE
    program = (sys.executable, "-c", WORKER, history, "")
    worker = await asyncio.create_subprocess_exec(*program, stdout=pipe, stderr=pipe)
    async with client_for({"a": Bot()}, history=history) as client:
        await worker.stdout.readline()
        await read(follower := client.follow("s"), "Half ")
        worker.send_signal(signal.SIGSTOP)
        try:
            with pytest.raises(TurnFailedError):
                await read(follower)
            closed = await client.get_turns("s")
        finally:
            worker.send_signal(signal.SIGCONT)
        assert b"SessionConflictError" in (await worker.communicate())[1]
        assert await client.get_turns("s") == closed
        assert texts(await client.get_messages("s")) == ["Go", "Half "]
