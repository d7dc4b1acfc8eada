"""The ways of scoring a message against labelled examples."""

import hashlib
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import TypeAlias

from routing_client.embeddings.cache import compute_cached
from routing_client.embeddings.vectors import Vectors, unit_rows
from routing_client.policies.intents.spelling import SpellingIndex
from routing_history.extras import requires_extra

with requires_extra("intents"):
    import numpy as np
    from numpy.typing import NDArray

Indices: TypeAlias = NDArray[np.intp]
Scores: TypeAlias = NDArray[np.floating]

# Chosen on CLINC150's validation split, and by cross-validating other sets' training data.
_INVERSE_PENALTY = 30
_SPELLING_SHARE = 0.4
_LOCAL_SHARE, _FEWEST_LOCAL, _MOST_LOCAL = 0.01, 32, 128
_KERNEL_SHARPNESS = 2
_RIDGE = 0.03
_CLOSENESS_WEIGHTS = np.array([4, 1, 1]) / 6
_ACTS_SHARPNESS, _ACTS_RIDGE = 2.5, 0.05

_MOST_FOR_ALL_PAIRS = 2500  # Their kernel takes 25 MB, and saves a third of a message's work.


@dataclass(frozen=True, slots=True)
class IntentScores:
    """What a method found for one message, by the intents' numbers."""

    winner: int
    votes: Scores
    closeness: Scores | None = None

    def score(self, intents: list[int]) -> float:
        """The score of these intents, taken as one."""
        votes = float(self.votes[intents].sum())
        if self.closeness is None:
            return votes
        return math.sqrt(min(votes, 1) * self.closeness[intents].max(initial=0))


class Neighbours:
    """The nearest examples vote, and an intent scores the summed cosine of those it has."""

    def __init__(self, vectors: Vectors, labels: Sequence[int], voters: int) -> None:
        self._vectors, self._labels, self._voters = vectors, np.array(labels), voters
        self._intent_count = max(labels) + 1

    def weigh(self, text: str, vector: Vectors) -> IntentScores:
        cosines = _dot(self._vectors, vector)
        nearest = _nearest(cosines, self._voters)
        labels = self._labels[nearest]
        sums = np.bincount(labels, cosines[nearest], self._intent_count)
        votes = np.bincount(labels, minlength=self._intent_count)
        return IntentScores(int(np.lexsort((sums, votes))[-1]), sums.astype(float))


class Blend:
    """Logistic regression mixed with the nearest examples.

    Two voters say which intent fits best: a logistic regression over all examples, and a kernel
    ridge regression over the nearest few. The second is solved for each message, so memory
    stays linear in the examples. Votes favour some intent however far off the message is, so a
    score is the geometric mean of an intent's votes and its closeness to the message.
    """

    def __init__(
        self,
        texts: Sequence[str],
        vectors: Vectors,
        labels: Sequence[int],
        cache_dir: str | PathLike[str] | None,
    ) -> None:
        self._vectors, self._labels = vectors, np.array(labels)
        self._spelling = SpellingIndex(texts)
        self._local_count = int(np.clip(_LOCAL_SHARE * len(texts), _FEWEST_LOCAL, _MOST_LOCAL))
        is_small = len(texts) <= _MOST_FOR_ALL_PAIRS
        self._all_pairs = _pairs(vectors, self._spelling.among_all()) if is_small else None
        sizes = np.bincount(self._labels)[:, None]
        self._intent_count = len(sizes)
        starts = np.cumsum(sizes, axis=0) - sizes
        self._best_three = starts + np.minimum(np.arange(3), sizes - 1)

        key = hashlib.sha256(f"logistic {_INVERSE_PENALTY} {list(labels)}".encode())
        key.update(vectors.data)
        fitted = compute_cached(key.digest(), self._fit_logistic, cache_dir).reshape(len(sizes), -1)
        self._weights, self._biases = fitted[:, :-1], fitted[:, -1]

    def _fit_logistic(self) -> Vectors:
        with requires_extra("intents"):
            from sklearn.linear_model import LogisticRegression

        model = LogisticRegression(C=_INVERSE_PENALTY, max_iter=1000)
        with warnings.catch_warnings():
            # With few examples of each intent, scikit-learn warns that this may be a regression.
            warnings.filterwarnings("ignore", "The number of unique classes")
            model.fit(self._vectors, self._labels)
        fitted: Vectors = np.column_stack([model.coef_, model.intercept_])
        # With two intents, scikit-learn gives only the second one's row.
        return fitted if len(fitted) > 1 else np.vstack([0 * fitted, fitted])

    def weigh(self, text: str, vector: Vectors) -> IntentScores:
        likeness = _mix(_dot(self._vectors, vector), self._spelling.similarities(text))
        votes = (self._logistic_votes(vector) + self._local_votes(likeness)) / 2
        closeness = self._closeness(likeness)
        return IntentScores(int(np.argmax(votes * closeness)), votes, closeness)

    def _logistic_votes(self, vector: Vectors) -> Scores:
        logits = _dot(self._weights, vector) + self._biases
        odds: Scores = np.exp(logits - logits.max())
        return odds / float(odds.sum())

    def _local_votes(self, likeness: Scores) -> Scores:
        nearest = _nearest(likeness, self._local_count)
        if self._all_pairs is None:
            pairs = _pairs(self._vectors[nearest], self._spelling.among(nearest))
        else:
            pairs = self._all_pairs[nearest[:, None], nearest]
        shares = np.linalg.solve(pairs + _RIDGE * np.eye(len(nearest)), _kernel(likeness[nearest]))
        return np.bincount(self._labels[nearest], shares, self._intent_count).clip(0, 1)

    def _closeness(self, likeness: Scores) -> Scores:
        """For each intent, a weighted mean of the likeness of its three nearest examples."""
        # Likeness spans less than 4, so one sort ranks the examples within every intent.
        ranked = np.argsort(4 * self._labels - likeness)
        closeness: Scores = likeness[ranked[self._best_three]] @ _CLOSENESS_WEIGHTS
        return closeness.clip(0, 1)


class KernelRidge:
    """Kernel ridge regression over a few thousand examples. Far from them all, scores are 0."""

    def __init__(
        self,
        texts: Sequence[str],
        vectors: Vectors,
        labels: Sequence[str],
        cache_dir: str | PathLike[str] | None,
    ) -> None:
        readable = [row for row, vector in enumerate(vectors) if vector.any()]
        # Centring puts the cosines of different models on one scale.
        self._centre = vectors[readable].mean(axis=0)
        self._vectors = unit_rows(vectors[readable] - self._centre)
        self._spelling = SpellingIndex([texts[row] for row in readable])
        names, numbers = np.unique(np.array(labels)[readable], return_inverse=True)
        self._labels: list[str] = names.tolist()
        settings = ("ridge", _SPELLING_SHARE, _ACTS_SHARPNESS, _ACTS_RIDGE, texts, labels)
        key = hashlib.sha256(ascii(settings).encode() + vectors.tobytes()).digest()
        fitted = compute_cached(key, lambda: self._fit(np.eye(len(names))[numbers]), cache_dir)
        self._weights = fitted.reshape(len(names), -1)

    def _fit(self, targets: Scores) -> Vectors:
        likeness = _mix(self._vectors @ self._vectors.T, self._spelling.among_all())
        pairs = _kernel(likeness, _ACTS_SHARPNESS)
        pairs[np.diag_indices_from(pairs)] += _ACTS_RIDGE
        return np.linalg.solve(pairs, targets).T.astype(np.float32)

    def weigh(self, text: str, vector: Vectors) -> dict[str, float]:
        meaning = _dot(self._vectors, unit_rows(vector - self._centre))
        likeness = _kernel(_mix(meaning, self._spelling.similarities(text)), _ACTS_SHARPNESS)
        scores = _dot(self._weights, likeness.astype(np.float32))
        return dict(zip(self._labels, scores.tolist(), strict=True))


def _dot(rows: Vectors, vector: Vectors) -> Vectors:
    # With `@`, BLAS would wake a thread for each core, which costs more than it saves here.
    products: Vectors = np.einsum("ij,j->i", rows, vector)
    return products


def _nearest(likeness: Scores, count: int) -> Indices:
    count = min(count, len(likeness))
    return np.argpartition(likeness, -count)[-count:]


def _mix(meaning: Scores, spelling: Scores) -> Scores:
    return (1 - _SPELLING_SHARE) * meaning + _SPELLING_SHARE * spelling


def _pairs(vectors: Vectors, spelling: Scores) -> Scores:
    return _kernel(_mix(vectors @ vectors.T, spelling))


def _kernel(likeness: Scores, sharpness: float = _KERNEL_SHARPNESS) -> Scores:
    kernel: Scores = np.exp(sharpness * (likeness - 1))
    return kernel
