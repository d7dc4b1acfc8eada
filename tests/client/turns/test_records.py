"""Every turn has a record, no question is lost, and a turn is safe to send again."""

import asyncio
import json
from contextlib import suppress

import pytest
from pydantic import BaseModel

from routing_client import (
    AuthenticationError,
    Budget,
    BudgetExceededError,
    Completion,
    ConfigurationError,
    Delta,
    FunctionAdapter,
    HistoryError,
    Hooks,
    InMemoryHistoryProvider,
    InvalidInputError,
    Message,
    OverloadedError,
    RetryPolicy,
    Tool,
    ToolContext,
    TurnTimeoutError,
    Usage,
)
from routing_client.calls.failover import call_model
from routing_client.calls.scope import CallScope, CallSetup, ConversationView
from routing_client.calls.spec import CallSpec
from routing_client.core.routes import RouteTable
from tests.bots import Bot, answer, calling, client_for, texts
from tests.client.turns.own_store import ExtendedStore, PlainStore
from tests.databases import migrated_sqlite
from tests.routes import route_for
from tests.warm import warm_python

DOWN = AuthenticationError("The provider's own words")


@pytest.fixture(params=["memory", "sqlite", "postgres", "own"])
def any_store(request, tmp_path, migrated):
    """Also a user's own, which keeps the latest turn alone."""
    if request.param == "postgres":
        return request.getfixturevalue("postgres_url")
    stores = {"memory": InMemoryHistoryProvider(), "own": PlainStore()}
    return stores.get(request.param, migrated_sqlite(tmp_path / "chats.db"))


class Till:
    def __init__(self):
        self.paid = 0

    async def pay(self) -> str:
        """Pay."""
        self.paid += 1
        return "paid"


async def hang(messages):
    await asyncio.Event().wait()


async def statuses(client):
    return [turn.status for turn in await client.get_turns("s")]


async def test_a_record_says_where_a_turn_went_and_why(start, referee, stream):
    routes = {"a": Bot(DOWN), "b": route_for(referee, "openai")}
    client = start(routes, fallbacks={"a": ["b"]})
    reply = await answer(client, "Hi", stream=stream)
    [turn] = await start(routes).get_turns("s")
    assert (turn.id, turn.status, turn.route, turn.error) == (reply.turn_id, "completed", "b", None)
    assert (turn.input, turn.decision, turn.usage) == (reply.input, reply.decision, reply.usage)
    assert [(a.route, a.error) for a in turn.attempts] == [
        ("a", "AuthenticationError"),
        ("b", None),
    ]
    assert turn.started_at <= turn.ended_at and (turn.first_token_seconds is not None) == stream
    exported = await client.export_session("s")
    assert [each["turn_id"] for each in exported["log"] + exported["usage"]] == [turn.id] * 3
    assert "own words" not in str(exported) and json.dumps(exported).count('"Hi"') == 1


async def test_turns_are_imported_and_erased_with_their_session_but_not_forked(start):
    client = start({"a": Bot("ok", DOWN)})
    await client.get_response("one", session_id="s")
    with pytest.raises(AuthenticationError):
        await client.get_response("two", session_id="s")
    await client.import_session(json.dumps(await client.export_session("s")), "copy")
    await client.fork_session("s", "fork")
    copied, original = [await client.get_turns(each) for each in ("copy", "s")]
    assert [turn.model_dump() for turn in copied] == [turn.model_dump() for turn in original]
    assert [entry.turn_id for entry in await client.get_log("fork")] == [None, None]
    await client.delete_session("s", keep_usage=True)
    assert await client.get_turns("s") == await client.get_turns("fork") == []


async def test_a_dispatch_has_a_record_without_messages(start):
    client = start({"a": Bot("secret answer", "title", DOWN)})
    reply = await client.dispatch("secret question", session_id="s")
    assert (await client.dispatch("Name it", session_id="s", side_call=True)).turn_id is None
    with pytest.raises(AuthenticationError):
        await client.dispatch("secret question", session_id="s")
    done, failed = await client.get_turns("s")
    assert (done.id, done.route, failed.error) == (reply.turn_id, "a", "AuthenticationError")
    assert "secret" not in str(await client.export_session("s"))


async def test_statuses_follow_what_happens_later(start):
    client, tools = (
        start({"a": Bot(calling(("pay", {})), "ok")}),
        [Tool(Till().pay, needs_approval=True)],
    )
    [call] = (await client.get_response("Pay", session_id="s", tools=tools)).tool_calls
    assert await statuses(client) == ["paused"]
    await client.get_response(session_id="s", tools=tools, approvals={call.id: True})
    await client.get_response(session_id="s", regenerate=True)
    assert await statuses(client) == ["completed", "replaced", "completed"]
    await client.get_response("Hello", session_id="s", replace_from=0)
    assert await statuses(client) == ["replaced"] * 3 + ["completed"]
    assert [texts(turn.input) for turn in await client.get_turns("s")] == [
        ["Pay"],
        [],
        [],
        ["Hello"],
    ]


@pytest.mark.parametrize("retry", [{"regenerate": True}, {}])
@pytest.mark.parametrize("ending", ["failed", "stopped"])
async def test_a_question_outlives_its_turn(any_store, ending, retry):
    entered = asyncio.Event()

    async def trouble(messages):
        entered.set()
        await (hang(messages) if ending == "stopped" else Bot(DOWN)(messages))

    async with client_for({"a": Bot("Paris", "Oslo"), "b": trouble}, history=any_store) as client:
        await client.get_response("France?", session_id="s")
        turn = asyncio.create_task(client.get_response("Norway?", session_id="s", route="b"))
        await entered.wait()
        if ending == "stopped":
            assert (await statuses(client))[-1] == "running"
            turn.cancel()
        await asyncio.gather(turn, return_exceptions=True)
        last = (await client.get_turns("s"))[-1]
        assert (last.status, texts(last.input)) == (ending, ["Norway?"])
        assert texts(await client.get_messages("s")) == ["France?", "Paris"]
        await client.get_response(session_id="s", **retry)
        assert texts(await client.get_messages("s")) == ["France?", "Paris", "Norway?", "Oslo"]


@pytest.mark.parametrize("retry", [{"regenerate": True}, {"turn_id": "edit"}])
async def test_a_failed_edit_is_taken_up_as_an_edit_with_its_calls(any_store, retry):
    till, bot = Till(), Bot("one", calling(("pay", {})), DOWN, DOWN, "done")
    async with client_for({"a": bot}, history=any_store) as client:
        turn = {"session_id": "s", "tools": [till.pay]}
        await client.get_response("first", **turn)
        for arguments in ({"input": "edited", "replace_from": 0, "turn_id": "edit"}, retry):
            with pytest.raises(AuthenticationError):
                await client.get_response(**arguments, **turn)
        reply = await client.get_response(**retry, **turn)
        again = await client.get_response(turn_id=reply.turn_id, **turn)
        assert texts(await client.get_messages("s")) == ["edited", "", "paid", "done"]
    assert (till.paid, again.input, again.messages) == (1, reply.input, reply.messages)


async def test_a_record_holds_the_question_only_as_the_hooks_passed_it(start):
    class Redact(Hooks):
        async def on_input(self, event):
            assert "VISA-4111" not in str(await client.get_turns("s"))
            if "refuse" in event.messages[0].text:
                raise ValueError("refused")
            return "Charge [card]"

    client = start({"a": Bot(DOWN, "ok")}, hooks=[Redact()])
    with pytest.raises(ValueError, match="refused"):
        await client.get_response("refuse VISA-4111", session_id="s")
    assert await client.get_session("s") is None
    with pytest.raises(AuthenticationError) as caught:
        await client.get_response("Charge VISA-4111", session_id="s")
    assert "VISA-4111" not in str(await client.get_turns("s"))
    await client.get_response("Charge VISA-4111", session_id="s", turn_id=caught.value.turn_id)
    assert texts(await client.get_messages("s")) == ["Charge [card]", "ok"]


async def test_an_attempt_that_timed_out_is_recorded_and_shown_to_the_hooks(start):
    seen = []

    class Audit(Hooks):
        def on_attempt(self, event):
            seen.append(type(event.attempt.error))

    client = start({"a": hang}, hooks=[Audit()])
    await client.update_session("s", title="Connected")
    with pytest.raises(TurnTimeoutError):
        await client.get_response("Hi", session_id="s", timeout=0.3)
    [turn] = await client.get_turns("s")
    assert (turn.status, turn.error, seen) == ("failed", "TurnTimeoutError", [TurnTimeoutError])
    assert [(a.route, a.error) for a in turn.attempts] == [("a", "TurnTimeoutError")]


async def test_the_decision_names_a_cool_down():
    routes = {"a": Bot(OverloadedError("down")), "b": Bot()}
    client = client_for(routes, fallbacks={"a": ["b"]}, retry=RetryPolicy(retries=0))
    first, second = [await client.get_response("Hi", session_id="s") for _ in range(2)]
    assert (first.decision.detour, second.decision.detour) == (None, "cooldown")
    assert "'a' is cooling down" in second.explain()


class City(BaseModel):
    name: str


async def test_a_turn_that_is_sent_again_gives_its_stored_reply(any_store, stream):
    till, bot = Till(), Bot(calling(("pay", {})), '{"name": "Oslo"}', "another")
    turn = {"turn_id": "t", "tools": [till.pay], "output_type": City}
    async with client_for({"a": bot}, history=any_store) as client:
        first = await answer(client, "Where?", stream=stream, **turn)
        updates = [u async for u in client.get_streaming_response("Where?", session_id="s", **turn)]
        with pytest.raises(InvalidInputError, match="another input"):
            await client.get_response("When?", session_id="s", **turn)
        assert len(await client.get_messages("s")) == 4
    for name in ("text", "messages", "route", "tool_calls", "value", "usage", "turn_id", "input"):
        assert getattr(updates[-1].response, name) == getattr(first, name)
    assert ("".join(u.text for u in updates), till.paid, len(bot.seen)) == (first.text, 1, 2)


async def test_a_pause_and_its_verdict_are_safe_to_send_again(start):
    till = Till()
    client = start({"a": Bot(calling(("pay", {})), "done")})
    turn = {"session_id": "s", "tools": [Tool(till.pay, needs_approval=True)]}
    asked = [await client.get_response("Pay", turn_id="ask", **turn) for _ in range(2)]
    waits = [await client.get_response(turn_id="wait", **turn) for _ in range(2)]
    assert {tuple(reply.tool_calls) for reply in asked + waits} == {tuple(asked[0].tool_calls)}
    verdict = {"approvals": {asked[0].tool_calls[0].id: True}, "turn_id": "yes"}
    replies = [await client.get_response(**verdict, **turn) for _ in range(2)]
    assert ([texts(reply.messages) for reply in replies], till.paid) == ([["paid", "done"]] * 2, 1)


@pytest.mark.parametrize("guarded", [False, True])
async def test_a_failed_turn_goes_on_and_runs_no_tool_again(any_store, guarded):
    till, bot = Till(), Bot(calling(("pay", {})), DOWN, "done")
    turn = {"session_id": "s", "tools": [Tool(till.pay, needs_approval=guarded)]}
    async with client_for({"a": bot}, history=any_store) as client:
        sent = {"input": "Pay", "turn_id": "t"}
        if guarded:
            [call] = (await client.get_response("Pay", **turn)).tool_calls
            sent = {"approvals": {call.id: True}, "turn_id": "t"}
        with pytest.raises(AuthenticationError):
            await client.get_response(**sent, **turn)
        reply = await client.get_response(**sent, **turn)
        assert texts(await client.get_messages("s")) == ["Pay", "", "paid", "done"]
        assert (await client.get_response(**sent, **turn)).messages == reply.messages
        record = (await client.get_turns("s"))[-1]
    assert (till.paid, texts(reply.messages)[-2:], record.error) == (1, ["paid", "done"], None)
    assert [attempt.error for attempt in record.attempts][-2:] == ["AuthenticationError", None]


async def test_a_stopped_turn_goes_on_from_its_fragment(start):
    class Halting:
        async def complete(self, request):
            return Completion(Message.assistant("upon a time."))

        async def stream(self, request):
            yield Delta("Once ")
            await hang(None)

    client, turn = start({"a": Halting()}), {"session_id": "s", "turn_id": "t"}
    async with client.get_streaming_response("Go", keep_partial=True, **turn) as stream:
        await anext(stream)
    assert await statuses(client) == ["stopped"]
    await client.get_response("Go", **turn)
    assert texts(await client.get_messages("s")) == ["Go", "Once ", "upon a time."]


async def test_a_failed_turn_cannot_go_on_once_the_session_has(start):
    client = start({"a": Bot(DOWN, "ok")})
    with pytest.raises(AuthenticationError):
        await client.get_response("one", session_id="s", turn_id="t")
    await client.get_response("two", session_id="s")
    with pytest.raises(InvalidInputError, match="gone on since"):
        await client.get_response("one", session_id="s", turn_id="t")


@pytest.mark.parametrize("has_landed", [False, True])
async def test_sending_again_settles_a_commit_whose_outcome_is_unknown(has_landed):
    class Unsure(InMemoryHistoryProvider):
        breaks = True

        async def commit(self, commit):
            if not (commit.messages and self.breaks):
                return await super().commit(commit)
            self.breaks = False
            if has_landed:
                await super().commit(commit)
            raise HistoryError("The connection broke.")

    client = client_for({"a": Bot("first", "second")}, history=Unsure())
    with pytest.raises(HistoryError) as caught:
        await client.get_response("Hi", session_id="s")
    assert await statuses(client) == ["completed" if has_landed else "failed"]
    await client.get_response("Hi", session_id="s", turn_id=caught.value.turn_id)
    assert texts(await client.get_messages("s")) == ["Hi", "first" if has_landed else "second"]


WORKER = """
import asyncio, os, sys
from tests.bots import client_for

async def model(messages):
    print("called", flush=True)
    if messages[-1].text == "Die":
        os._exit(9)
    return f"from {os.getpid()}"

async def main(history, text):
    async with client_for({"a": model}, history=history) as client:
        await client.get_session("s")
        print("ready", flush=True)
        sys.stdin.readline()
        copies = [client.get_response(text, session_id="s", turn_id=text) for _ in range(2)]
        for reply in await asyncio.gather(*copies):
            print(reply.text)

asyncio.run(main(*sys.argv[1:]))
"""


async def send_from_workers(history, text, count):
    pipes = {"stdin": asyncio.subprocess.PIPE, "stdout": asyncio.subprocess.PIPE}
    program = (*warm_python(), "-c", WORKER, history, text)
    workers = [await asyncio.create_subprocess_exec(*program, **pipes) for _ in range(count)]
    for worker in workers:
        assert await worker.stdout.readline() == b"ready\n"
    outputs = await asyncio.gather(*(worker.communicate(b"\n") for worker in workers))
    return [line for output, _ in outputs for line in output.decode().splitlines()]


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
async def test_copies_from_four_processes_are_one_turn_and_a_kill_loses_nothing(
    database, request, tmp_path
):
    history = migrated_sqlite(tmp_path / "chats.db")
    history = request.getfixturevalue("postgres_url") if database == "postgres" else history
    lines = await send_from_workers(history, "Hi", 4)
    assert await send_from_workers(history, "Die", 1) == ["called"]
    async with client_for({"a": Bot("Revived")}, history=history) as client:
        _, said = texts(await client.get_messages("s"))
        assert sorted(lines) == ["called", *[said] * 8]
        assert await statuses(client) == ["completed", "failed"]
        await client.get_response(session_id="s", regenerate=True)
        assert texts(await client.get_messages("s")) == ["Hi", said, "Die", "Revived"]


@pytest.mark.parametrize("schema", [None, {"type": "object"}])
async def test_a_tool_is_told_whose_call_it_is(referee, schema):
    def refund(context: "ToolContext", order: int, ledger: ToolContext | None = None) -> list:
        return [context.session_id, context.turn_id, context.call_id, dict(ledger.metadata), order]

    tool = Tool(refund, parameters=schema)
    forged = calling(("refund", {"order": 7}), ("refund", {"order": 7, "context": "mine"}))
    client = client_for({"a": Bot(forged, "done")})
    turn = {"session_id": "s", "turn_id": "t", "metadata": {"user": "ada"}}
    reply = await client.get_response("Go", tools=[tool], **turn)
    results = {r.call_id: r for message in reply.messages for r in message.tool_results}
    assert json.loads(results["call0"].text) == ["s", "t", "call0", {"user": "ada"}, 7]
    assert results["call1"].is_error and "context" not in str(tool.parameters)


async def test_a_sessions_notes_do_not_grow_with_its_age():
    async def model(messages):
        return "ok" if messages[-1].role == "tool" else calling(("pay", {}))

    client, sizes = client_for({"a": model}), []
    turn = {"session_id": "s", "tools": [Tool(Till().pay, needs_approval=True)]}
    for _ in range(30):
        await client.get_response("Pay", **turn)
        [call] = (await client.get_response(regenerate=True, **turn)).tool_calls
        await client.get_response(approvals={call.id: True}, **turn)
        sizes.append(len(str((await client.export_session("s"))["notes"])))
    assert len(set(sizes)) == 1


async def test_a_users_store_names_what_it_lacks():
    client = client_for({"a": Bot()}, history=PlainStore())
    await client.get_response("Hi", session_id="s")
    assert [session.id for session in await client.list_sessions()] == ["s"]
    for call in (client.update_session("s", title="T"), client.list_sessions(search="Hi")):
        with pytest.raises(ConfigurationError, match="PlainStore lacks find_heads"):
            await call


async def test_a_users_extended_store_shares_a_budget_too():
    class Counted:
        async def complete(self, request):
            return Completion(Message.assistant("ok"), usage=Usage(input_tokens=60))

    budgets = [Budget(tokens=100, per="user")]
    client = client_for({"a": Counted()}, history=ExtendedStore(), budgets=budgets)
    for session in "abc":
        with suppress(BudgetExceededError):
            await client.get_response("Hi", session_id=session)
    assert [total.calls for total in await client.get_usage()] == [2]


def test_an_unknown_argument_is_refused():
    with pytest.raises(TypeError, match="no argument 'regenerate'"):
        client_for({"a": Bot()}).sync.dispatch("Hi", regenerate=True)


@pytest.mark.parametrize("ending", ["stopped", "failed"])
async def test_a_question_that_ends_in_the_queue_is_not_lost(start, ending):
    entered, leave = asyncio.Event(), asyncio.Event()

    async def slow(messages):
        entered.set()
        await leave.wait()
        return f"On {messages[-1].text}"

    client = start({"a": slow})
    first = asyncio.create_task(client.get_response("one", session_id="s"))
    await entered.wait()
    second = client.get_response("two", session_id="s", timeout=0.05 if ending == "failed" else 9)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(second, 0.05 if ending == "stopped" else 9)
    leave.set()
    await first
    assert await statuses(client) == ["completed", ending]
    await client.get_response(session_id="s", regenerate=True)
    assert texts(await client.get_messages("s")) == ["one", "On one", "two", "On two"]


async def test_regenerate_spares_the_answer_before_a_question_that_no_hook_has_passed(start):
    class Guard(Hooks):
        is_down = False

        def on_input(self, event):
            if self.is_down:
                raise OverloadedError("The guard's model is down.")

    client = start({"a": Bot("first", "second")}, hooks=[guard := Guard()])
    await client.get_response("one", session_id="s")
    guard.is_down = True
    with pytest.raises(OverloadedError):
        await client.get_response("unchecked", session_id="s", turn_id="t")
    guard.is_down = False
    with pytest.raises(InvalidInputError, match="Send it again"):
        await client.get_response(session_id="s", regenerate=True)
    assert "unchecked" not in str(await client.export_session("s"))
    await client.get_response("unchecked", session_id="s", turn_id="t")
    assert await statuses(client) == ["completed"] * 2


async def test_a_turn_that_no_route_answered_can_be_read_and_moved(any_store):
    class Canned(Hooks):
        def on_input(self, event):
            is_new = event.messages[-1].role == "user"
            return [*event.messages, Message.assistant("No.")] if is_new else None

    async with client_for({"a": Bot()}, history=any_store, hooks=[Canned()]) as client:
        for _ in range(2):
            await client.get_response("Hi", session_id="s")
        await client.import_session(await client.export_session("s"), "copy")
        assert (await client.get_turns("copy"))[-1].decision.by == "hook"


async def test_a_dispatch_does_not_push_out_a_failed_question(any_store):
    async with client_for({"a": Bot(DOWN, "ok")}, history=any_store) as client:
        with pytest.raises(AuthenticationError):
            await client.get_response("one", session_id="s")
        await client.dispatch("other", session_id="s")
        await client.get_response(session_id="s", regenerate=True)
        assert texts(await client.get_messages("s")) == ["one", "ok"]


async def test_a_users_store_does_not_answer_an_older_turn_twice():
    client = client_for({"a": Bot()}, history=PlainStore())
    for name in "ab":
        await client.get_response("Hi", session_id="s", turn_id=name)
    with pytest.raises(InvalidInputError, match="sent before"):
        await client.get_response("Hi", session_id="s", turn_id="a")


async def test_a_failed_edit_does_not_take_back_what_was_added_since():
    client = client_for({"a": Bot("one", DOWN, "more")})
    await client.get_response("first", session_id="s")
    with pytest.raises(AuthenticationError):
        await client.get_response("edited", session_id="s", replace_from=0)
    await client.add_messages("s", Message.assistant("A person writes."))
    await client.get_response(session_id="s")
    assert texts(await client.get_messages("s")) == ["first", "one", "A person writes.", "more"]


async def test_a_turn_that_is_sent_again_by_its_id_keeps_its_route():
    client = client_for({"public": Bot(), "private": Bot(DOWN, "ok")})
    with pytest.raises(AuthenticationError):
        await client.get_response("Hi", session_id="s", route="private", turn_id="t")
    assert (await client.get_response(session_id="s", turn_id="t")).route == "private"


async def test_an_import_through_hooks_keeps_each_turns_input():
    class Shout(Hooks):
        def on_input(self, event):
            return [Message.user(m.text.upper()) if m.role == "user" else m for m in event.messages]

    old, new = client_for({"a": Bot()}), client_for({"a": Bot()}, hooks=[Shout()])
    await old.get_response("one", session_id="s")
    await old.get_response(session_id="s", regenerate=True)
    await new.import_session(await old.export_session("s"))
    assert [texts(turn.input) for turn in await new.get_turns("s")] == [["ONE"], []]


def test_a_model_call_needs_no_store():
    setup = CallSetup(routes=RouteTable({"a": FunctionAdapter(Bot())}, None, {}, lambda _: None))
    scope = CallScope(setup=setup, view=lambda: ConversationView(messages=[Message.user("Hi")]))
    result = asyncio.run(call_model(scope, CallSpec(), setup.routes.get("a")))
    assert (result.completion.message.text, len(scope.log.attempts)) == ("ok", 1)
