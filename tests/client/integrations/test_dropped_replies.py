"""However many replies a framework drops, the notes stay small and no refusal is forgotten."""

import asyncio
import hashlib
import time

import pytest
from langchain_core.exceptions import ModelRefusalError

from routing_client import InMemoryHistoryProvider, Message
from routing_client.integrations.langchain import RoutingChatModel
from routing_history import Commit
from tests.bots import client_for
from tests.client.integrations.drivers.routes import OSLO, City, guard
from tests.client.turns.own_store import ExtendedStore, PlainStore
from tests.databases import migrated_sqlite
from tests.history.helpers import run_sql

REFUSED = [f"A weapon, number {number}" for number in range(50)]


@pytest.fixture
def url(tmp_path):
    return migrated_sqlite(tmp_path / "chats.db")


def guarded(history):
    """A client whose model says what it was shown."""
    routes = {"echo": lambda messages: " | ".join(message.text for message in messages)}
    return client_for(routes, responders=[guard()], history=history)


async def refuse(client, *texts):
    with pytest.raises(ModelRefusalError):
        await RoutingChatModel(client, "s").with_structured_output(City).ainvoke(list(texts))


async def refuse_all(client):
    for count in range(len(REFUSED)):
        await refuse(client, *REFUSED[: count + 1])


async def shown_to_model(client, session_id="s"):
    return (await RoutingChatModel(client, session_id).ainvoke([*REFUSED, OSLO.name])).text


@pytest.mark.parametrize("store", [InMemoryHistoryProvider, ExtendedStore, PlainStore])
async def test_no_refused_message_reaches_a_model(store):
    history = store()
    await refuse_all(guarded(history))

    assert await shown_to_model(guarded(history)) == "Oslo"
    if store is not PlainStore:  # It has nowhere else to keep them.
        assert len((await history.load_head("s")).notes) < 10


async def test_refusals_at_once_are_kept_for_years_and_erased_with_the_session(url, monkeypatch):
    async with guarded(url) as one, guarded(url) as other:
        await asyncio.gather(*(refuse((one, other)[n % 2], t) for n, t in enumerate(REFUSED)))
        later = time.time() + 20 * 365 * 86_400
        monkeypatch.setattr(time, "time", lambda: later)

        assert await shown_to_model(one) == "Oslo"
        assert run_sql(url, "SELECT 1 FROM routing_client_values")
        await other.delete_session("s")
        assert run_sql(url, "SELECT 1 FROM routing_client_values") == []


async def test_the_notes_that_a_release_wrote_hold_before_and_after_they_move():
    def released_key(text):
        sealed = Message.user(text).model_dump_json(exclude_none=True)
        return "dropped_reply:" + hashlib.sha256(sealed.encode()).hexdigest()

    history = InMemoryHistoryProvider()
    refusal = Message.assistant("Not that.", refused=True).model_dump_json(exclude_none=True)
    notes = dict.fromkeys(map(released_key, REFUSED), refusal)
    await history.commit(Commit(session_id="s", notes=notes))
    client = guarded(history)

    assert await shown_to_model(client) == "Oslo"
    await refuse(client, "One more weapon")
    assert notes.keys().isdisjoint((await history.load_head("s")).notes)
    assert await shown_to_model(client) == "Oslo"


async def test_a_fork_and_an_export_keep_every_refusal():
    client, elsewhere = guarded(InMemoryHistoryProvider()), guarded(InMemoryHistoryProvider())
    await refuse_all(client)
    await client.fork_session("s", "fork")
    await elsewhere.import_session(await client.export_session("s"))
    await client.delete_session("s")

    assert await shown_to_model(client, "fork") == "Oslo"
    assert await shown_to_model(elsewhere) == "Oslo"
