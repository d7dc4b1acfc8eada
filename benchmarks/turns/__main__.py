import argparse
import os
import tempfile
from functools import partial

from benchmarks.turns import provider
from benchmarks.turns.contenders import FLOOR, OURS
from benchmarks.turns.sections import SECTIONS, SIZES
from benchmarks.turns.worker import PROCESSES, Worker

QUIET_PEERS = {
    "AGENT_FRAMEWORK_USER_AGENT_DISABLED": "true",
    "DO_NOT_TRACK": "1",
    "LANGSMITH_TRACING": "false",
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_OFFLINE_MODE": "true",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
    "PYTHONWARNINGS": "ignore",
}


def main():
    parser = argparse.ArgumentParser(description="Measure a turn's cost beside the peers.")
    parser.add_argument("sections", nargs="*", help=f"default: {' '.join(SECTIONS)}")
    parser.add_argument("--rounds", type=int, default=21, help="samples for each median")
    parser.add_argument("--chart", help="write the CPU chart to this file")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"unknown sections: {', '.join(unknown)}")
    os.environ |= QUIET_PEERS

    ours, theirs = PROCESSES.Pipe()
    PROCESSES.Process(target=provider.serve, args=(theirs,), daemon=True).start()
    # Not the system's temporary folder, which may be in memory and make every commit free.
    with tempfile.TemporaryDirectory(prefix=".bench-", dir=".") as folder:
        start = partial(Worker, url=ours.recv(), parent_folder=os.path.abspath(folder))
        for name in arguments.sections or SECTIONS:
            table = SECTIONS[name](start, arguments.rounds)
            table.show()
            if name == "cpu" and arguments.chart:
                draw(table, arguments.chart)


def draw(table, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 4.2), layout="constrained")
    axes = figure.subplots()
    for name, values in table.rows.items():
        style = {"color": "gray", "linestyle": ":"} if name == FLOOR else {"marker": "o"}
        axes.loglog(SIZES, values[:3], label=name, linewidth=2.5 if name in OURS else 1, **style)
    axes.set_xticks(SIZES, table.columns[:3])
    axes.yaxis.set_major_formatter("{x:g}")
    axes.set(xlabel="Earlier messages", ylabel="CPU for a turn, in ms")
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    main()
