"""The examples that are nearest to a text."""

import math
import threading
from collections.abc import Sequence
from typing import Generic, TypeVar

from routing_adapters.threads import call_function
from routing_client.embeddings.cache import embed_cached
from routing_client.embeddings.models import Embedder
from routing_client.embeddings.vectors import Vectors

T = TypeVar("T")
NEAREST = 5


class SimilarityIndex(Generic[T]):
    """Items under the texts that they are found by. It embeds them on its first search."""

    def __init__(self, embedder: Embedder, items: Sequence[tuple[str, T]]) -> None:
        self._embedder = embedder
        self._items = items
        self._vectors: Vectors | None = None
        self._lock = threading.Lock()

    async def search(self, text: str) -> list[tuple[T, float]]:
        """The five nearest with their similarity, best first. An unreadable text has none."""
        return await call_function(self._search, text) if self._items else []

    def _search(self, text: str) -> list[tuple[T, float]]:
        with self._lock:
            if self._vectors is None:
                self._vectors = embed_cached(self._embedder, [text for text, _ in self._items])
        (query,) = self._embedder.embed([text])
        if not query.any():
            return []
        cosines = self._vectors @ query
        best = (-cosines).argsort(kind="stable")[:NEAREST]
        return [(self._items[row][1], similarity_of(float(cosines[row]))) for row in best]


def similarity_of(cosine: float) -> float:
    """The scale of the thresholds in config.yml: one less half the distance of the vectors."""
    return 1 - math.sqrt(max(0.0, 2 - 2 * cosine)) / 2
