"""The intent classifier."""

import logging
import statistics
import threading
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache, partial
from os import PathLike
from typing import TYPE_CHECKING, Literal, Self, TypeAlias, get_args

from routing_client.embeddings.local import MULTILINGUAL_MODEL
from routing_client.embeddings.models import Embedder, OpenAIEmbedder, resolve_embedder
from routing_client.embeddings.vectors import Vectors, centre_of, clip, unit_rows
from routing_client.policies.intents.contract import Prediction, Thresholds
from routing_client.policies.intents.dialog_acts import DialogActs
from routing_client.policies.intents.example_formats import Example
from routing_client.policies.intents.examples import labelled_examples, read_examples
from routing_history.errors import ConfigurationError, InvalidInputError

if TYPE_CHECKING:
    from routing_client.policies.intents.methods import Blend, Neighbours

Method: TypeAlias = Literal["blend", "neighbours"]

logger = logging.getLogger(__name__)

MAX_INTENTS = 2000
_COSINE_OF_A_CROWD = 0.5
_VOTERS = 5
_THRESHOLDS_PER_VOTE = (0.3, 0.55, 0.35)  # These are to route, to answer and to refuse.


class IntentClassifier:
    """Finds a text's intent from examples, which `prepare()` or the first prediction embeds.

    Args:
        examples: `{intent: [texts]}`, or (text, intent) pairs.
        method: "blend" scores from 0 to 1. "neighbours" scores the summed cosine of the winning
            intent among the five nearest examples, from 0 to 5.
        embedder: An embedding model's name or folder, or an `Embedder`. The default suits the
            examples' language.
        cache_dir: Where the examples' vectors are kept. The default is the user's cache folder.

    Raises:
        InvalidInputError: The examples are malformed, or have too few or too many intents.
        ConfigurationError: The method is unknown, or the model cannot read the examples.
    """

    def __init__(
        self,
        examples: Mapping[str, Iterable[str]] | Iterable[tuple[str, str | None]],
        *,
        method: Method = "blend",
        embedder: str | Embedder | None = None,
        cache_dir: str | PathLike[str] | None = None,
    ) -> None:
        if method not in get_args(Method):
            raise ConfigurationError(f'There is no method {method!r}. Use "blend" or "neighbours".')
        self.method = method
        self.examples = labelled_examples(examples)
        self.embedder = resolve_embedder(embedder, [text for text, _ in self.examples])
        self.cache_dir = cache_dir
        self.dialog_acts = DialogActs(self.embedder, cache_dir)
        sizes = Counter(intent for _, intent in self.examples)
        if not 2 <= len(sizes) <= MAX_INTENTS:
            raise InvalidInputError(
                f"A classifier needs examples of 2 to {MAX_INTENTS:,} intents, and these have "
                f"{len(sizes):,}. Check that each text is paired with its intent's name."
            )
        self.intents = tuple(sorted(sizes))
        self.default_thresholds = Thresholds()
        if method == "neighbours":
            # An intent of three examples can win no more than three of the votes.
            votes = min(_VOTERS, statistics.median(sizes.values()))
            scaled = (round(cosine * votes, 2) for cosine in _THRESHOLDS_PER_VOTE)
            self.default_thresholds = Thresholds(*scaled)
        self._numbers = {intent: number for number, intent in enumerate(self.intents)}
        self._fitted: Blend | Neighbours | None = None
        self._centre: Vectors | None = None
        self._fitting = threading.Lock()
        # A responder and a router that share a classifier ask about the same text in turn.
        self._predict_once = lru_cache(maxsize=32)(self._embed_and_predict)

    @classmethod
    def from_file(
        cls,
        path: str | PathLike[str],
        *more_paths: str | PathLike[str],
        method: Method = "blend",
        embedder: str | Embedder | None = None,
        cache_dir: str | PathLike[str] | None = None,
    ) -> Self:
        """Read examples from Rasa NLU YAML, CSV, TSV, JSON or YAML files, or folders of them.

        Raises:
            InvalidInputError: A file cannot be read, is malformed or holds no examples.
        """
        examples = read_examples(path, *more_paths)
        return cls(examples, method=method, embedder=embedder, cache_dir=cache_dir)

    def __repr__(self) -> str:
        sizes = f"{len(self.intents)} intents, {len(self.examples)} examples"
        return f"<IntentClassifier: {sizes}, {self.method}>"

    def prepare(self) -> None:
        """Load the model and learn the examples now, so that the first turn need not. It blocks."""
        self._method()
        self.dialog_acts.prepare()
        self.embedder.embed([self.examples[0][0]])

    def predict(self, text: str) -> Prediction:
        """The best intent and its confidence. It blocks, and is safe to call from many threads."""
        if not isinstance(text, str):
            raise InvalidInputError(f"`predict` takes one text, not a {type(text).__name__}.")
        return self._predict_once(clip(text))

    def _embed_and_predict(self, text: str) -> Prediction:
        return self._predict_embedded(text, self.embedder.embed([text])[0])

    def _predict_embedded(self, text: str, vector: Vectors) -> Prediction:
        method = self._method()
        if not vector.any():
            return Prediction(None, 0.0)
        scores = method.weigh(text, self._centred(vector))

        def score(intents: Collection[str]) -> float:
            return scores.score([self._numbers[i] for i in intents if i in self._numbers])

        return Prediction(self.intents[scores.winner], scores.score([scores.winner]), score)

    def _method(self) -> "Blend | Neighbours":
        with self._fitting:
            self._fitted = self._fitted or self._fit()
            return self._fitted

    def _fit(self) -> "Blend | Neighbours":
        from routing_client.embeddings.cache import embed_cached
        from routing_client.policies.intents.methods import Blend, Neighbours

        texts = [text for text, _ in self.examples]
        labels = [self._numbers[intent] for _, intent in self.examples]
        vectors = embed_cached(self.embedder, texts, cache_dir=self.cache_dir)
        self._check_readable(vectors)
        mean = vectors.mean(axis=0)
        # A local model centres itself. An endpoint is probed only if the examples all look alike.
        if isinstance(self.embedder, OpenAIEmbedder) and mean @ mean > _COSINE_OF_A_CROWD:
            self._centre = centre_of(partial(embed_cached, self.embedder, cache_dir=self.cache_dir))
            vectors = self._centred(vectors)
        if self.method == "neighbours":
            return Neighbours(vectors, labels, _VOTERS)
        return Blend(texts, vectors, labels, self.cache_dir)

    def _centred(self, vectors: Vectors) -> Vectors:
        if self._centre is None:
            return vectors
        return unit_rows(vectors - self._centre * vectors.any(axis=-1, keepdims=True))

    def _check_readable(self, vectors: Vectors) -> None:
        unread = [self.examples[row] for row in (vectors == 0).all(axis=1).nonzero()[0]]
        if 2 * len(unread) > len(self.examples):
            raise ConfigurationError(
                f"{self.embedder.name} cannot read {len(unread)} of the {len(self.examples)} "
                f"examples, such as {unread[0][0]!r:.100}. Choose a multilingual embedding model, "
                f"such as {MULTILINGUAL_MODEL}."
            )
        if unread:
            # A stray emoji among the examples is common, and harms nothing.
            logger.log(
                logging.WARNING if 10 * len(unread) > len(self.examples) else logging.INFO,
                "%s cannot read %d of the %d examples, such as %r, so texts like them get no "
                "intent. For another script, choose a multilingual embedding model.",
                self.embedder.name,
                len(unread),
                len(self.examples),
                unread[0][0],
            )


def predict_examples(classifier: IntentClassifier, examples: list[Example]) -> list[Prediction]:
    """Predictions for a labelled set, whose vectors are cached for the next evaluation."""
    from routing_client.embeddings.cache import embed_cached

    texts = [text for text, _ in examples]
    vectors = embed_cached(
        classifier.embedder, texts, cache_dir=classifier.cache_dir, label="Embedding test texts"
    )
    return list(map(classifier._predict_embedded, texts, vectors))
