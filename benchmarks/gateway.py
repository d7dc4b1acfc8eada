"""The gateway's cost, beside a bare pass-through and LiteLLM's proxy.

    python -m benchmarks.gateway [--litellm PATH]

LiteLLM's proxy pins its own dependencies. Install `litellm[proxy]` in another environment, and
give the path of its `litellm` command.
"""

import argparse
import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx2
import psutil

from benchmarks.tables import Table
from benchmarks.turns import provider
from benchmarks.turns.__main__ import QUIET_PEERS
from benchmarks.turns.worker import PROCESSES
from benchmarks.turns.workload import MODEL, check_whole, history, text
from tests.postgres import Postgres
from tests.servers import free_port, serving

PATH, KEY = "/v1/chat/completions", "sk-benchmark-only-key-for-loopback"
BARE, OURS = "Starlette pass-through", "routing-client"


@contextmanager
def server(*command, **environment):
    port, quiet = free_port(), {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    listen = ["--host", "127.0.0.1", "--port", port]
    with serving([*command, *listen], port, env=os.environ | environment, **quiet) as process:
        yield psutil.Process(process.pid), f"http://127.0.0.1:{port}"


def ours(folder, upstream, store, *options):
    (config := folder / "routing.toml").write_text(
        f'history = "{store}"\n[routes.main]\nmodel = "openai-chat:{MODEL}"\n'
        f'base_url = "{upstream}/v1"\n'
    )
    return server(sys.executable, "-m", "routing_client", "serve", "--config", config, *options)


def litellm(folder, upstream, command):
    params = {"model": f"openai/{MODEL}", "api_base": f"{upstream}/v1", "api_key": KEY}
    settings = {
        "model_list": [{"model_name": "auto", "litellm_params": params}],
        "general_settings": {"master_key": KEY},
    }
    (config := folder / "litellm.yaml").write_text(json.dumps(settings))
    return server(
        command, "--config", config, "--telemetry", "False", LITELLM_LOCAL_MODEL_COST_MAP="True"
    )


def connect(url):
    return httpx2.Client(base_url=url, headers={"authorization": f"Bearer {KEY}"}, timeout=120)


def cpu_seconds(process):
    return sum(process.cpu_times()[:2])


def request_milliseconds(process, http, size, count=150):
    """Each request has the session's last transcript, with another question at its end."""
    messages, session = history(size), {"x-session-id": uuid.uuid4().hex}
    started = cpu_seconds(process)
    for number in range(count):
        body = {"model": "auto", "messages": [*messages, {"role": "user", "content": text(number)}]}
        reply = http.post(PATH, json=body, headers=session).json()
        check_whole(reply["choices"][0]["message"]["content"], size + 1)
    return (cpu_seconds(process) - started) / count * 1000


def stream_body(chunks, pause):
    said = {"role": "user", "content": f"CHUNKS={chunks} PAUSE={pause}"}
    return {"model": "auto", "messages": [said], "stream": True}


def chunk_microseconds(process, http, chunks=1500):
    started = cpu_seconds(process)
    if f"w{chunks - 1} " not in http.post(PATH, json=stream_body(chunks, 0.002)).text:
        raise AssertionError("the stream was cut short")
    return (cpu_seconds(process) - started) / chunks * 1e6


def cost(servers):
    samples = {name: [] for name in servers}
    for _ in range(6):
        for name, (process, url) in servers.items():
            with connect(url) as http:
                times = [request_milliseconds(process, http, size) for size in (10, 200)]
                samples[name].append(
                    [*times, chunk_microseconds(process, http), process.memory_info().rss / 1e6]
                )
    rows = {
        name: list(map(statistics.median, zip(*taken[1:], strict=True)))
        for name, taken in samples.items()
    }
    table = Table(
        "The server's CPU",
        ["ms, 10 messages", "ms, 200 messages", "µs, a paced chunk", "Resident MB"],
        rows,
    )
    for column, limit in enumerate((2.5, 2.5, 1.3)):
        table.at_most(
            f"Ours / bare, {table.columns[column]}", rows[OURS][column] / rows[BARE][column], limit
        )
    return table


def memory(process, url):
    sizes, body = (
        [],
        {"model": "auto", "messages": [*history(10), {"role": "user", "content": "Hi"}]},
    )
    with connect(url) as http:
        for number in range(1, 20_001):
            session = {"x-session-id": f"s{number // 4}"}
            if number % 10:
                http.post(PATH, json=body, headers=session).raise_for_status()
            else:
                with http.stream("POST", PATH, json=stream_body(20, 0.02), headers=session) as left:
                    next(left.iter_bytes())
            if number % 5_000 == 0:
                sizes.append(process.memory_info().rss / 1e6)
    table = Table(
        "Resident MB by requests, a tenth of them abandoned",
        ["5,000", "10,000", "15,000", "20,000"],
        {OURS: sizes},
    )
    table.at_most("Memory", max(sizes), 150)
    table.at_most("Its growth", sizes[-1] / sizes[0], 1.05)
    return table


async def streams(url, count=500):
    async def succeeds(number):
        reply = await http.post(f"/s/s{number}{PATH}", json=stream_body(50, 0.2))
        return "w49 " in reply.text and reply.text.endswith("[DONE]\n\n")

    limits = httpx2.Limits(max_connections=None)
    async with httpx2.AsyncClient(base_url=url, limits=limits, timeout=120) as http:
        outcomes = await asyncio.gather(*map(succeeds, range(count)), return_exceptions=True)
    table = Table(
        f"{count} streams at once, on two workers with PostgreSQL",
        ["Failed"],
        {OURS: [count - outcomes.count(True)]},
    )
    table.at_most("Failed streams", table.rows[OURS][0], 0)
    return table


def main():
    parser = argparse.ArgumentParser(description="Measure the gateway.")
    parser.add_argument("--litellm", help="the litellm command of an environment with its proxy")
    arguments = parser.parse_args()
    os.environ |= QUIET_PEERS
    near, far = PROCESSES.Pipe()
    PROCESSES.Process(target=provider.serve, args=(far,), daemon=True).start()
    upstream = near.recv()
    with ExitStack() as stack:
        folder = Path(
            stack.enter_context(tempfile.TemporaryDirectory(prefix=".bench-", dir="."))
        ).absolute()
        bare = (sys.executable, "-m", "uvicorn", "benchmarks.pass_through:app", "--no-access-log")
        servers = {
            BARE: server(*bare, PROVIDER_URL=upstream),
            OURS: ours(folder, upstream, "sqlite:///chats.db"),
        }
        if arguments.litellm:
            servers["LiteLLM's proxy"] = litellm(folder, upstream, arguments.litellm)
        running = {name: stack.enter_context(each) for name, each in servers.items()}
        cost(running).show()
        memory(*running[OURS]).show()
        database = stack.enter_context(Postgres(fsync=True)).url()
        with ours(folder, upstream, database, "--workers", 2) as (_, url):
            asyncio.run(streams(url)).show()


if __name__ == "__main__":
    main()
