"""The vectors of examples and documents, kept on disk so that only new texts are embedded."""

import hashlib
import logging
import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from os import PathLike
from pathlib import Path

from platformdirs import user_cache_path

from routing_client.embeddings.models import Embedder
from routing_client.embeddings.vectors import Vectors
from routing_history.extras import requires_extra

with requires_extra("intents"):
    import numpy as np
    from tqdm import tqdm

logger = logging.getLogger(__name__)

_BATCH = 32  # The most that Hugging Face's embedding server takes by default.


def embed_cached(
    embedder: Embedder,
    texts: Sequence[str],
    *,
    cache_dir: str | PathLike[str] | None = None,
    label: str = "Embedding examples",
) -> Vectors:
    """`embedder.embed(texts)`, with a progress bar for the texts that it has not seen before.

    It is for the application's own texts. Users' messages never go to disk this way.
    """
    if not texts:
        return np.zeros((0, 0), np.float32)
    keys = {text: _key(embedder, text) for text in texts}
    found: dict[str, bytes] = {}
    with _open(cache_dir) as database:
        for text, key in keys.items():
            if vector := _read(database, key):
                found[text] = vector
        for batch in _embed(embedder, [text for text in keys if text not in found], label):
            found |= batch
            _save(database, [(keys[text], vector) for text, vector in batch.items()])
    joined = b"".join(found[text] for text in texts)
    return np.frombuffer(joined, np.float32).reshape(len(texts), -1)


def compute_cached(
    key: bytes, compute: Callable[[], Vectors], cache_dir: str | PathLike[str] | None
) -> Vectors:
    """The numbers of `compute()`, flattened. `key` is a digest of all that they depend on."""
    with _open(cache_dir) as database:
        if not (numbers := _read(database, key)):
            numbers = compute().astype(np.float32).tobytes()
            _save(database, [(key, numbers)])
    return np.frombuffer(numbers, np.float32)


def _key(embedder: Embedder, text: str) -> bytes:
    return hashlib.sha256(f"{embedder.name}\0{text}".encode(errors="replace")).digest()


def _embed(embedder: Embedder, texts: list[str], label: str) -> Iterator[dict[str, bytes]]:
    if not texts:
        return
    logger.info("%s: %d new texts", label, len(texts))
    batches = [texts[start : start + _BATCH] for start in range(0, len(texts), _BATCH)]
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 4))
    try:
        # With `disable=None` it is drawn only on a terminal, and stays out of logs and pipes.
        with tqdm(total=len(texts), desc=label, unit=" texts", disable=None) as progress:
            for batch, vectors in zip(batches, pool.map(embedder.embed, batches), strict=True):
                rows = np.asarray(vectors, np.float32)
                yield {text: row.tobytes() for text, row in zip(batch, rows, strict=True)}
                progress.update(len(batch))
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _open(cache_dir: str | PathLike[str] | None) -> Iterator[sqlite3.Connection]:
    folder = Path(cache_dir).expanduser() if cache_dir else user_cache_path("routing-client")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        database = _connect(folder / "vectors.db")
    except (OSError, sqlite3.Error) as error:
        logger.warning("Vectors are not cached, since %s is not usable: %s", folder, error)
        database = _connect(":memory:")
    with closing(database):
        yield database


def _connect(path: Path | str) -> sqlite3.Connection:
    database = sqlite3.connect(path, timeout=30)
    try:
        database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
    except sqlite3.Error:
        database.close()
        raise
    return database


def _read(database: sqlite3.Connection, key: bytes) -> bytes | None:
    try:
        row = database.execute("SELECT vector FROM vectors WHERE key = ?", [key]).fetchone()
    except sqlite3.Error:  # A damaged page is a miss.
        return None
    return row[0] if row else None


def _save(database: sqlite3.Connection, rows: list[tuple[bytes, bytes]]) -> None:
    try:
        with database:
            database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)
    except sqlite3.Error as error:  # A read-only or full disk only makes the next start slower.
        logger.info("Vectors were not cached: %s", error)
