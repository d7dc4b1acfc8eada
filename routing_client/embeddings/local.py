"""An embedding model in this process. Everything here blocks."""

import logging
import os
import re
import threading
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean
from typing import Any, Literal, TypeAlias

from routing_client.embeddings.engines import DEFAULT_MODEL as DEFAULT_MODEL
from routing_client.embeddings.engines import EmbeddingEngine, OnnxEngine, TorchEngine, onnx_models
from routing_client.embeddings.vectors import Vectors, clip, unit_rows
from routing_history.forks import MAX_WAIT, fork_safe

Role: TypeAlias = Literal["similarity", "query", "document"]

logger = logging.getLogger(__name__)

MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

# Models that were trained with prefixes, and whose files do not say so.
_PREFIXES: dict[str, dict[Role, str]] = {
    r"\be5-(small|base|large)(?!.*instruct)": {
        "similarity": "query: ",
        "query": "query: ",
        "document": "passage: ",
    },
    r"nomic-embed-text": {
        "similarity": "classification: ",
        "query": "search_query: ",
        "document": "search_document: ",
    },
}
# An English model knows a script's letters, at most a few hundred. One that reads it knows words.
_PIECES_OF_A_KNOWN_SCRIPT = 500
# The English model knows over 90% of the words in English chats, and under half in German ones.
_KNOWN_IN_ENGLISH = 0.65
_SAMPLE = 500
_LOADING = fork_safe(threading.Lock(), wait=MAX_WAIT)


class LocalEmbedder:
    """A model from the Hugging Face Hub or from a folder. It is loaded on first use.

    Args:
        model: Its name, or its folder.
        role: What the texts are. Some models put a prefix before a query or a document.
    """

    def __init__(self, model: str = DEFAULT_MODEL, role: Role = "similarity") -> None:
        folder = Path(model).expanduser()
        self.model = str(folder.resolve()) if folder.is_dir() else model
        self._role = role
        self._prefers_torch = folder.is_dir() or (
            model.startswith("sentence-transformers/") and bool(find_spec("sentence_transformers"))
        )
        self.name = self.model
        if folder.is_dir():  # It may be trained further, and its old vectors must not be reused.
            self.name += f" of {max((f.stat().st_mtime for f in folder.iterdir()), default=0)}"
        if self._prefers_torch or role != "similarity" or _known_prefix(model, role):
            self.name += f" for {role}"

    def __repr__(self) -> str:
        return f"LocalEmbedder({self.model!r})"

    def for_role(self, role: Role) -> "LocalEmbedder":
        return self if self.model == DEFAULT_MODEL else LocalEmbedder(self.model, role)

    def embed(self, texts: Sequence[str]) -> Vectors:
        clipped, engine = list(map(clip, texts)), self._engine
        prefix = engine.prefix(self._role) or _known_prefix(self.model, self._role)
        vectors = engine.encode(
            [text if self._can_read(text) else None for text in clipped], prefix
        )
        return unit_rows(vectors)

    def share_of_known_words(self, text: str) -> float:
        """A model spells out the words of a language that it never learned, piece by piece."""
        words, tokenizer = re.findall(r"[^\W\d_]+", clip(text).lower()), self._engine.tokenizer
        return fmean([tokenizer.token_to_id(word) is not None for word in words] or [1])

    @cached_property
    def _engine(self) -> EmbeddingEngine:
        with _LOADING:
            return _load(self.model, self._prefers_torch)

    def _can_read(self, text: str) -> bool:
        """Texts in a script that a model never learned all look alike to it, as do emoji."""
        if text.isascii():
            return any(map(str.isalnum, text))
        scripts = [_script_of(c) for c in text if c.isalpha()]
        if not scripts:
            return any(c.isascii() and c.isdigit() for c in text)
        known = _known_scripts(self._engine.tokenizer) if set(scripts) != {"LATIN"} else {"LATIN"}
        return 2 * sum(script in known for script in scripts) > len(scripts)


class DefaultEmbedder:
    """The English model, or the multilingual one if most of these texts are in another language."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._sample = texts[:: len(texts) // _SAMPLE + 1]

    def __repr__(self) -> str:
        return "DefaultEmbedder()"

    @property
    def name(self) -> str:
        return self._chosen.name

    def embed(self, texts: Sequence[str]) -> Vectors:
        return self._chosen.embed(texts)

    @cached_property
    def _chosen(self) -> LocalEmbedder:
        english = LocalEmbedder()
        # A word or two that the model lacks, such as "chargeback", may as well be English.
        telling = [text for text in self._sample if len(text.split()) > 2 or not text.isascii()]
        foreign = sum(english.share_of_known_words(text) < _KNOWN_IN_ENGLISH for text in telling)
        if 2 * foreign <= len(telling):
            return english
        logger.info("Most texts are not in English, so %s embeds them", MULTILINGUAL_MODEL)
        return LocalEmbedder(MULTILINGUAL_MODEL)


def _script_of(letter: str) -> str:
    return unicodedata.name(letter, "").partition(" ")[0]


@cache
def _load(model: str, prefers_torch: bool) -> EmbeddingEngine:
    for switch in ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY"):
        os.environ.setdefault(switch, "1")  # onnxruntime reads its switch on import
    is_light = not prefers_torch and model.lower() in onnx_models()
    return OnnxEngine(model) if is_light else TorchEngine(model)


def _known_prefix(model: str, role: Role) -> str:
    known = (roles for family, roles in _PREFIXES.items() if re.search(family, model.lower()))
    return next(known, {}).get(role, "")


@cache
def _known_scripts(tokenizer: Any) -> set[str]:
    pieces = tokenizer.decode_batch([[token] for token in range(tokenizer.get_vocab_size())])
    words = {piece.strip("# ") for piece in pieces}
    counts = Counter(_script_of(word[0]) for word in words if word[:1].isalpha())
    return {script for script, count in counts.items() if count >= _PIECES_OF_A_KNOWN_SCRIPT}
