"""Likeness in spelling, which catches the product names and typos that embeddings miss."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import count, repeat
from typing import Any

from routing_client.embeddings.vectors import Vectors, clip
from routing_history.extras import requires_extra

with requires_extra("intents"):
    import numpy as np
    from numpy.typing import NDArray
    from scipy.sparse import csr_array


class SpellingIndex:
    """TF-IDF cosine over runs of two to five characters within words.

    The values are those of scikit-learn's `TfidfVectorizer`, which is slower for a single text.
    Among 1,500 CLINC150 examples, a message takes 0.5 ms of CPU here and 1.1 ms there, beside
    2.4 ms for embedding it. A restart with a filled cache also need not import scikit-learn.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        column_of: defaultdict[str, int] = defaultdict(count().__next__)
        columns, counts, ends = [], [], [0]
        for runs in map(_count_runs, texts):
            columns.append(np.fromiter(map(column_of.__getitem__, runs), np.int32))
            counts.append(np.fromiter(runs.values(), np.float32))
            ends.append(ends[-1] + len(runs))
        self._column_of = dict(column_of)
        rows = csr_array((1 + np.log(np.concatenate(counts)), np.concatenate(columns), ends))
        self._rarity = 1 + np.log((1 + len(texts)) / (1 + np.bincount(rows.indices)))
        rows.data *= self._rarity[rows.indices]
        rows.data /= np.repeat(np.sqrt(rows.power(2).sum(axis=1)), np.diff(ends))
        self._rows, self._columns = rows, rows.T.tocsr()

    def similarities(self, text: str) -> NDArray[np.floating]:
        """The cosine of `text` to each indexed text."""
        runs = _count_runs(text)
        columns = np.fromiter(map(self._column_of.get, runs, repeat(-1)), np.intp)
        counts = np.fromiter(runs.values(), float)[columns >= 0]
        columns = columns[columns >= 0]
        weights = (1 + np.log(counts)) * self._rarity[columns]
        weights /= np.linalg.norm(weights) or 1
        sizes, texts, values = _entries(self._columns, columns)
        return np.bincount(texts, values * weights.repeat(sizes), self._rows.shape[0]).astype(float)

    def among_all(self) -> Vectors:
        cosines: Vectors = (self._rows @ self._columns).toarray()
        return cosines

    def among(self, chosen: NDArray[np.intp]) -> Vectors:
        """The cosines of some indexed texts to each other."""
        sizes, columns, values = _entries(self._rows, chosen)
        used, places = np.unique(columns, return_inverse=True)
        rows = np.zeros((len(chosen), len(used)), np.float32)
        rows[np.arange(len(chosen)).repeat(sizes), places] = values
        return rows @ rows.T


def _entries(matrix: csr_array, rows: NDArray[np.intp]) -> tuple[NDArray[Any], ...]:
    """How many entries each of these rows has, then all their columns and all their values."""
    starts, ends = matrix.indptr[rows], matrix.indptr[rows + 1]
    spans = list(map(slice, starts.tolist(), ends.tolist())) or [slice(0)]
    columns = np.concatenate(list(map(matrix.indices.__getitem__, spans)))
    return ends - starts, columns, np.concatenate(list(map(matrix.data.__getitem__, spans)))


def _count_runs(text: str) -> Counter[str]:
    words = [f" {word} " for word in clip(text).lower().split()]
    return Counter(
        [
            word[start : start + size]
            for word in words
            for size in range(2, 6)
            for start in range(len(word) - size + 1)
        ]
    )
