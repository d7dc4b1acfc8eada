"""Accuracy and speed of the intent classifier, beside semantic-router on the same vectors.

    python benchmarks/intents.py [--data FOLDER]

The folder holds gzipped JSON files, each with splits of [text, label] pairs; a null label means
out of scope. semantic-router needs an older openai than ours, so the first run installs it into
a folder of its own, from which only what we lack is imported.
"""

import argparse
import asyncio
import gzip
import inspect
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_cache_path

from routing_client import RoutingRequest
from routing_client.embeddings.cache import embed_cached
from routing_client.embeddings.local import LocalEmbedder
from routing_client.policies import IntentBasedRouter, IntentClassifier
from routing_client.policies.intents.classifier import predict_examples

Split = list[tuple[str, str | None]]
Guesses = list[tuple[str | None, float]]

RIVAL = "semantic-router==1.1.1"
METHODS = ("blend", "neighbours")
REJECTED_SHARE = 0.02
TIMED_TEXTS = 500
EMBEDDER = LocalEmbedder()

START = """
import gzip, json, sys, time
from routing_client.policies import IntentClassifier
examples, started = json.load(gzip.open(sys.argv[1]))["train"], time.perf_counter()
IntentClassifier(examples, cache_dir=sys.argv[2]).predict("what is my balance")
status = open("/proc/self/status").read() if sys.platform == "linux" else "VmHWM: nan"
peak = float(status.partition("VmHWM:")[2].split()[0]) / 1024
print(f"{time.perf_counter() - started:.1f} s, peak memory {peak:.0f} MB")
"""


def install_rival(folder: Path) -> None:
    if not (folder / "semantic_router").is_dir():
        uv = shutil.which("uv")
        pip = [uv, "pip", "install", "--python", sys.executable] if uv else []
        pip = pip or [sys.executable, "-m", "pip", "install"]
        subprocess.run([*pip, "--quiet", "--target", str(folder), RIVAL], check=True)
    sys.path.append(str(folder))


def build_rival(train: Split, embed: Callable[[list[str]], Any]) -> Any:
    from semantic_router import IndexedRouter, Route
    from semantic_router.encoders import DenseEncoder

    class Encoder(DenseEncoder):
        def __call__(self, docs: list[str]) -> Any:
            return embed(docs).tolist()

    routes = [
        Route(name=name, utterances=[text for text, label in train if label == name])
        for name in sorted({label for _, label in train if label})
    ]
    return IndexedRouter(Encoder(name=EMBEDDER.name), routes)


def contenders(train: Split, splits: list[Split]) -> Iterator[list[Guesses]]:
    """The guesses on each split: of the default method, the neighbours and semantic-router."""
    for method in METHODS:
        classifier = IntentClassifier(train, method=method)
        predictions = (predict_examples(classifier, split) for split in splits)
        yield [[(p.intent, p.confidence) for p in split] for split in predictions]
    texts = [text for split in (train, *splits) for text, _ in split]
    vectors = dict(zip(texts, embed_cached(EMBEDDER, texts), strict=True))
    rival = build_rival(train, lambda docs: np.array([vectors[doc] for doc in docs]))
    choices = ((rival(text) for text, _ in split) for split in splits)
    yield [[(choice.name, choice.confidence or 0) for choice in split] for split in choices]


def accuracy(split: Split, guesses: Guesses, threshold: float = -np.inf) -> float:
    """Of the in-scope texts. A rejected one counts as wrong."""
    return 100 * statistics.fmean(
        intent == label and score >= threshold
        for (_, label), (intent, score) in zip(split, guesses, strict=True)
        if label
    )


def scores(split: Split, guesses: Guesses, *, in_scope: bool) -> Any:
    pairs = zip(split, guesses, strict=True)
    return np.array([score for (_, label), (_, score) in pairs if bool(label) == in_scope])


def with_threshold(train: Split, validation: Split, test: Split) -> Iterator[str]:
    return (thresholded(validation, test, *each) for each in contenders(train, [validation, test]))


def thresholded(validation: Split, test: Split, on_validation: Guesses, on_test: Guesses) -> str:
    threshold = np.quantile(scores(validation, on_validation, in_scope=True), REJECTED_SHARE)
    recall = 100 * np.mean(scores(test, on_test, in_scope=False) < threshold)
    return f"{accuracy(test, on_test, threshold):.2f} / {recall:.1f}"


def without_threshold(train: Split, test: Split) -> Iterator[str]:
    return (f"{accuracy(test, on_test):.1f}" for (on_test,) in contenders(train, [test]))


def through_router(classifier: IntentClassifier) -> Callable[[str], Any]:
    router = IntentBasedRouter(classifier, sticky={"any": classifier.intents}, fallback="any")
    unused: Any = None
    return lambda text: router.choose(
        RoutingRequest(text=text, messages=(), session_id=None, routes={}, context=unused)
    )


async def median_times(deciders: list[Callable[[str], Any]], texts: list[str]) -> Iterator[str]:
    """The calls are interleaved, in a rotating order, and each embeds its text."""
    times: list[list[float]] = [[] for _ in deciders]
    for turn, text in enumerate(texts):
        for number in np.roll(range(len(deciders)), turn):
            started = time.perf_counter()
            if inspect.isawaitable(decision := deciders[number](text)):
                await decision
            times[number].append(time.perf_counter() - started)
    return (f"{1000 * statistics.median(taken):.2f} ms" for taken in times)


def time_decisions(train: Split, texts: list[str]) -> None:
    ours = [IntentClassifier(train, method=method) for method in METHODS]
    rival = build_rival(train, EMBEDDER.embed)
    for style, deciders in {
        "blocking": [*(classifier.predict for classifier in ours), rival],
        "async": [*map(through_router, ours), rival.acall],
    }.items():
        times = asyncio.run(median_times(deciders, texts))
        row(f"Median {style} decision, {len(train):,} examples", *times)


def row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the intent classifier.")
    parser.add_argument(
        "--data", type=Path, default=Path(__file__).parents[2] / "shared/data/intents"
    )
    parser.add_argument("--rival", type=Path, default=user_cache_path("routing-client") / "rival")
    parser.add_argument("--model", help="score only CLINC150, with this embedding model")
    arguments = parser.parse_args()
    files = {path.name.split(".")[0]: path for path in sorted(arguments.data.glob("*.json.gz"))}
    if not files:
        parser.error(
            f"{arguments.data} holds no .json.gz data sets. Name their folder with --data."
        )
    sets = {name: json.loads(gzip.decompress(path.read_bytes())) for name, path in files.items()}
    if arguments.model:
        clinc = sets["clinc150"]
        classifier = IntentClassifier(clinc["train"], embedder=arguments.model)
        found = (predict_examples(classifier, clinc[split]) for split in ("val", "test"))
        guesses = [[(p.intent, p.confidence) for p in split] for split in found]
        row(arguments.model, thresholded(clinc["val"], clinc["test"], *guesses))
        return
    install_rival(arguments.rival)

    row("Test split", *METHODS, f"semantic-router {version('semantic-router')}")
    row(*["---"] * 4)
    for name, splits in sets.items():
        for train in (split for split in splits if split.startswith("train")):
            title, test = f"{name}, {len(splits[train]):,} examples", splits["test"]
            if "val" in splits and any(label is None for _, label in test):
                cells = with_threshold(splits[train], splits["val"], test)
                row(f"{title}: in-scope accuracy / out-of-scope recall", *cells)
            else:
                row(f"{title}: in-scope accuracy", *without_threshold(splits[train], test))
    if clinc := sets.get("clinc150"):
        texts = [text for text, _ in clinc["test"][::11]][:TIMED_TEXTS]
        for train in (clinc["train_10"], clinc["train"]):
            time_decisions(train, texts)
        with tempfile.TemporaryDirectory() as cache:
            for start in ("First start", "Restart"):
                print(f"\n{start} with 15,000 examples:", end=" ", flush=True)
                subprocess.run([sys.executable, "-c", START, files["clinc150"], cache], check=True)


if __name__ == "__main__":
    main()
