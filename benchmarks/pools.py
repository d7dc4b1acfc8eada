"""A seeded simulation of a pool, beside LiteLLM's Router. The three providers are simulated.

    python -m benchmarks.pools

Two workers serve the conversations turn by turn, and one of them restarts every 300 turns.
Simulated time runs about 100 times faster than real time, so both libraries' waits are shortened.
"""

import argparse
import asyncio
import json
import os
import random
import tempfile
from collections import Counter, defaultdict

import httpx2

from benchmarks.tables import Table
from benchmarks.turns.__main__ import QUIET_PEERS
from routing_client import OpenAIChatAdapter, Pool, RetryPolicy, RoutePersistingRoutingChatClient
from tests.adapters.stand_in import stand_in

NAMES = ("east", "west", "north")
TURNS, AT_ONCE, RESTART_EVERY, COOLDOWN = 8, 60, 300, 0.3
PRICE = {"input": 1.0, "cached": 0.1, "output": 4.0}
OUTPUT_TOKENS = 100
# As shares of the whole run. One deployment is always up.
OUTAGES = {"west": (0.25, 0.35), "north": (0.6, 0.7), "east": (0.65, 0.72)}
RATE_LIMITS = {"east": (0.1, 0.13), "north": (0.42, 0.45), "west": (0.85, 0.88)}


class Deployments:
    """Each caches every prompt that it has answered, and bills a cached prefix at a tenth."""

    def __init__(self):
        self.progress, self.cached, self.tokens = 0.0, defaultdict(int), Counter()

    def answer(self, request):
        name, messages = request.path.split("/")[1], request.json["messages"]
        for status, periods in ((503, OUTAGES), (429, RATE_LIMITS)):
            if periods[name][0] <= self.progress < periods[name][1]:
                return status, {"error": {"message": "Try again later"}}
        tokens, key = sum(len(m["content"]) for m in messages) // 4, (name, messages[0]["content"])
        cached, self.cached[key] = min(self.cached[key], tokens), tokens
        self.tokens.update(input=tokens - cached, cached=cached, output=OUTPUT_TOKENS)
        usage = {
            "prompt_tokens": tokens,
            "completion_tokens": OUTPUT_TOKENS,
            "prompt_tokens_details": {"cached_tokens": cached},
        }
        message = {"role": "assistant", "content": "word " * 80}
        return 200, {
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": usage,
        }


def ours(url, folder, shared):
    members = {name: OpenAIChatAdapter("m", base_url=f"{url}/{name}") for name in NAMES}
    client = RoutePersistingRoutingChatClient(
        {"pool": Pool(NAMES), **members},
        history=f"sqlite:///{folder}/chats.db",
        retry=RetryPolicy(initial_delay=0.005, max_delay=0.08, cooldown=COOLDOWN),
    )

    async def turn(session, messages):
        return (await client.get_response(messages[-1], session_id=session)).text

    return turn


def litellm_router(*checks):
    def build(url, folder, shared):
        import litellm

        litellm.suppress_debug_info = True
        deployments = [
            {
                "model_name": "pool",
                "litellm_params": {
                    "model": "openai/m",
                    "api_base": f"{url}/{name}",
                    "api_key": "k",
                },
            }
            for name in NAMES
        ]
        router = litellm.Router(
            deployments, cooldown_time=COOLDOWN, optional_pre_call_checks=list(checks)
        )

        async def turn(session, messages):
            reply = await router.acompletion("pool", messages, metadata={"session_id": session})
            return reply.choices[0].message.content

        return turn

    return build


def ideal(url, folder, shared):
    """It never forgets a session's deployment, and leaves it only after an error."""
    http = httpx2.AsyncClient()

    async def turn(session, messages):
        order = shared.setdefault(session, random.sample(NAMES, len(NAMES)))
        for _ in NAMES:
            reply = await http.post(f"{url}/{order[0]}", content=json.dumps({"messages": messages}))
            if reply.is_success:
                break
            order.append(order.pop(0))
        return reply.json()["choices"][0]["message"]["content"]

    return turn


CONTENDERS = {
    "Moving only when it must": ideal,
    "routing-client, `Pool`": ours,
    "LiteLLM Router, default": litellm_router(),
    "LiteLLM Router, session affinity": litellm_router("session_affinity"),
}


def schedule(conversations, rng):
    """Whose turn it is at each step, with `AT_ONCE` conversations under way."""
    places = [
        (n + rng.uniform(0, AT_ONCE), f"s{n}") for n in range(conversations) for _ in range(TURNS)
    ]
    return [session for _, session in sorted(places)]


async def simulate(build, conversations, seed):
    random.seed(seed)
    rng, deployments, shared, failed = random.Random(seed), Deployments(), {}, 0
    steps, transcripts = schedule(conversations, rng), defaultdict(list)
    with stand_in(deployments.answer) as server, tempfile.TemporaryDirectory() as folder:
        workers = [build(server.url, folder, shared) for _ in range(2)]
        for step, session in enumerate(steps, 1):
            deployments.progress = step / len(steps)
            server.requests.clear()
            if step % RESTART_EVERY == 0:
                workers[step // RESTART_EVERY % 2] = build(server.url, folder, shared)
            messages = transcripts[session]
            said = {"role": "user", "content": f"{session} " + "word " * (80 if messages else 2400)}
            try:
                text = await rng.choice(workers)(session, [*messages, said])
            except Exception:
                failed += 1
            else:
                messages += [said, {"role": "assistant", "content": text}]
    tokens = deployments.tokens
    hits = 100 * tokens["cached"] / (tokens["cached"] + tokens["input"])
    return [failed, hits, sum(tokens[kind] * PRICE[kind] for kind in PRICE) / 1e6]


def main():
    parser = argparse.ArgumentParser(description="Simulate a pool beside LiteLLM's Router.")
    parser.add_argument("--conversations", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    os.environ |= QUIET_PEERS | {"LITELLM_LOG": "CRITICAL"}
    rows = {
        name: asyncio.run(simulate(build, arguments.conversations, arguments.seed))
        for name, build in CONTENDERS.items()
    }
    least, own = list(rows.values())[:2]
    for row in rows.values():
        row.append(row[2] / least[2])
    columns = ["Failed turns", "Input from the cache, %", "Cost, $", "Against the first row"]
    table = Table(f"{arguments.conversations * TURNS:,} turns", columns, rows)
    table.at_most("Our failed turns", own[0], 0)
    table.at_most("Our cost / the least", own[3], 1.05)
    table.show()


if __name__ == "__main__":
    main()
