"""The measurements. Each gives a table, and its ratios beside their targets."""

import random
import statistics
import time
from contextlib import ExitStack

import psutil

from benchmarks.tables import Table
from benchmarks.turns import worker
from benchmarks.turns.contenders import CONTENDERS, FLOOR, OURS, SDKS, SQLITE_PEERS, STORING_PEERS
from benchmarks.turns.frameworks import FRAMEWORKS
from tests.postgres import Postgres

SIZES = (10, 200, 2000)
CHAT = next(iter(OURS))


def _worst_of_ours(table, column):
    return max(table.rows[name][column] for name in OURS)


def _cheapest_peer(table, column):
    return min(table.rows[name][column] for name in STORING_PEERS)


def _samples(start, names, rounds, measure, cases):
    """For each contender and case, `rounds` results, taken in shuffled order after a warm-up."""
    samples = {name: [[] for _ in cases] for name in names}
    shuffler = random.Random(0)
    with ExitStack() as stack:
        workers = {name: stack.enter_context(start(name)) for name in names}
        for index, case in enumerate(cases):
            for _ in range(rounds + 1):
                for name in shuffler.sample(names, len(names)):
                    samples[name][index].append(workers[name].run(measure, *case))
    return {name: [results[1:] for results in by_case] for name, by_case in samples.items()}


def _median(results, position):
    return statistics.median(result[position] for result in results)


def cpu(start, rounds):
    names = [name for name in CONTENDERS if name not in list(SDKS)[1:]]
    samples = _samples(start, names, rounds, worker.turn_cpu, [(size,) for size in SIZES])
    table = Table(
        "CPU for a turn, in ms, by the number of earlier messages",
        ["10", "200", "2,000", "2,000, first turn"],
        {
            name: [*(_median(results, 1) for results in by_size), _median(by_size[-1], 0)]
            for name, by_size in samples.items()
        },
    )
    for column, (size, lead) in enumerate(zip(SIZES, (1, 3.5, 12), strict=True)):
        ours = _worst_of_ours(table, column)
        table.at_most(f"Ours / floor at {size:,}", ours / table.rows[FLOOR][column], 2.5)
        table.at_least(
            f"Storing peer / ours at {size:,}", _cheapest_peer(table, column) / ours, lead
        )
    table.at_least(
        "Storing peer / our first turn", _cheapest_peer(table, 2) / _worst_of_ours(table, 3), 2
    )
    return table


def chunks(start, rounds):
    samples = _samples(start, list(CONTENDERS), rounds, worker.chunk_cpu, [(1000, 0), (200, 0.001)])
    table = Table(
        "CPU for a streamed chunk, in µs",
        ["back to back", "1 ms apart"],
        {name: list(map(statistics.median, by_pace)) for name, by_pace in samples.items()},
    )
    for column, pace in enumerate(table.columns):
        pairs = zip(OURS, SDKS, strict=False)  # Gemini has no SDK here.
        worst = max(table.rows[ours][column] / table.rows[sdk][column] for ours, sdk in pairs)
        table.at_most(f"Ours / the same dialect's SDK, {pace}", worst, 1)
    return table


def growth(start, rounds):
    sizes = [(2000,), (20_000,)]
    times = _samples(start, list(OURS), max(rounds // 2, 1), worker.turn_cpu, sizes)
    memory = _samples(start, list(OURS), 1, worker.peak_megabytes, sizes)
    rows = {
        name: [
            _median(times[name][1], 1) / _median(times[name][0], 1),
            _median(times[name][1], 0) / _median(times[name][0], 0),
            memory[name][1][0] / memory[name][0][0],
        ]
        for name in OURS
    }
    table = Table("20,000 messages against 2,000", ["warm turn", "first turn", "peak memory"], rows)
    for column, what in enumerate(table.columns):
        table.at_most(f"Growth of the {what}", _worst_of_ours(table, column), 12)
    return table


def load(start, rounds):
    names = [*OURS, *SQLITE_PEERS]
    samples = _samples(start, names, 3, worker.turns_per_second, [(200, 5)])
    rows = {name: [statistics.median(results)] for name, [results] in samples.items()}
    table = Table("200 sessions at once on SQLite", ["turns a second"], rows)
    lead = min(rows[name][0] for name in OURS) / max(rows[name][0] for name in SQLITE_PEERS)
    table.at_least("Our turns a second / the best peer's", lead, 2.5)
    return table


def disk(start, rounds):
    table = Table("Disk after 200 turns", ["times the text"], {})
    for name in (*OURS, *STORING_PEERS):
        with start(name) as contender:
            table.rows[name] = [contender.run(worker.disk_ratio, 200)]
    table.at_most("Our disk / the text", _worst_of_ours(table, 0), 2)
    return table


def memory(start, rounds):
    with start(CHAT) as ours:
        sizes = [ours.run(worker.resident_megabytes, 2500) for _ in range(4)]
    columns = ["2,500", "5,000", "7,500", "10,000"]
    table = Table("Resident MB by the number of sessions served", columns, {CHAT: sizes})
    table.at_most("Memory at 10,000 / at 2,500", sizes[-1] / sizes[0], 1.05)
    return table


def frameworks(start, rounds):
    columns = [
        f"{size}: {side}"
        for size in ("200", "2,000")
        for side in ("own", "ours", "no model", "ours / own")
    ]
    table = Table("CPU for a turn, in ms, by earlier messages", columns, {})
    for name in FRAMEWORKS:
        sides = [(name, side) for side in range(3)]
        samples = _samples(start, sides, rounds, worker.later_turn_cpu, [(200,), (2000,)])
        limits = {"openai SDK": (1.4, 1), "OpenAI Agents, our session": (0.8, 0.8)}.get(
            name, (1, 1)
        )
        for case, limit in enumerate(limits):
            own, ours, floor = (statistics.median(samples[side][case]) for side in sides)
            table.rows.setdefault(name, []).extend([own, ours, floor, ours / own])
            table.at_most(f"{name}, {columns[4 * case + 3]}", ours / own, limit)
    return table


def long_turns(start, rounds):
    [times] = _samples(start, [CHAT], 3, worker.round_cpu, [(50,), (500,)]).values()
    short, long = map(statistics.median, times)
    table = Table(
        "CPU for a tool round, in ms, by the rounds in the turn",
        ["50", "500"],
        {CHAT: [short, long]},
    )
    table.at_most("A round among 500 / among 50", long / short, 2)
    return table


def images(start, rounds):
    table = Table("A turn on twenty 5 MB images", ["longest block of the event loop, ms"], {})
    for name in OURS:
        with start(name) as ours:
            table.rows[name] = [statistics.median(ours.run(worker.longest_block) for _ in range(3))]
    table.at_most("The longest block", _worst_of_ours(table, 0), 50)
    return table


def queries(start, rounds):
    with start(CHAT) as few, start(CHAT) as many:
        stores = {few: 1_000, many: 100_000}
        for ours, count in stores.items():
            ours.run(worker.store_sessions, count)
        results = [
            [ours.run(worker.query_microseconds, count) for ours, count in stores.items()]
            for _ in range(rounds)
        ]
    names = [
        "One session's messages",
        "A page of recent sessions",
        "A page of one owner's",
        "A search for a rare word",
        "One owner's usage",
    ]
    rows = {
        name: [statistics.median(r[store][n] for r in results) for store in (0, 1)]
        for n, name in enumerate(names)
    }
    table = Table("A query on SQLite, in µs, by the sessions stored", ["1,000", "100,000"], rows)
    for name, (among_few, among_many) in rows.items():
        table.at_most(f"{name}, among 100,000 / among 1,000", among_many / among_few, 2)
    return table


def postgres(start, rounds):
    rates, busy = [], []
    with Postgres(fsync=True) as server:
        for count in (1, 2, 4):
            with ExitStack() as stack:
                url = server.url()
                processes = [stack.enter_context(start(CHAT, history=url)) for _ in range(count)]
                _joint_rate(processes)
                psutil.cpu_percent()
                rates.append(statistics.median(_joint_rate(processes) for _ in range(3)))
                busy.append(psutil.cpu_percent())
    table = Table(
        "200 sessions at once on PostgreSQL",
        ["1 process", "2 processes", "4 processes"],
        {"Turns a second": rates, "The machine's cores are busy, %": busy},
    )
    table.at_least("Two processes / one", rates[1] / rates[0], 1.7)
    return table


def _joint_rate(processes, sessions=200, turns=5):
    started = time.perf_counter()
    for process in processes:
        process.start(worker.turns_per_second, sessions // len(processes), turns)
    for process in processes:
        process.result()
    return sessions * turns / (time.perf_counter() - started)


def streams(start, rounds):
    columns = ["KB for each", "a chunk's delay, median ms", "99th percentile"]
    table = Table("1,000 streams at once, in one process", columns, {})
    for name in (FLOOR, CHAT):
        with start(name) as contender:
            table.rows[name] = contender.run(worker.open_streams, 1000)
    return table


_ALL = (cpu, frameworks, chunks, streams, growth, long_turns, images, load, disk, memory, queries)
SECTIONS = {section.__name__: section for section in (*_ALL, postgres)}
