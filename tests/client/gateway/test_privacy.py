"""One caller's replies never reach another, and what is erased stays erased."""

import asyncio
import gc
import time
from contextlib import AsyncExitStack
from datetime import UTC, datetime

import httpx2
import pytest

from routing_client import Budget, Completion, Message, ReasoningPart, SqlHistoryProvider, Usage
from routing_client.gateway import create_app
from routing_client.transcripts.cache import CachedTranscript
from tests.bots import client_for
from tests.databases import migrated_sqlite
from tests.history.helpers import run_sql

DAY = 86_400
YES = {"role": "assistant", "content": "Yes."}


class Thinker:
    """A hosted model that always says yes, each time for the next of its reasons."""

    protocol, endpoint, model = "test", "test", "test-1"

    def __init__(self):
        self.thoughts, self.seen, self.meanwhile = [], [], []

    async def complete(self, request):
        self.seen = request.messages
        thought = self.thoughts.pop(0) if self.thoughts else None
        if self.meanwhile:
            await self.meanwhile.pop()()
        parts = [ReasoningPart(text=thought)] if thought else []
        return Completion(Message.assistant(*parts, "Yes."), usage=Usage(input_tokens=100))

    @property
    def recalled(self):
        return [message.reasoning for message in self.seen if message.reasoning]


class Worker:
    def __init__(self, client, http):
        self.client, self.http = client, http

    async def post(self, path, key="team", status=200, **body):
        headers = {"x-api-key": f"{key}-secret"}
        reply = await self.http.post(path, json={"model": "auto", **body}, headers=headers)
        assert reply.status_code == status, reply.text
        return reply.json()


@pytest.fixture
def model():
    return Thinker()


@pytest.fixture
def url(tmp_path):
    return migrated_sqlite(tmp_path / "chats.db")


@pytest.fixture
async def start(model, url):
    async with AsyncExitStack() as stack:

        async def start_worker(keys=("team", "other"), **settings):
            client = client_for({"a": model}, **{"history": url} | settings)
            app = create_app(client, keys={key: f"{key}-secret" for key in keys} or None)
            await stack.enter_async_context(app.router.lifespan_context(app))
            http = httpx2.AsyncClient(
                transport=httpx2.ASGITransport(app), base_url="http://127.0.0.1"
            )
            return Worker(client, await stack.enter_async_context(http))

        yield start_worker


def user(content, **fields):
    return {"role": "user", "content": content, **fields}


def with_file(name):
    file = {"filename": "a.pdf", "file_data": f"data:application/pdf;base64,JVBERi0x{name}"}
    return user([{"type": "text", "text": "Valid?"}, {"type": "file", "file": file}])


def after_call(arguments="{}", result="ok"):
    call = {"id": "call_0", "type": "function", "function": {"name": "f", "arguments": arguments}}
    answer = {"role": "tool", "tool_call_id": "call_0", "content": result}
    return [user("Valid?"), {"role": "assistant", "tool_calls": [call]}, answer]


CHAT, MESSAGES, RESPONSES = "/v1/chat/completions", "/v1/messages", "/v1/responses"
DIFFERENCES = {
    "attachment": lambda who: (CHAT, {"messages": [with_file(who)]}),
    "name": lambda who: (CHAT, {"messages": [user("Valid?", name=who)]}),
    "earlier answer": lambda who: (
        CHAT,
        {"messages": [user("A"), YES | {"content": who}, user("B")]},
    ),
    "arguments": lambda who: (CHAT, {"messages": after_call(arguments=f'{{"who": "{who}"}}')}),
    "result": lambda who: (CHAT, {"messages": after_call(result=who)}),
    "system message": lambda who: (CHAT, {"messages": [user(who, role="system"), user("Valid?")]}),
    "system": lambda who: (MESSAGES, {"system": who}),
    "tools": lambda who: (MESSAGES, {"tools": [{"name": who, "input_schema": {}}]}),
    "user": lambda who: (CHAT, {"user": who}),
    "safety_identifier": lambda who: (CHAT, {"safety_identifier": who}),
    "user_id": lambda who: (MESSAGES, {"metadata": {"user_id": who}}),
    "key": lambda who: (CHAT, {"key": "team" if who == "Anna" else "other"}),
}


@pytest.mark.parametrize("session", ["", "/s/shared"])
@pytest.mark.parametrize("difference", DIFFERENCES)
async def test_callers_whose_text_is_equal_each_get_their_own_reasoning(
    start, model, difference, session
):
    worker, model.thoughts = await start(), ["Anna", "Bert"]
    for more in ([], [YES, user("Why?")]):
        for who in ("Anna", "Bert"):
            path, body = DIFFERENCES[difference](who)
            body["messages"] = [*body.get("messages", [user("Valid?")]), *more]
            await worker.post(session + path, **body)
            assert model.recalled == ([who] if more else [])


@pytest.mark.parametrize("at_once", [False, True])
@pytest.mark.parametrize("thoughts", [["Anna", "Bert"], ["Anna", None], [None, "Bert"]])
async def test_callers_who_cannot_be_told_apart_get_nothing(start, model, thoughts, at_once):
    workers, model.thoughts = [await start(), await start()], list(thoughts)
    calls = [worker.post(CHAT, messages=[user("Valid?")]) for worker in workers]
    for batch in [calls] if at_once else [calls[:1], calls[1:]]:
        await asyncio.gather(*batch)
    for worker in workers:
        await worker.post(CHAT, messages=[user("Valid?"), YES, user("Why?")])
        assert model.recalled == []


async def test_a_workers_cache_does_not_hand_on_the_first_callers_reasoning(start, model):
    first, second, model.thoughts = await start(), await start(), ["Anna", None, None, "Bert"]
    again = [user("Valid?"), YES, user("Why?")]
    for messages in (again[:1], again, again):
        await first.post(CHAT, messages=messages)
    assert model.recalled == ["Anna"]
    await second.post(CHAT, messages=again[:1])
    await first.post(CHAT, messages=again)
    assert model.recalled == []


async def test_a_side_call_does_not_replace_the_conversations_reasoning(start, model):
    worker, model.thoughts = await start(), ["main", "side"]
    await worker.post(f"/s/s{CHAT}", messages=[user("A"), YES, user("Valid?")])
    title = user("You are a title generator.", role="system")
    await worker.post(f"/s/s{CHAT}", messages=[title, user("Valid?")])
    await worker.post(f"/s/s{CHAT}", messages=[user("Valid?"), YES, user("Trimmed?")])
    assert model.recalled == ["main"]


async def test_a_reply_belongs_to_the_stored_response_that_it_followed(start, model):
    worker, model.thoughts = await start(), [None, None, "Anna"]
    anna, bert = [(await worker.post(RESPONSES, input=who))["id"] for who in ("Anna", "Bert")]
    await worker.post(RESPONSES, input="Valid?", previous_response_id=anna)
    await worker.post(RESPONSES, input=[user("Valid?"), YES, user("?")], previous_response_id=bert)
    assert model.recalled == []


@pytest.mark.parametrize("keys", [["team"], []])
@pytest.mark.parametrize("comes_back", [False, True])
async def test_nothing_is_stored_under_a_session_erased_during_the_call(
    start, model, url, keys, comes_back
):
    worker, model.thoughts = await start(keys), ["zebrafever"]
    session_id = ":".join([*keys, "s"])

    async def erase():
        assert await worker.client.delete_session(session_id)
        if comes_back:
            await worker.client.update_session(session_id, title="Another")

    model.meanwhile.append(erase)
    await worker.post(f"/s/s{RESPONSES}", input="zebrafever")
    assert len(await worker.client.list_sessions()) == comes_back
    assert run_sql(url, "SELECT body FROM routing_client_values") == []


@pytest.mark.parametrize("path", [CHAT, MESSAGES, RESPONSES])
@pytest.mark.parametrize("erased", ["team", "everything", "other"])
async def test_a_call_with_no_session_stores_nothing_once_its_key_is_erased(
    start, model, url, path, erased
):
    worker, other, model.thoughts = await start(), await start(), ["zebrafever"]

    async def erase():
        which = (
            {"before": datetime.now(UTC)} if erased == "everything" else {"where": {"key": erased}}
        )
        await other.client.delete_sessions(**which)

    model.meanwhile.append(erase)
    await worker.post(path, **{"input" if path == RESPONSES else "messages": [user("Valid?")]})
    stored = repr(run_sql(url, "SELECT body FROM routing_client_values"))
    assert ("zebrafever" in stored) == (erased == "other")

    later = await worker.post(RESPONSES, input="Hi")
    await other.post(RESPONSES, input="And?", previous_response_id=later["id"])


async def test_text_that_lands_just_after_its_keys_erasure_is_taken_back(start, url, tmp_path):
    class Overtaken(SqlHistoryProvider):
        async def put_values(self, values, **settings):
            if "zebrafever" in repr(values):
                await other.client.delete_sessions(where={"key": "team"})
            await super().put_values(values, **settings)

    worker, other = await start(history=Overtaken(url)), await start()
    response = await worker.post(RESPONSES, input="zebrafever")
    await worker.post(RESPONSES, input="?", previous_response_id=response["id"], status=404)
    assert not any(b"zebrafever" in file.read_bytes() for file in tmp_path.iterdir())


async def test_a_reply_names_its_turn_if_it_has_a_session(start):
    worker = await start()
    replies = [await worker.post(path, messages=[user("Hi")]) for path in (f"/s/s{CHAT}", CHAT)]
    [turn] = await worker.client.get_turns("team:s")
    assert [reply["routing"]["turn_id"] for reply in replies] == [turn.id, None]


async def test_a_call_counts_for_its_key_although_its_session_is_erased(start, model):
    worker = await start(budgets=[Budget(tokens=50, per="key")])
    model.meanwhile.append(lambda: worker.client.delete_sessions(where={"key": "team"}))
    await worker.post(f"/s/one{CHAT}", messages=[user("Hi")])
    await worker.post(f"/s/two{CHAT}", messages=[user("Hi")], status=429)


async def test_every_way_to_make_a_session_gives_it_its_owner(start):
    worker = await start()
    await worker.post(f"/s/a{CHAT}", messages=[user("Hi")])
    await worker.post(f"/s/b{CHAT}", messages=[user("Generate a title for this conversation")])
    await worker.post(RESPONSES, input="Hi", conversation="c")
    headers = {"x-api-key": "team-secret"}
    await worker.http.put("/sessions/d/route", json={"route": "a"}, headers=headers)
    assert [each.metadata for each in await worker.client.list_sessions()] == [{"key": "team"}] * 4


@pytest.mark.parametrize("session", ["", "/s/s"])
async def test_no_worker_recalls_an_erased_reply(start, model, session):
    worker, other, model.thoughts = await start(), await start(), ["zebrafever"]
    again = [user("Valid?"), YES, user("Why?")]
    for messages in (again[:1], again):
        await worker.post(session + CHAT, messages=messages)
    assert model.recalled == ["zebrafever"]
    await other.client.delete_sessions(where={"key": "team"})
    await worker.post(session + CHAT, messages=again)
    assert model.recalled == []


async def test_no_worker_serves_the_erased_start_of_a_conversation(start, url):
    worker, other = await start(), await start()
    first = await worker.post(RESPONSES, input="zebrafever")
    cut_off = datetime.now(UTC)
    second = await worker.post(RESPONSES, input="And?", previous_response_id=first["id"])
    await other.client.delete_sessions(before=cut_off)
    for response in (first, second):
        await worker.post(RESPONSES, input="So?", previous_response_id=response["id"], status=404)
    assert "zebrafever" not in repr(run_sql(url, "SELECT body FROM routing_client_values"))


async def test_a_conversation_erased_during_its_next_call_is_not_stored_again(start, model, url):
    worker = await start()
    first = await worker.post(RESPONSES, input="zebrafever")
    model.meanwhile.append(lambda: worker.client.delete_sessions(where={"key": "team"}))
    await worker.post(RESPONSES, input="And?", previous_response_id=first["id"])
    assert run_sql(url, "SELECT body FROM routing_client_values") == []


async def test_no_text_is_kept_for_over_thirty_days(start, model, url, monkeypatch):
    worker, began = await start(), time.time()

    def go_to(day):
        monkeypatch.setattr(time, "time", lambda: began + day * DAY)

    first = await worker.post(RESPONSES, input="one")
    go_to(20)
    second = await worker.post(RESPONSES, input="two", previous_response_id=first["id"])
    go_to(49)
    await worker.post(RESPONSES, input="?", previous_response_id=first["id"], status=404)
    await worker.post(RESPONSES, input="three", previous_response_id=second["id"], store=False)
    assert [message.text for message in model.seen[::2]] == ["one", "two", "three"]
    go_to(50.01)
    await start()  # A gateway sweeps as it starts, and then each hour.
    async with asyncio.timeout(30):
        while run_sql(url, "SELECT 1 FROM routing_client_values WHERE body != 'null'"):  # noqa: ASYNC110
            await asyncio.sleep(0.01)


async def test_an_erasure_empties_the_cache_of_transcripts(start):
    def cached():
        gc.collect()
        transcripts = [each for each in gc.get_objects() if type(each) is CachedTranscript]
        return any("okapipox" in repr(each.known) for each in transcripts)

    worker = await start()
    await worker.post(f"/s/s{RESPONSES}", input="okapipox")
    assert cached()
    await worker.client.delete_session("team:s")
    assert not cached()
