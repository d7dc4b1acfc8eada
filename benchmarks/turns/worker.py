"""A contender in a process of its own, so that its CPU time and memory are its alone."""

import asyncio
import gc
import multiprocessing
import statistics
import tempfile
import time
import tracemalloc
import uuid
from pathlib import Path

import psutil

from benchmarks.turns.contenders import CONTENDERS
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
        contender = CONTENDERS[name](url, folder, **settings)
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


async def store_sessions(contender, start, stop):
    for batch in range(start, stop, 100):
        adding = (
            contender.client.add_messages(f"s{n}", text(n)) for n in range(batch, batch + 100)
        )
        await asyncio.gather(*adding)


async def lookup_microseconds(contender, stored):
    """The median time to read the messages of a session that is not cached."""
    times = []
    async with contender.open() as client:
        for n in range(0, stored, stored // 100):
            started = time.perf_counter()
            [message] = await client.get_messages(f"s{n}")
            times.append(time.perf_counter() - started)
            check_whole(message.text, n)
    return statistics.median(times) * 1e6
