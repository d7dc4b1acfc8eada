import asyncio
import re
import subprocess
import sys
import threading
import traceback

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import MetaData, create_engine, event, inspect, make_url, text

from routing_history.errors import ConfigurationError, HistoryError
from routing_history.messages import Message, Origin
from routing_history.sessions import Commit
from routing_history.sql import SqlHistoryProvider, migrations, schema
from routing_history.usage import Usage, UsageRecord
from tests.history.helpers import application_engine, run_sql, said, say
from tests.warm import warm_python

PRELUDE = """
import asyncio, os, sys
from routing_history.messages import Message
from routing_history.sessions import Commit
from routing_history.sql import SqlHistoryProvider
def say(store, text):
    asyncio.run(store.commit(Commit(session_id="s", messages=[Message.user(text)])))
"""


def python(script, *arguments, cold=False):
    command = [*([sys.executable] if cold else warm_python()), "-c", PRELUDE + script, *arguments]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


async def test_libraries_load_only_when_they_are_needed(sqlite_url, open_store):
    await say(open_store(sqlite_url), "migrated")
    script = """
print("sqlalchemy" in sys.modules)
say(SqlHistoryProvider(sys.argv[1]), "hi")
print("sqlalchemy" in sys.modules, "alembic" in sys.modules, "psycopg" in sys.modules)
"""
    assert python(script, sqlite_url, cold=True).communicate()[0] == "False\nTrue False False\n"


async def test_many_processes_start_on_an_empty_database_at_once(url, open_store):
    script = """
import alembic.script
store = SqlHistoryProvider(sys.argv[1])
print("ready", flush=True)
say(store, input())
"""
    children = [python(script, url) for _ in range(5)]
    assert [child.stdout.readline() for child in children] == ["ready\n"] * 5
    for number, child in enumerate(children):
        print(number, file=child.stdin, flush=True)
    for child in children:
        child.communicate()
    assert sorted(await said(open_store(url))) == ["0", "1", "2", "3", "4"]


async def test_a_forked_process_can_use_its_parents_provider(url, open_store):
    script = """
store = SqlHistoryProvider(sys.argv[1])
say(store, "before")
if os.fork() == 0:
    say(store, "child")
    os._exit(0)
os.wait()
say(store, "after")
"""
    python(script, url).communicate(timeout=60)
    assert await said(open_store(url)) == ["before", "child", "after"]


async def test_the_migrations_build_the_schema_that_the_store_uses(url, open_store):
    await say(open_store(url), "hi")
    scripts = ScriptDirectory(migrations.__path__[0])
    assert tuple(each.revision for each in scripts.walk_revisions())[::-1] == migrations.REVISIONS
    with application_engine(url) as engine, engine.connect() as connection:
        options = {
            "version_table": migrations.VERSION_TABLE,
            "include_name": lambda name, *_: not re.search("_words|_leases", name or ""),
        }
        context = MigrationContext.configure(connection, opts=options)
        assert compare_metadata(context, schema.metadata) == []


async def test_it_shares_a_database_with_an_application_and_its_alembic(url, open_store):
    run_sql(
        url,
        "CREATE TABLE messages (body TEXT)",
        "INSERT INTO messages VALUES ('theirs')",
        "CREATE TABLE alembic_version (version_num VARCHAR(32) PRIMARY KEY)",
        "INSERT INTO alembic_version VALUES ('ae1027a6acf')",
    )
    with application_engine(url) as engine:
        theirs = MetaData()
        theirs.reflect(engine, only=["messages"])
        store = open_store(engine)
        await say(store, "ours")
        pool = engine.pool
        await store.aclose()
        assert engine.pool is pool
        assert pool.checkedout() == 0

        def include_name(name, kind, _):
            return not (kind == "table" and name.startswith("routing_client_"))

        with engine.connect() as connection:
            context = MigrationContext.configure(connection, opts={"include_name": include_name})
            assert context.get_current_revision() == "ae1027a6acf"
            assert compare_metadata(context, theirs) == []
    assert run_sql(url, "SELECT body FROM messages") == [("theirs",)]


NEWER = (
    "CREATE TABLE routing_client_version (version_num VARCHAR(32))",
    "INSERT INTO routing_client_version VALUES ('0099')",
)


async def test_a_newer_database_is_refused(url, open_store):
    run_sql(url, *NEWER)
    with pytest.raises(HistoryError, match=r"newer release.*0099.*Upgrade"):
        await say(open_store(url), "hi")
    with application_engine(url) as engine:
        assert inspect(engine).get_table_names() == ["routing_client_version"]


async def test_a_newer_sqlite_file_keeps_every_byte(sqlite_url, sqlite_file, open_store):
    run_sql(sqlite_url, *NEWER)
    before = sqlite_file.read_bytes()
    with pytest.raises(HistoryError, match="newer release"):
        await open_store(sqlite_url).load("s")
    assert {file: file.read_bytes() for file in sqlite_file.parent.iterdir()} == {
        sqlite_file: before
    }


async def test_a_migration_that_fails_leaves_nothing_behind(url, open_store):
    run_sql(url, "CREATE TABLE routing_client_usage (mine TEXT)")
    with pytest.raises(HistoryError, match="already exists"):
        await say(open_store(url), "hi")
    with application_engine(url) as engine:
        assert inspect(engine).get_table_names() == ["routing_client_usage"]


async def test_sqlite_is_in_wal_mode_and_syncs_every_commit(sqlite_url, open_store):
    store = open_store(sqlite_url)
    await say(store, "hi")
    assert run_sql(sqlite_url, "PRAGMA journal_mode") == [("wal",)]
    with store._database.connect() as connection:
        assert connection.scalar(text("PRAGMA synchronous")) == 2


@pytest.mark.parametrize(
    "url", ["sqlite:///:memory:", "sqlite:///file:a?mode=memory&uri=true", "sqlite+pysqlite://"]
)
async def test_each_database_in_memory_is_its_own(url, open_store):
    first, second = open_store(url), open_store(url)
    await say(first, "hi")
    assert (await said(first), await said(second)) == (["hi"], [])
    assert first.location != second.location


async def test_an_applications_engine_in_memory_works(open_store):
    with application_engine("sqlite://", connect_args={"check_same_thread": False}) as engine:
        store = open_store(engine)
        await asyncio.gather(*(say(store, "hi") for _ in range(10)))
        assert await said(store) == ["hi"] * 10


async def test_a_path_is_fixed_when_the_provider_is_built(tmp_path, monkeypatch, open_store):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    relative, home = open_store("sqlite:///my chats.db"), open_store("sqlite:///~/my chats.db")
    monkeypatch.chdir("/")
    await say(relative, "hi")
    assert await said(home) == ["hi"]
    assert relative.location == home.location != open_store("sqlite:///other.db").location


async def test_postgres_urls_in_every_spelling_are_one_location(postgres_url, postgres, open_store):
    schemes = ["postgresql", "postgres", "postgresql+psycopg", "postgresql+psycopg2"]
    stores = [open_store(postgres_url.replace("postgresql", scheme)) for scheme in schemes]
    for store, scheme in zip(stores, schemes, strict=True):
        await say(store, scheme)
    assert await said(stores[0]) == schemes
    with application_engine(postgres_url) as engine:
        assert {store.location for store in stores} == {open_store(engine).location}
    assert stores[0].location != open_store(postgres.url()).location


async def test_a_postgres_encoding_that_cannot_hold_all_text_is_refused(postgres, open_store):
    with postgres.database("ENCODING 'LATIN1'") as url, pytest.raises(HistoryError, match="LATIN1"):
        await say(open_store(url), "hi")


@pytest.mark.parametrize(
    ("database", "message"),
    [
        ("mysql+pymysql://me:s3cret@127.0.0.1/db", "cannot be stored in mysql"),
        ("sqlite+aiosqlite:///chats.db", "aiosqlite driver.*starts with sqlite://"),
        ("postgresql+asyncpg://me:s3cret@127.0.0.1/db", "asyncpg driver"),
        ("postgresql+psycopg_async://me:s3cret@127.0.0.1/db", "psycopg_async driver"),
        ("postgresql://me:s3cret@127.0.0.1:port/db", "malformed"),
        ("postgresql://me:my@s3cret@127.0.0.1/db", "write %40"),
        ("host=127.0.0.1 password=s3cret", "malformed"),
        ("chats.db", "such as sqlite:///chats.db"),
        ("sqlite://chats.db", "such as sqlite:///chats.db"),
        (None, "of type NoneType"),
    ],
)
def test_what_is_not_supported_is_refused_without_its_password(database, message):
    with pytest.raises(ConfigurationError, match=message) as raised:
        SqlHistoryProvider(database)
    assert "s3cret" not in "".join(traceback.format_exception(raised.value))


def test_an_engine_on_an_async_driver_is_refused():
    with pytest.raises(ConfigurationError, match="blocking"):
        SqlHistoryProvider(create_engine("postgresql+psycopg_async://127.0.0.1/db"))


@pytest.mark.skipif(sys.version_info < (3, 12), reason="sqlite3 has `autocommit` from 3.12")
async def test_an_engine_that_ignores_commits_is_refused(sqlite_url, open_store):
    with (
        application_engine(sqlite_url, connect_args={"autocommit": True}) as engine,
        pytest.raises(ConfigurationError, match="ignores commits"),
    ):
        await say(open_store(engine), "hi")


def test_a_repr_holds_no_password():
    store = SqlHistoryProvider("postgres://me:s3cret@127.0.0.1/db?sslpassword=s3cret")
    assert repr(store) == "SqlHistoryProvider('postgresql://me:***@127.0.0.1/db')"


async def test_closing_ends_threads_and_connections(postgres_url, open_store):
    threads = set(threading.enumerate())
    store = open_store(postgres_url)
    await asyncio.gather(*(say(store, "hi") for _ in range(20)))
    others = f"""SELECT DISTINCT state FROM pg_stat_activity
        WHERE datname = '{make_url(postgres_url).database}' AND pid <> pg_backend_pid()
        AND backend_type = 'client backend'"""
    assert run_sql(postgres_url, others) == [("idle",)]
    await store.aclose()
    assert not [t for t in set(threading.enumerate()) - threads if "routing-history" in t.name]
    async with asyncio.timeout(10):  # The server notices a closed connection a moment later.
        while run_sql(postgres_url, others):  # noqa: ASYNC110
            await asyncio.sleep(0.01)


async def test_200_sessions_at_once_lose_nothing_in_twice_their_text(
    sqlite_url, sqlite_file, open_store
):
    store = open_store(sqlite_url)
    origin = Origin(
        route="fast", protocol="openai", endpoint="https://api.openai.com/v1", model="m"
    )
    reply = Message.assistant("a" * 400).model_copy(update={"origin": origin})
    usage = [UsageRecord(route="fast", model="gpt-5-mini", usage=Usage(input_tokens=900, cost=0.1))]

    async def converse(session_id):
        for turn in range(4):
            assert len(await said(store, session_id)) == 2 * turn
            messages = [Message.user("u" * 400), reply]
            await store.commit(Commit(session_id=session_id, messages=messages, usage=usage))

    await asyncio.gather(*(converse(f"session-{number}") for number in range(200)))
    heads = await store.list_heads(after=None, limit=1000)
    assert [head.message_count for head in heads] == [8] * 200
    await store.aclose()
    assert sqlite_file.stat().st_size < 2 * 200 * 8 * 400


async def test_no_statement_about_one_session_scans_a_table(sqlite_url, open_store):
    with application_engine(sqlite_url) as engine:
        store, other = open_store(engine), open_store(sqlite_url)
        await say(store, "one", "two")
        statements = {}

        @event.listens_for(engine, "before_cursor_execute")
        def remember(connection, cursor, statement, parameters, context, many):
            if not statement.startswith(("INSERT", "EXPLAIN")):
                statements[statement] = parameters

        await say(other, "three")
        await store.load("s")
        await say(store, retract=1)
        await store.list_heads(after="a", limit=10)
        await store.total_usage("s")
        await store.read_record("s")
        await store.delete("s")
        with engine.connect() as connection:
            steps = [
                step.detail
                for statement, parameters in statements.items()
                for step in connection.exec_driver_sql(
                    f"EXPLAIN QUERY PLAN {statement}", parameters
                )
            ]
    assert len(statements) > 10
    assert [step for step in steps if step.startswith("SCAN")] == []
