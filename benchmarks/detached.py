"""How far another process is behind a detached turn, how soon it can stop one, and the writes.

    python -m benchmarks.detached

It starts PostgreSQL and pgbouncer itself. Each token is the time at which the model said it.
"""

import asyncio
import random
import statistics
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import psycopg
from sqlalchemy import Pool, event

from benchmarks.tables import Table
from routing_client import Completion, Delta, Message, RoutePersistingRoutingChatClient
from tests.postgres import Postgres

TURNS = 20
REPLIES = [(100, 2), (1_000, 2), (10_000, 2), (100, 4), (100, 8)]
"""Tokens and seconds."""


class Clock:
    """A model that is asked for so many tokens in so many seconds."""

    async def complete(self, request):
        return [event async for event in self.stream(request)][-1]

    async def stream(self, request):
        tokens, seconds = map(int, request.messages[-1].text.split())
        start, said = time.monotonic(), []
        for number in range(1, tokens + 1):
            await asyncio.sleep(start + seconds * number / tokens - time.monotonic())
            said.append(f"{time.monotonic():.4f} ")
            yield Delta(said[-1])
        yield Completion(Message.assistant("".join(said)))


def client_on(url):
    return RoutePersistingRoutingChatClient({"clock": Clock()}, history=url)


_readers = {}


def watch(url, session_id, stop_after=None):
    """In the other process: each token's delay, and how long `stop` took, in milliseconds."""
    client = _readers.get(url) or _readers.setdefault(url, client_on(url).sync)
    delays, start = [], time.monotonic()
    for update in client.follow(session_id):
        now = time.monotonic()
        delays += [1000 * (now - float(token)) for token in update.text.split()]
        if stop_after and now - start > stop_after:
            time.sleep(random.uniform(0, 0.1))  # So that it is not in step with the writer.
            asked = time.monotonic()
            assert client.stop(session_id)
            return delays, 1000 * (time.monotonic() - asked)
    return delays, None


async def measure(url, statements):
    loop, delays, stops, writes = asyncio.get_running_loop(), [], [], []
    with ProcessPoolExecutor(1, get_context("spawn")) as other:
        async with client_on(url) as client:

            async def watched(name, asked, stop_after=None):
                async with client.get_streaming_response(
                    asked, session_id=name, detach=True
                ) as own:
                    await anext(own)
                return await loop.run_in_executor(other, watch, url, name, stop_after)

            await watched("warm-up", "10 1")
            for turn in range(TURNS):
                delays += (await watched(f"read {turn}", "100 2"))[0]
                stops.append((await watched(f"stop {turn}", "3000 60", 0.3))[1])
            for tokens, seconds in REPLIES:
                statements.clear()
                asked = f"{tokens} {seconds}"
                await client.get_response(asked, session_id=asked, detach=True)
                writes.append(sum(statements[verb] for verb in ("INSERT", "UPDATE", "DELETE")))
    assert len(delays) == TURNS * 100
    times = [statistics.median(delays), statistics.quantiles(delays, n=100)[-1], max(delays)]
    return [round(value) for value in (*times, statistics.median(stops), max(stops))], writes


def count_statements():
    """This process's statements by their first word, as the drivers see them, except on leases."""
    statements = Counter()

    def count(statement):
        if "leases" not in statement:
            statements.update(statement.upper().split()[:1])

    class CountingCursor(psycopg.Cursor):
        def execute(self, query, *arguments, **options):
            count(str(query))
            return super().execute(query, *arguments, **options)

        def executemany(self, query, rows, **options):
            for _ in rows:
                count(str(query))
            return super().executemany(query, rows, **options)

    @event.listens_for(Pool, "connect")
    def watch_connection(driver, _):
        if isinstance(driver, psycopg.Connection):
            driver.cursor_factory = CountingCursor
        else:
            driver.set_trace_callback(count)

    return statements


def main():
    statements = count_statements()
    with (
        tempfile.TemporaryDirectory() as folder,
        Postgres(fsync=True) as server,
        server.pooled(server.url()) as pooled,
    ):
        urls = {"SQLite": f"sqlite:///{folder}/chats.db", "PostgreSQL behind pgbouncer": pooled}
        found = {name: asyncio.run(measure(url, statements)) for name, url in urls.items()}
    columns = ["behind, median", "99th percentile", "most", "`stop`, median", "most"]
    times = Table("Another process, in ms", columns, {name: row[0] for name, row in found.items()})
    for name, row in times.rows.items():
        times.at_most(f"{name}: behind", row[2], 250)
        times.at_most(f"{name}: stop", row[4], 1000)
    times.show()
    columns = [f"{tokens:,} in {seconds} s" for tokens, seconds in REPLIES]
    rows = {name: row[1] for name, row in found.items()}
    Table("Writes for a reply, by its tokens", columns, rows).show()


if __name__ == "__main__":
    main()
