import asyncio
import inspect
from contextlib import ExitStack

import psycopg
import pytest
from sqlalchemy import make_url

from routing_client import HistoryError, SessionConflictError
from routing_history.sessions import RouteChange, RouteMove, SessionFilter
from tests.history.helpers import application_engine, run_sql, said, say
from tests.history.processes import client_on


def test_psycopg_still_does_its_io_in_the_method_that_we_limit():
    assert list(inspect.signature(psycopg.Connection.wait).parameters)[:2] == ["self", "gen"]
    assert "self._conn.wait(" in inspect.getsource(psycopg.Cursor.execute)


async def test_a_server_that_refuses_writes_gets_at_most_ten_connections(postgres, postgres_url):
    name = make_url(postgres_url).database
    count = f"""SELECT count(*) FROM pg_stat_activity
        WHERE datname = '{name}' AND backend_type = 'client backend'"""
    counts = []
    with psycopg.connect(postgres.url(), autocommit=True) as admin:
        async with client_on(postgres_url) as client:
            await client.get_response("hi", session_id="s")
            await client.aclose()
            admin.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = on")

            async def user(number):
                for _ in range(4):
                    with pytest.raises(HistoryError, match="read-only"):
                        await client.get_response("hi", session_id=str(number))
                    counts.append(admin.execute(count).fetchone()[0])

            await asyncio.gather(*map(user, range(20)))
            admin.execute(f"ALTER DATABASE {name} RESET default_transaction_read_only")
            await asyncio.gather(*(client.get_response("hi", session_id=str(n)) for n in range(20)))
        assert max(counts) <= 10
        async with asyncio.timeout(10):  # The server notices a closed connection a moment later.
            while admin.execute(count).fetchone()[0]:  # noqa: ASYNC110
                await asyncio.sleep(0.01)


@pytest.mark.parametrize("own_engine", [False, True])
async def test_every_call_to_a_frozen_server_ends_and_works_after_the_thaw(
    postgres, postgres_url, open_store, own_engine
):
    frozen = asyncio.Event()

    async def bot(messages):
        if messages[-1].text == "freeze":
            postgres.freeze()
            frozen.set()
        return "answer"

    with ExitStack() as stack:
        stack.callback(postgres.thaw)
        engine = stack.enter_context(application_engine(f"{postgres_url}?connect_timeout=2"))
        client = client_on(open_store(engine if own_engine else postgres_url, timeout=1), bot)
        await asyncio.gather(*(client.get_response("hi", session_id=str(n)) for n in range(10)))
        committing = asyncio.create_task(client.get_response("freeze", session_id="0"))
        await frozen.wait()
        calls = [client.get_messages(str(n)) for n in range(30)]
        calls += [client.get_response("lost", session_id="1"), client.get_usage(), committing]
        async with asyncio.timeout(20):
            outcomes = await asyncio.gather(*calls, return_exceptions=True)
            assert {type(each) for each in outcomes} == {HistoryError}
            assert "no answer within the `timeout`" in str(outcomes[-1])
            assert outcomes[-1].reply.text == "answer"
            await client.aclose()
        postgres.thaw()
        async with asyncio.timeout(15):  # Less than the lease that could not be released.
            for session_id in "01":
                await client.get_response("again", session_id=session_id)
                assert len(await client.get_messages(session_id)) == 4


@pytest.mark.parametrize("own_engine", [False, True])
async def test_only_work_on_all_sessions_may_outlast_the_timeout(
    postgres_url, open_store, own_engine
):
    await say(open_store(postgres_url), "one")
    everyone, move = (
        SessionFilter(),
        RouteMove(routes=[None], change=RouteChange("new", "application")),
    )
    with psycopg.connect(postgres_url, autocommit=True) as admin:
        admin.execute(
            """CREATE FUNCTION slowly() RETURNS trigger LANGUAGE plpgsql
                AS 'BEGIN PERFORM pg_sleep(1.5); RETURN NEW; END';
            CREATE TRIGGER slowly BEFORE UPDATE ON routing_client_sessions
                FOR EACH ROW EXECUTE FUNCTION slowly()"""
        )
        with application_engine(postgres_url) as engine:
            store = open_store(engine if own_engine else postgres_url, timeout=0.5)
            assert await store.move_sessions(everyone, [move]) == 1
            with admin.transaction():
                admin.execute("LOCK routing_client_turns, routing_client_usage")
                sums = asyncio.gather(
                    store.sum_turns(everyone, None, None),
                    store.sum_usage(everyone),
                    store.sum_trial("trial", "quality"),
                    store.sample_turns(everyone, 1, []),
                )
                await asyncio.wait([sums], timeout=1.5)
            assert (await sums)[0].groups == []
            with pytest.raises(HistoryError, match="within the `timeout`"):
                await say(store, "two")


async def test_a_pooler_serves_the_plain_url_and_is_left_as_it_was(postgres, postgres_url):
    changed = "SELECT name, setting FROM pg_settings WHERE source = 'session'"
    with postgres.pooled(postgres_url, connections=1) as url:
        before = run_sql(url, changed)
        async with client_on(url) as client:

            async def user(session_id):
                return [
                    (await client.get_response("hi", session_id=session_id)).text for _ in range(8)
                ]

            answers = await asyncio.gather(*map(user, "abcdef"))
        assert answers == [[f"saw {count}" for count in range(1, 16, 2)]] * 6
        assert run_sql(url, changed) == before
        assert run_sql(url, "SELECT name FROM pg_prepared_statements") == []
        assert run_sql(url, "SELECT objid FROM pg_locks WHERE locktype = 'advisory'") == []


async def test_a_refused_commit_leaves_no_transaction_open(postgres_url, open_store):
    store = open_store(postgres_url)
    stale = await say(store, "one")
    await say(store, "two")
    with pytest.raises(SessionConflictError):
        await say(store, "stale", expected=stale.version)
    await say(open_store(postgres_url, timeout=2), "three")
    assert await said(store) == ["one", "two", "three"]
