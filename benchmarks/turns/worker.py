"""A contender in a process of its own, so that its CPU time and memory are its alone."""

import asyncio
import gc
import multiprocessing
import os
import statistics
import tempfile
import time
import tracemalloc
import uuid
from pathlib import Path

import psutil

from benchmarks.turns.contenders import CONTENDERS
from benchmarks.turns.frameworks import VARIANTS
from benchmarks.turns.workload import check_whole, history, pieces, text

PROCESSES = multiprocessing.get_context("spawn")


class Worker:
    """Runs this module's measures on one contender, each time that it is asked."""

    def __init__(self, name, url, parent_folder, **settings):
        self._pipe, theirs = PROCESSES.Pipe()
        folder = Path(tempfile.mkdtemp(dir=parent_folder))
        arguments = (theirs, name, url, folder, settings)
        self._process = PROCESSES.Process(target=_serve, args=arguments, daemon=True)
        self._process.start()
        theirs.close()
        self.result()

    def start(self, measure, *arguments):
        self._pipe.send((measure, arguments))

    def result(self):
        return self._pipe.recv()

    def run(self, measure, *arguments):
        self.start(measure, *arguments)
        return self.result()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._process.terminate()
        self._process.join()


def _serve(pipe, name, url, folder, settings):
    async def build():
        contender = (CONTENDERS | VARIANTS)[name](url, folder, **settings)
        contender.folder = folder
        return contender

    with asyncio.Runner() as runner:
        contender = runner.run(build())
        pipe.send("ready")
        while True:
            measure, arguments = pipe.recv()
            pipe.send(runner.run(measure(contender, *arguments)))


def _new_session():
    return uuid.uuid4().hex


async def turn_cpu(contender, size):
    """Milliseconds for a session's first turn, and for the next, with `size` earlier messages."""
    session, times = _new_session(), []
    await contender.seed(session, history(size - 2))
    for sent in (size - 1, size + 1):
        said, started = text("next"), time.process_time()
        reply = await contender.turn(session, said)
        times.append((time.process_time() - started) * 1000)
        check_whole(reply, sent)
    return times


async def later_turn_cpu(contender, size):
    """Milliseconds for each of three turns that follow a session's first."""
    session = _new_session()
    await contender.seed(session, history(size - 4))
    await contender.turn(session, text("first"))
    started = time.process_time()
    for sent in (size - 1, size + 1, size + 3):
        check_whole(await contender.turn(session, text(sent)), sent)
    return (time.process_time() - started) * 1000 / 3


async def round_cpu(contender, rounds):
    """Milliseconds for each round of one long turn."""

    async def lookup() -> str:
        """Look it up."""
        return text("result")

    started = time.process_time()
    reply = await contender.client.get_response(
        f"ROUNDS={rounds}", session_id=_new_session(), tools=[lookup], max_tool_rounds=rounds
    )
    check_whole(reply.text, rounds)
    return (time.process_time() - started) * 1000 / rounds


async def longest_block(contender):
    """The most milliseconds that the event loop is kept waiting in a turn on twenty 5 MB images."""
    from routing_client import MediaPart, Message

    session, longest = _new_session(), 0
    for _ in range(20):
        image = MediaPart(media_type="image/png", data=b"\x89PNG\r\n\x1a\n" + os.urandom(5_000_000))
        await contender.seed(session, [Message.user("See", image), Message.assistant("Seen")])
    await contender.turn(session, text(0))
    turn = asyncio.create_task(contender.turn(session, text(1)))
    while not turn.done():
        before = time.perf_counter()
        await asyncio.sleep(0.001)
        longest = max(longest, time.perf_counter() - before)
    check_whole(turn.result(), 3)
    return longest * 1000


async def chunk_cpu(contender, chunks, pause):
    """Microseconds for each further chunk of a streamed turn."""
    times = []
    for count in (1, chunks + 1):
        started = time.process_time()
        stream = contender.stream(_new_session(), f"CHUNKS={count} PAUSE={pause}")
        received = "".join([piece async for piece in stream if piece])
        times.append(time.process_time() - started)
        if received != "".join(pieces(count)):
            raise AssertionError(f"the stream gave {len(received)} characters for {count} chunks")
    return (times[1] - times[0]) / chunks * 1e6


async def open_streams(contender, count, chunks=20, pause=1):
    """Kilobytes for each open stream, and the median and 99th percentile of a chunk's delay."""
    delays, running, resident = [], set(), []

    async def read(number, chunks):
        await asyncio.sleep(number * 0.01)  # They start over ten seconds, and end over ten.
        running.add(number)
        if len(running) == count:
            resident.append(psutil.Process().memory_info().rss)
        async for piece in contender.stream(_new_session(), f"CHUNKS={chunks} PAUSE={pause} TIMED"):
            if piece:
                delays.append((time.monotonic() - float(piece)) * 1000)
        running.remove(number)

    await read(0, 1)
    before = psutil.Process().memory_info().rss
    await asyncio.gather(*(read(number, chunks) for number in range(count)))
    if len(delays) != count * chunks + 1 or not resident:
        raise AssertionError(f"{len(delays)} chunks came, and {len(resident)} times all were open")
    percentiles = statistics.quantiles(delays, n=100)
    return [(resident[0] - before) / count / 1000, percentiles[49], percentiles[98]]


async def _converse(contender, turns):
    """Each turn checks that all earlier ones were kept."""
    session = _new_session()
    for n in range(turns):
        check_whole(await contender.turn(session, text(n)), 2 * n + 1)


async def turns_per_second(contender, sessions, turns):
    started = time.perf_counter()
    await asyncio.gather(*(_converse(contender, turns) for _ in range(sessions)))
    return sessions * turns / (time.perf_counter() - started)


async def disk_ratio(contender, turns):
    await _converse(contender, turns)
    if hasattr(contender, "close"):
        await contender.close()
    stored = sum(file.stat().st_size for file in contender.folder.rglob("*") if file.is_file())
    return stored / (2 * turns * len(text(0)))


async def peak_megabytes(contender, size):
    """The most that Python allocates during the first turn on a session of `size` messages."""
    session = _new_session()
    await contender.seed(session, history(size))
    gc.collect()
    tracemalloc.start()
    check_whole(await contender.turn(session, text(0)), size + 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


async def resident_megabytes(contender, more_sessions):
    for _ in range(more_sessions):
        await _converse(contender, 2)
    return psutil.Process().memory_info().rss / 1e6


async def store_sessions(contender, count):
    """Each owner has 25 sessions, and ten sessions have a rare word."""
    from routing_client import Message, Usage
    from routing_history import Commit, UsageRecord

    used = [UsageRecord(route="main", model="m", task="chat", usage=Usage(input_tokens=1))]
    for batch in range(0, count, 100):
        commits = (
            Commit(
                session_id=f"s{n}",
                messages=[Message.user(text(f"{n} {'ferry' * (n % (count // 10) == 0)}"))],
                metadata={"user": f"u{n % (count // 25)}"},
                usage=used,
            )
            for n in range(batch, batch + 100)
        )
        await asyncio.gather(*map(contender.client._store.commit, commits))


async def query_microseconds(contender, stored):
    """The median times for a session that is not cached, two pages, a search and a usage."""
    async with contender.open() as client:
        queries = [
            (1, lambda n: client.get_messages(f"s{n * (stored // 40)}")),
            (20, lambda n: client.list_sessions(order="recent", limit=20, after=f"s{500 + n}")),
            (20, lambda n: client.list_sessions(where={"user": f"u{n}"}, order="recent", limit=20)),
            (10, lambda n: client.list_sessions(search="ferry")),
            (1, lambda n: client.get_usage(where={"user": f"u{n}"})),
        ]
        medians = []
        for expected, query in queries:
            times = []
            for n in range(40):
                started = time.perf_counter()
                found = await query(n)
                times.append(time.perf_counter() - started)
                if len(found) != expected:
                    raise AssertionError(f"a query gave {len(found)} rows of {expected}")
            medians.append(statistics.median(times) * 1e6)
    return medians
