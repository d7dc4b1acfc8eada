"""Finding passages for a turn that no curated answer covers."""

import re
import threading
from collections.abc import Awaitable, Callable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from routing_adapters.capabilities import offers
from routing_adapters.threads import call_function
from routing_client.core.text_files import find_files, read_text
from routing_client.embeddings.models import DEFAULT_MODEL, Embedder, Vectors, resolve_embedder
from routing_history.errors import ConfigurationError, InvalidInputError
from routing_history.messages import Passage

Found: TypeAlias = Sequence[Passage] | Awaitable[Sequence[Passage]]

MAX_PASSAGES = 200_000
_PASSAGE_CHARACTERS = 800
_SUFFIXES = (".md", ".markdown", ".txt")
_FRONT_MATTER = re.compile(r"\A---\n\w+:.*?\n---\n", re.DOTALL)
_HEADING = re.compile(r"(#{1,6})[ \t]+(\S.{0,200})")
_BREAKS = (r"\n\s*\n", r"[.!?]\s", r"\n", r"\s")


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
    """Searches the Markdown and text files in a folder by meaning.

    Args:
        folder: Its files are read now, and embedded by `prepare()` or else by the first query.
        limit: The most passages for one query.
        min_score: The least cosine between a passage and the query.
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
        embedder: str | Embedder = DEFAULT_MODEL,
        cache_dir: str | PathLike[str] | None = None,
    ) -> None:
        if not isinstance(limit, int) or limit < 1:
            raise ConfigurationError(f"`limit` must be at least 1, not {limit!r}.")
        if not isinstance(min_score, int | float) or not min_score <= 1:
            raise ConfigurationError(f"`min_score` is a cosine, at most 1, not {min_score!r}.")
        self._limit, self._min_score, self._cache_dir = limit, min_score, cache_dir
        self._embedder = resolve_embedder(embedder)
        self._passages = _read_folder(Path(folder).expanduser())
        self._vectors: Vectors | None = None
        self._embedding = threading.Lock()

    def prepare(self) -> None:
        """Embed the passages now, so that the first turn need not. It blocks."""
        self._index()

    def retrieve(self, query: str) -> list[Passage]:
        """The nearest passages, best first, each under its file's path within the folder."""
        cosines = self._index() @ self._embedder.embed([query])[0]
        return [
            Passage(source=source, text=text, score=round(float(cosines[number]), 4))
            for number in (-cosines).argsort(kind="stable")[: self._limit]
            if cosines[number] >= self._min_score and cosines[number] > 0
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


def _read_folder(folder: Path) -> list[tuple[str, str]]:
    if not folder.is_dir():
        raise InvalidInputError(f"{folder} is not a folder. Name the one that holds the documents.")
    passages: list[tuple[str, str]] = []
    for file in find_files(folder, _SUFFIXES):
        source = file.relative_to(folder).as_posix()
        passages += ((source, text) for text in _split(read_text(file)))
        if len(passages) > MAX_PASSAGES:
            raise InvalidInputError(
                f"{folder} holds more than the limit of {MAX_PASSAGES:,} passages. Put them in a "
                "search engine, and pass a retriever that asks it."
            )
    if not passages:
        raise InvalidInputError(f"{folder} holds no text in {', '.join(_SUFFIXES)} files.")
    return passages


def _split(document: str) -> Iterator[str]:
    """Passages that each keep to one section, and open with the headings above it."""
    for headings, body in _sections(_FRONT_MATTER.sub("", document)):
        for text in _pack(body.strip()):
            yield f"{headings}\n{text}".strip()


def _sections(document: str) -> Iterator[tuple[str, str]]:
    headings: dict[int, str] = {}
    body: list[str] = []
    in_code = False
    for line in document.split("\n"):
        in_code ^= line.lstrip().startswith(("```", "~~~"))
        if in_code or not (heading := _HEADING.fullmatch(line)):
            body.append(line)
            continue
        yield " > ".join(headings.values()), "\n".join(body)
        level, body = len(heading[1]), []
        headings = {n: title for n, title in headings.items() if n < level}
        headings[level] = heading[2].strip()
    yield " > ".join(headings.values()), "\n".join(body)


def _pack(text: str) -> Iterator[str]:
    """Pieces of at most a passage's length, each cut at the strongest break in its second half."""
    start = 0
    while len(text) - start > _PASSAGE_CHARACTERS:
        middle, end = start + _PASSAGE_CHARACTERS // 2, start + _PASSAGE_CHARACTERS
        cuts = ([m.end() for m in re.finditer(pattern, text[middle:end])] for pattern in _BREAKS)
        cut = next((middle + found[-1] for found in cuts if found), end)
        if piece := text[start:cut].strip():
            yield piece
        start = cut
    if text[start:]:
        yield text[start:]
