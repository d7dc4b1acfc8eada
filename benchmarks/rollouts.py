"""How often a rollout's verdict is wrong, and how soon it comes, in a seeded simulation.

    python -m benchmarks.rollouts [clear] [worse] [equal] [wide] [rule]

Each session has one turn, which is scored 0 or 1 with its route's true rate.
"""

import asyncio
import logging
import random
import statistics
import sys
import time
from typing import NamedTuple

from benchmarks.tables import Table
from routing_client import Completion, Message, Rollout, RoutePersistingRoutingChatClient
from routing_client.turns.rollouts import outcome_of
from routing_history.totals import Moments, SideTotals, TrialTotals

MOST_SESSIONS = 20_000
RUNS, RUNS_OF_THE_RULE = 200, 1_000
CPU_SECONDS = 600
"""A case ends after this, even if it has not had all its runs."""


class Case(NamedTuple):
    control: float
    candidate: float
    margin: float = 0.05

    def __str__(self):
        return f"{self.candidate:.1%} against {self.control:.0%}, margin {self.margin}"


CASES = {
    "clear": [Case(0.53, 0.27)],
    "worse": [Case(0.5, 0.449)],
    "equal": [Case(0.5, 0.5)],
    "wide": [Case(0.5, 0.299, 0.2), Case(0.5, 0.5, 0.2)],
}


class Model:
    async def complete(self, request):
        return Completion(Message.assistant("ok"))


def readings():
    """After every session at first, and then whenever there are 2% more."""
    sessions = 0
    while sessions < MOST_SESSIONS:
        more = min(1 + sessions // 50, MOST_SESSIONS - sessions)
        yield range(sessions, sessions := sessions + more)


async def through_the_client(case, seed):
    """The first verdict, and the number of scored sessions at which it was read."""
    luck, rates = random.Random(f"{case} {seed}"), {"old": case.control, "new": case.candidate}
    rollout = Rollout("old", "new", share=0.5, margin=case.margin)
    routes = {"main": rollout, "old": Model(), "new": Model()}
    async with RoutePersistingRoutingChatClient(routes) as client:
        for batch in readings():
            for number in batch:
                reply = await client.get_response("Hi", session_id=(session := f"{seed}-{number}"))
                await client.score(session, luck.random() < rates[reply.route])
            # The filter spares the routes' rows. A verdict always rests on all sessions.
            report = await client.get_report(where={"user": "nobody"})
            if (outcome := report.rollouts["main"].outcome) != "undecided":
                break
    return outcome, batch.stop


def by_the_rule_alone(case, seed):
    """The same without a client. An equal candidate runs on after "promote", as it may in use."""
    luck, counts, points = random.Random(f"{case} {seed}"), [0, 0], [0, 0]
    first = None
    for batch in readings():
        for _ in batch:
            side = luck.random() < 0.5
            counts[side] += 1
            points[side] += luck.random() < case[side]
        sums = zip(counts, points, strict=True)
        sides = (SideTotals(Moments(n, good, good), Moments(n, n, n)) for n, good in sums)
        outcome = outcome_of(TrialTotals(*sides), case.margin)
        if outcome == "roll_back" or (outcome == "promote" and case.candidate < case.control):
            return outcome, batch.stop
        if outcome == "promote":
            first = first or (outcome, batch.stop)
    return first or ("undecided", MOST_SESSIONS)


async def run_case(case):
    results, deadline = [], time.process_time() + CPU_SECONDS
    while len(results) < RUNS and time.process_time() < deadline:
        results.append(await through_the_client(case, len(results)))
    return results


def show(title, results):
    table = Table(title, ["Runs", "Promoted", "Rolled back", "Median sessions"], {})
    for case, runs in results.items():
        outcomes, sessions = zip(*runs, strict=True)
        promoted, rolled_back = outcomes.count("promote"), outcomes.count("roll_back")
        median = round(statistics.median(sessions))
        table.rows[str(case)] = [len(runs), promoted, rolled_back, median]
        wrong = rolled_back if case.candidate == case.control else promoted
        table.at_most(f"{case}: wrong verdicts in %", 100 * wrong / len(runs), 5)
        if case in CASES["clear"]:
            table.at_most(f"{case}: median sessions", median, 250)
    table.show()


def main(sections):
    logging.getLogger("routing_client").setLevel(logging.ERROR)
    if cases := [case for name in sections if name != "rule" for case in CASES[name]]:
        show("Through the client", {case: asyncio.run(run_case(case)) for case in cases})
    if "rule" in sections:
        cases = [Case(0.5, 0.449), Case(0.5, 0.5), Case(0.95, 0.899), Case(0.95, 0.95)]
        seeds = range(RUNS_OF_THE_RULE)
        show("The rule alone", {c: [by_the_rule_alone(c, seed) for seed in seeds] for c in cases})


if __name__ == "__main__":
    main(sys.argv[1:] or [*CASES, "rule"])
