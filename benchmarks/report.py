"""The time and memory of a report on a million turns, and of moving 100,000 sessions.

    python -m benchmarks.report [sqlite] [postgres]

The real client writes 100 sessions, and SQL copies their rows. It starts PostgreSQL itself.
"""

import asyncio
import logging
import random
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context

import psutil
import psycopg
from sqlalchemy import create_engine

from benchmarks.tables import Table
from routing_client import (
    Completion,
    Message,
    OverloadedError,
    Pool,
    RetryPolicy,
    Rollout,
    RoutePersistingRoutingChatClient,
    Usage,
)
from routing_history.sql import schema
from tests.postgres import Postgres

SESSIONS, TURNS, COPIES, DAYS = 100, 10, 1_000, 30


class Model:
    def __init__(self, failure_rate=0.0):
        self._failure_rate, self._luck = failure_rate, random.Random(0)

    async def complete(self, request):
        if self._luck.random() < self._failure_rate:
            raise OverloadedError("busy")
        usage = Usage(input_tokens=900, cached_tokens=600, output_tokens=100, cost=0.002)
        return Completion(Message.assistant("ok"), usage=usage)


def client_on(url):
    routes = {
        "pool": Pool(["old", "new"], "ordered"),
        "trial": Rollout("old", "new", share=0.5),
        "old": Model(0.02),
        "new": Model(),
    }
    retry = RetryPolicy(retries=0, cooldown=0)
    return RoutePersistingRoutingChatClient(
        routes, fallbacks={"old": ["new"]}, retry=retry, history=url
    )


async def write_originals(url):
    """A fifth of the sessions are in the rollout, and half of the others are in the pool."""
    luck = random.Random(0)
    async with client_on(url) as client:
        for number in range(SESSIONS):
            session, owner = f"s{number}", {"user": f"u{number}"}
            await client.set_active_route(
                session, ["trial", "old", "old", "pool", "pool"][number % 5]
            )
            for _ in range(TURNS):
                stream = client.get_streaming_response("Hi", session_id=session, metadata=owner)
                with suppress(OverloadedError):
                    async for _ in stream:
                        pass
                if luck.random() < 0.2:
                    await client.score(session, luck.random() < 0.7)


def copy_rows(url):
    """Each copy has its own day and times. Messages are left out, as nothing here reads them."""
    is_sqlite = url.startswith("sqlite")
    day = "86400000000" if is_sqlite else "interval '24 hours'"
    earlier, spread = f"- n % {DAYS} * {day}", "(1 + (n * 37 + t.key) % 900)"
    changed = {
        "session_key": f"session_key + n * {SESSIONS}",
        "started_at": f"started_at {earlier}",
        "created_at": f"created_at {earlier}",
        "seconds": f"{spread} / 100.0",
        "first_token_seconds": f"{spread} / 1000.0",
    }
    of_sessions = {"key": f"key + n * {SESSIONS}", "id": "id || '-' || n"}
    engine = create_engine(
        url.replace("postgresql:", "postgresql+psycopg:"), isolation_level="AUTOCOMMIT"
    )
    with engine.connect() as connection:
        run = connection.connection.driver_connection.execute
        run("PRAGMA journal_mode = OFF" if is_sqlite else "SET session_replication_role = replica")
        for table in (schema.sessions, schema.owners, schema.turns, schema.scores, schema.usage):
            values = changed | (of_sessions if table is schema.sessions else {})
            names = [name for name in table.c.keys() if name != "key" or name in values]  # noqa: SIM118
            run(f"CREATE TEMPORARY TABLE original AS SELECT * FROM {table.name}")
            run(
                f"INSERT INTO {table.name} ({', '.join(names)}) WITH RECURSIVE copies(n) AS"
                f" (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < {COPIES - 1})"
                f" SELECT {', '.join(values.get(name, name) for name in names)}"
                " FROM copies CROSS JOIN original t"
            )
            run("DROP TABLE original")
        run("PRAGMA journal_mode = WAL" if is_sqlite else "VACUUM ANALYZE")
    engine.dispose()


def peak_megabytes():
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024


def cpu_seconds(server):
    """Of this process, and of the server with its children, also those that have ended."""
    total = time.process_time()
    for process in [server, *server.children()] if server else []:
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def server_of(url):
    if url.startswith("sqlite"):
        return None
    with psycopg.connect(url) as connection:
        return psutil.Process(connection.info.backend_pid).parent()


def measure(url):
    """Runs in a new process, so that the peak of its memory is the report's."""
    figures, server = {}, server_of(url)

    def timed(name, call, *arguments, **options):
        start, cpu = time.perf_counter(), cpu_seconds(server)
        result = call(*arguments, **options)
        figures[f"{name}, s"] = time.perf_counter() - start
        figures[f"{name}, CPU s"] = cpu_seconds(server) - cpu
        return result

    with client_on(url).sync as client:
        client.get_session("s0")
        before = psutil.Process().memory_info().rss / 2**20
        report = timed("Report", client.get_report)
        figures["its added memory, MB"] = peak_megabytes() - before
        turns = sum(row.turns + row.failed_turns for row in report.routes.values())
        assert turns == SESSIONS * TURNS * COPIES, turns
        timed("One owner's report", client.get_report, where={"user": "u1"})
        # This gives every session to one route, directly or through the pool.
        for route in ("trial", "new"):
            client.move_sessions(route, "old")
        moved = timed("Move", client.move_sessions, "old", "new")
        assert moved == SESSIONS * COPIES, moved
    return figures


def run_on(url):
    asyncio.run(write_originals(url))
    copy_rows(url)
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(measure, url).result()


def main(databases):
    logging.getLogger("routing_client").setLevel(logging.ERROR)
    results = {}
    if "sqlite" in databases:
        with tempfile.TemporaryDirectory() as folder:
            results["SQLite"] = run_on(f"sqlite:///{folder}/history.db")
    if "postgres" in databases:
        with Postgres() as server, server.database() as url:
            results["PostgreSQL"] = run_on(url)
    rows = {name: list(figures.values()) for name, figures in results.items()}
    table = Table("A million turns", list(next(iter(results.values()))), rows)
    for name, figures in results.items():
        table.at_most(f"{name}: seconds for the report", figures["Report, s"], 20)
        table.at_most(f"{name}: megabytes for the report", figures["its added memory, MB"], 100)
        table.at_most(f"{name}: seconds for the move", figures["Move, s"], 10)
    table.show()


if __name__ == "__main__":
    main(sys.argv[1:] or ["sqlite", "postgres"])
