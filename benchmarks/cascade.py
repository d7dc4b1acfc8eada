"""Accuracy and tokens of two local models, each alone and as a cascade.

    python benchmarks/cascade.py [--data FILE]

The task is to choose among five intents of CLINC150. The check asks only whether the answer names
exactly one of them. The prompt is the one on which the two models alone do best on the validation
split; the test split is scored once.
"""

import argparse
import asyncio
import gzip
import json
import re
from collections import Counter
from pathlib import Path

from tables import Table

from routing_client import (
    Cascade,
    ChatOptions,
    LocalAdapter,
    Message,
    RoutePersistingRoutingChatClient,
)

LABELS = ("weather", "recipe", "translate", "traffic", "alarm")
MODELS = {"small": "135M", "large": "360M"}
VALIDATION_PER_LABEL, TEST_PER_LABEL = 4, 20
BRIEFLY = ChatOptions(temperature=0, max_tokens=6)
CHOICE = f"Answer with one word: {', '.join(LABELS)}."


def question(text, examples):
    return [Message.user(f'What is the topic of "{text}"? {CHOICE}')]


def form(text, examples):
    shown = "".join(f"{example} => {label}\n" for example, label in examples)
    return [Message.user(f"Give the topic. {CHOICE}\n{shown}{text} =>")]


def dialog(text, examples):
    shown = [(Message.user(example), Message.assistant(label)) for example, label in examples]
    turns = [message for pair in shown for message in pair]
    return [Message.system(f"Give the topic. {CHOICE}"), *turns, Message.user(text)]


def label_in(answer):
    named = set(re.findall("[a-z]+", answer.lower())).intersection(LABELS)
    return named.pop() if len(named) == 1 else None


def first_of_each(split, count):
    return [item for label in LABELS for item in [i for i in split if i[1] == label][:count]]


async def measure(client, route, prompt, items, examples):
    counts = Counter()
    for number, (text, label) in enumerate(items):
        session = f"{route} {prompt.__name__} {len(items)} {number}"
        reply = await client.dispatch(prompt(text, examples), route=route, session_id=session)
        counts["right"] += label_in(reply.text) == label
        counts["no label"] += label_in(reply.text) is None
        counts["escalated"] += bool(reply.escalations)
        for total in await client.get_usage(session):
            counts[total.route] += total.usage.input_tokens + total.usage.output_tokens
    return counts


async def main(file):
    data = json.loads(gzip.decompress(file.read_bytes()))
    examples = first_of_each(data["train"], 1)
    routes = {
        name: LocalAdapter(f"HuggingFaceTB/SmolLM2-{size}-Instruct", options=BRIEFLY)
        for name, size in MODELS.items()
    }
    cascade = Cascade(list(MODELS), check=lambda event: label_in(event.message.text) is not None)
    async with RoutePersistingRoutingChatClient(routes | {"cascade": cascade}) as client:
        items, right = first_of_each(data["val"], VALIDATION_PER_LABEL), {}
        for prompt in (question, form, dialog):
            runs = [await measure(client, name, prompt, items, examples) for name in MODELS]
            right[prompt] = [counts["right"] for counts in runs]
            print(f"{prompt.__name__}: {right[prompt]} of {len(items)} in validation", flush=True)
        prompt = max(right, key=lambda each: sum(right[each]))

        items = first_of_each(data["test"], TEST_PER_LABEL)
        figures = ["right", "no label", "escalated", *MODELS]
        columns = ["Right", "No label", "Escalated", *(f"Tokens, {m}" for m in MODELS.values())]
        table = Table(f"{len(items)} test items, as a {prompt.__name__}", columns, {})
        for route in client.routes:
            counts = await measure(client, route, prompt, items, examples)
            table.rows[route] = [counts[figure] for figure in figures]
        table.show()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    default = Path(__file__).parents[2] / "shared/data/intents/clinc150.json.gz"
    parser.add_argument("--data", type=Path, default=default)
    asyncio.run(main(parser.parse_args().data))
