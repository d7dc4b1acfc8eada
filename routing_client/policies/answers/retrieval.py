"""Finding passages for a turn that no curated answer covers."""

import heapq
import threading
from collections.abc import Awaitable, Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from routing_adapters.capabilities import offers
from routing_adapters.threads import call_function
from routing_client.embeddings.local import LocalEmbedder
from routing_client.embeddings.models import Embedder, resolve_embedder
from routing_client.embeddings.vectors import Vectors
from routing_client.policies.answers.documents import read_folder
from routing_client.policies.answers.keywords import KeywordIndex
from routing_history.errors import ConfigurationError
from routing_history.messages import Passage

Found: TypeAlias = Sequence[Passage] | Awaitable[Sequence[Passage]]

_KEYWORD_WEIGHT = 0.3
_MOST_OF_THE_QUERY = 0.5


class Retriever(Protocol):
    """Finds what a model should read before it answers. A plain function will do as well."""

    def retrieve(self, query: str, /) -> Found:
        """The passages for a user's message, best first. It may block, or be async."""


AnyRetriever: TypeAlias = Retriever | Callable[[str], Found]


def check_retriever(retriever: AnyRetriever) -> None:
    if not (offers(retriever, Retriever) or callable(retriever)):
        raise ConfigurationError(
            f"{retriever!r} is not a retriever. Pass `FolderRetriever(folder)`, an object with "
            "`retrieve(query)`, or a function."
        )


async def retrieve(retriever: AnyRetriever, query: str) -> tuple[Passage, ...]:
    if not query.strip():
        return ()
    function: Any = retriever.retrieve if offers(retriever, Retriever) else retriever
    passages = tuple(await call_function(function, query) or ())
    if not all(isinstance(passage, Passage) for passage in passages):
        raise ConfigurationError("A retriever must return a list of `Passage(source=, text=)`.")
    return passages


class FolderRetriever:
    """Searches a folder's Markdown, text, HTML and PDF files, by meaning and by keyword.

    Args:
        folder: Its files are read now, and embedded by `prepare()` or else by the first query.
        limit: The most passages for one query.
        min_score: The least cosine between a passage and the query, unless the passage has a code
            or most of the words from the query.
        embedder: An embedding model's name, or an `Embedder`.
        cache_dir: Where the passages' vectors are kept. The default is the user's cache folder.

    Raises:
        InvalidInputError: The folder is missing, holds no text or holds too much.
        ConfigurationError: `limit` or `min_score` is out of range.
    """

    def __init__(
        self,
        folder: str | PathLike[str],
        *,
        limit: int = 3,
        min_score: float = 0.25,
        embedder: str | Embedder | None = None,
        cache_dir: str | PathLike[str] | None = None,
    ) -> None:
        if not isinstance(limit, int) or limit < 1:
            raise ConfigurationError(f"`limit` must be at least 1, not {limit!r}.")
        if not isinstance(min_score, int | float) or not min_score <= 1:
            raise ConfigurationError(f"`min_score` is a cosine, at most 1, not {min_score!r}.")
        self._limit, self._min_score, self._cache_dir = limit, min_score, cache_dir
        self._passages = read_folder(Path(folder).expanduser())
        texts = [text for _, text in self._passages]
        self._embedder = self._query_embedder = model = resolve_embedder(embedder, texts)
        if isinstance(model, LocalEmbedder):
            self._embedder, self._query_embedder = (
                model.for_role("document"),
                model.for_role("query"),
            )
        self._keywords = KeywordIndex(texts)
        self._vectors: Vectors | None = None
        self._embedding = threading.Lock()

    def prepare(self) -> None:
        """Embed the passages now, so that the first turn need not. It blocks."""
        self._index()

    def retrieve(self, query: str) -> list[Passage]:
        """The nearest passages, best first, each under its file's path within the folder."""
        cosines = self._index() @ self._query_embedder.embed([query])[0]
        shares, codes = self._keywords.search(query)
        found = {*((cosines >= self._min_score) & (cosines > 0)).nonzero()[0].tolist(), *codes}
        found |= {number for number, share in shares.items() if share > _MOST_OF_THE_QUERY}

        def rank(number: int) -> tuple[float, ...]:
            return (
                -codes[number],
                -cosines[number] - _KEYWORD_WEIGHT * shares.get(number, 0),
                number,
            )

        return [
            Passage(source=source, text=text, score=round(float(cosines[number]), 4))
            for number in heapq.nsmallest(self._limit, found, rank)
            for source, text in [self._passages[number]]
        ]

    def _index(self) -> Vectors:
        from routing_client.embeddings.cache import embed_cached

        with self._embedding:
            if self._vectors is None:
                texts = [text for _, text in self._passages]
                self._vectors = embed_cached(
                    self._embedder, texts, cache_dir=self._cache_dir, label="Embedding documents"
                )
            return self._vectors
