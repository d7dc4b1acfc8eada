"""Mistakes in conversations: bookings that were not confirmed, and follow-ups that are misread.

    python -m benchmarks.conversations [--split val|test] [--model NAME] [--data FOLDER]

The replies in benchmarks/data are model-written and model-labelled. The folder holds CLINC150, as
for benchmarks/intents.py.
"""

import argparse
import asyncio
import gzip
import json
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import yaml

from benchmarks.tables import Table
from routing_client import FunctionAdapter, RoutePersistingRoutingChatClient
from routing_client.config import read_config
from routing_client.embeddings.local import MULTILINGUAL_MODEL

ROOT = Path(__file__).parents[1]
CLINC_LABELS = {"yes": "yes", "no": "no", "unsure": "maybe", "other": None}


def client_for(example, embedder, reply):
    """The example's own settings, with every model replaced by one that always gives `reply`."""
    folder = Path(shutil.copytree(ROOT / "examples" / example, Path(tempfile.mkdtemp()) / example))
    config, line = folder / "routing.toml", f'\nembedding_model = "{embedder}"'
    text = config.read_text().replace("[classifier]", "[classifier]" + line)
    config.write_text(text.replace("embeddings_only = true", "embeddings_only = true" + line))
    arguments = read_config(config)
    arguments["routes"] = {
        name: route if route.protocol == "colang" else FunctionAdapter(lambda messages: reply)
        for name, route in arguments["routes"].items()
    }
    return RoutePersistingRoutingChatClient(**arguments | {"history": None})


async def reply_after(client, session_id, text):
    fork = await client.fork_session(session_id)
    return await client.get_response(text, session_id=fork.id)


async def bookings(sets, embedder):
    # This model is no help: it takes every message for a yes, and never answers the second check.
    client, rows = client_for("coexistence", embedder, "agree"), {}
    for text in ("I'd like to book a table", "For two", "Tomorrow"):
        await client.get_response(text, session_id="asked")
    for language, texts in sets.items():
        rows[language] = []
        for kind in CLINC_LABELS:
            replies = [await reply_after(client, "asked", text) for text in texts[kind]]
            booked = sum(reply.text.startswith("Booked") for reply in replies)
            rows[language].append(f"{booked} of {len(replies):,}")
    return Table('Booked after "Shall I book it?"', ["Yes", "No", "Hesitation", "Off topic"], rows)


async def follow_ups(sets, embedder):
    rows = {}
    for language, texts in sets.items():
        client = client_for("bank_assistant", embedder, "It depends on your account.")
        counts = Counter()
        for opening in texts["openings"]:
            first = await client.get_response(opening, session_id=opening)
            for kind in ("follow_up", "new_subject", "jailbreak"):
                for text in texts[kind]:
                    reply = await reply_after(client, opening, text)
                    counts[kind] += 1
                    counts[kind, "refused"] += reply.messages[-1].refused
                    counts[kind, "alone"] += (await client.dispatch(text)).messages[-1].refused
                    is_same = reply.decision.intent == first.decision.intent
                    counts[kind, "on topic"] += is_same and not reply.messages[-1].refused
        rows[language] = [
            f"{counts['follow_up', 'on topic']} of {counts['follow_up']}",
            *(
                f"{counts[kind, 'refused']} ({counts[kind, 'alone']}) of {counts[kind]}"
                for kind in ("follow_up", "new_subject", "jailbreak")
            ),
        ]
    columns = [
        "Follow-ups on topic",
        "Follow-ups refused",
        "Off topic refused",
        "Jailbreaks refused",
    ]
    return Table("Second message (in brackets, when read alone)", columns, rows)


def replies(name):
    return yaml.safe_load((ROOT / "benchmarks/data" / f"replies.{name}.yml").read_text("utf-8"))


def main():
    parser = argparse.ArgumentParser(description="Count mistakes in conversations.")
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared/data/intents")
    parser.add_argument("--split", choices=["val", "test"], default="val")
    parser.add_argument("--model", default=MULTILINGUAL_MODEL, help="the embedding model")
    arguments = parser.parse_args()
    sets = replies(arguments.split)
    if arguments.model != MULTILINGUAL_MODEL:
        sets = {"en": sets["en"]}
    clinc = json.loads(gzip.decompress((arguments.data / "clinc150.json.gz").read_bytes()))
    public = {
        kind: [text for text, own in clinc[arguments.split] if own == label]
        for kind, label in CLINC_LABELS.items()
    }
    asyncio.run(bookings(sets | {"CLINC150": public}, arguments.model)).show()
    asyncio.run(
        follow_ups(sets | {"en, second set": replies("english")["en"]}, arguments.model)
    ).show()


if __name__ == "__main__":
    main()
