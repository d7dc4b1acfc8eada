"""What a short message does in a conversation: it agrees, refuses, hesitates or follows up.

An embedding model says so, after it has learnt the examples in dialog_acts.toml. Everything here
blocks.
"""

import re
import threading
import tomllib
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from os import PathLike
from typing import TYPE_CHECKING, Literal, TypeAlias

from routing_client.embeddings.vectors import clip
from routing_history.forks import MAX_WAIT, fork_safe

if TYPE_CHECKING:
    from routing_client.embeddings.models import Embedder
    from routing_client.policies.intents.methods import KernelRidge

Stance: TypeAlias = Literal["yes", "no", "unsure"]
Scores: TypeAlias = Mapping[str, float]

MAX_CHARACTERS = 120
"""A longer message stands alone, and is no plain answer."""

_STANCES: tuple[Stance, ...] = ("yes", "no", "unsure")
_ORDERS = ("book", "buy", "send", "pay", "delete", "cancel")
# Chosen on the validation splits of CLINC150 and of benchmarks/data.
_CERTAIN, _SURE, _LIKELY, _POSSIBLE = 0.8, 0.52, 0.45, 0.25

_WORD = re.compile(r"(?:[^\W_]|[\u0900-\u0eff])+(?:'\w+)?")  # The range holds Asian vowel signs.
_CLAUSE_END = re.compile(r"[,.;:!\n。、،؛]| - ")
_DOUBT = re.compile(r"[?¿؟]|\.\s?\.|。。|:-?[(/]")
_APPROVING_SIGNS = frozenset("👍👌✅🙏😊🙂")

_FITTING = fork_safe(threading.Lock(), wait=MAX_WAIT)
_fitted: dict[str, "KernelRidge"] = {}


@dataclass(frozen=True, slots=True)
class YesOrNo:
    """How a text answers a yes-or-no question."""

    stance: Stance | None = None
    is_plain_yes: bool = False
    """It says yes, and says nothing else."""
    is_certain: bool = False
    """A plain yes so near the examples that it can hardly be an idiom for no."""


class DialogActs:
    """With no embedder, it knows only its own examples, word for word."""

    def __init__(
        self, embedder: "Embedder | None", cache_dir: str | PathLike[str] | None = None
    ) -> None:
        self._embedder, self._cache_dir = embedder, cache_dir
        # A responder and a router ask about the same texts in turn.
        self._scores_of_words = lru_cache(maxsize=64)(self._weigh)

    def prepare(self) -> None:
        if self._embedder:
            self._model(self._embedder)

    def scores(self, text: str) -> Scores:
        """For each act, from about 0 to 1. It is empty for a text that cannot be read."""
        return self._scores_of_words(_words(text)) if len(text) <= MAX_CHARACTERS else {}

    def answer(self, text: str, question: str = "") -> YesOrNo:
        """The question decides whether an order, such as "cancel it", is a yes."""
        text = clip(text)
        if not (whole := self.scores(text)):
            return YesOrNo()
        parts = list(filter(_words, _CLAUSE_END.split(text)))
        clauses = list(map(self.scores, parts)) if len(parts) > 1 else [whole]
        has_order = any(_likeliest(each, _POSSIBLE) in _ORDERS for each in (whole, *clauses))
        offer = self._offer(question) if has_order else None
        if offer == "cancel" and "yes" not in (_likeliest(each, _LIKELY) for each in clauses):
            return YesOrNo("unsure")  # It is also the word for backing out.
        whole, *clauses = (_as_stances(each, offer) for each in (whole, *clauses))
        is_doubtful = _DOUBT.search(text)
        if not is_doubtful and _has_only_words(text) and _is_plain_yes(whole, clauses):
            return YesOrNo(
                "yes", True, is_certain=max(c.get("yes", 0) for c in clauses) >= _CERTAIN
            )
        found = {_likeliest(each, _LIKELY) for each in (whole, *clauses)}
        stances = [stance for stance in _STANCES if stance in found]
        if "yes" in stances and (is_doubtful or len(stances) > 1):
            return YesOrNo("unsure")
        return YesOrNo(stances[-1] if stances else None)

    def stance_of_example(self, text: str) -> Stance | None:
        """An intent's example answers no known question, so an order in it says little."""
        acts = {_likeliest(self.scores(part), _LIKELY) for part in _CLAUSE_END.split(text)}
        if acts <= {"yes", "courtesy", None, *_ORDERS} and "yes" in acts:
            return None if _DOUBT.search(text) else "yes"
        return "no" if acts & {"no", "cancel"} else "unsure" if "unsure" in acts else None

    def _offer(self, question: str) -> str | None:
        """What the question offers to do, if that is one of the orders and no other."""
        asked = re.split(r"(?<=[.!?。؟])\s+|\n", clip(question[-2 * MAX_CHARACTERS :]))[-1]
        scores = self.scores(asked)
        (second, _), (first, order) = sorted((scores.get(each, 0), each) for each in _ORDERS)[-2:]
        return order if first >= max(_POSSIBLE / 2, 2 * second) else None

    def _weigh(self, words: str) -> Scores:
        if act := _acts_by_letters().get(_letters(words)):
            return {act: 1}
        if not (words and self._embedder):
            return {}
        (vector,) = self._embedder.embed([words])
        return self._model(self._embedder).weigh(words, vector) if vector.any() else {}

    def _model(self, embedder: "Embedder") -> "KernelRidge":
        from routing_client.embeddings.cache import embed_cached
        from routing_client.policies.intents.methods import KernelRidge

        with _FITTING:
            if embedder.name not in _fitted:
                texts, acts = list(_examples()), list(_examples().values())
                vectors = embed_cached(embedder, texts, cache_dir=self._cache_dir)
                _fitted[embedder.name] = KernelRidge(texts, vectors, acts, self._cache_dir)
            return _fitted[embedder.name]


def _is_plain_yes(whole: Scores, clauses: list[Scores]) -> bool:
    """Each clause is judged too, since "yes, but on Friday" is mostly a yes."""

    def assent(scores: Scores) -> float:
        return scores.get("yes", 0) + scores.get("courtesy", 0)

    return (
        min(map(assent, [whole, *clauses])) >= _LIKELY
        and _likeliest(whole, _POSSIBLE) in ("yes", "courtesy")
        and any(_likeliest(each, _SURE) == "yes" for each in clauses)
    )


def _as_stances(scores: Scores, offer: str | None) -> Scores:
    merged: dict[str, float] = {}
    for act, score in scores.items():
        stance = "yes" if act == offer else "no" if act == "cancel" else act
        merged[stance] = merged.get(stance, 0) + score
    return merged


def _likeliest(scores: Scores, least: float) -> str | None:
    act = max(scores, key=scores.__getitem__, default=None)
    return act if act and scores[act] >= least else None


def _has_only_words(text: str) -> bool:
    """A number may be a change to the offer, and an emoji may turn its meaning around."""
    signs = (c for c in text if unicodedata.category(c) in ("Nd", "So"))
    return _APPROVING_SIGNS.issuperset(signs)


def _words(text: str) -> str:
    bare = re.sub("[\u064b-\u0652]", "", clip(text).casefold())  # Arabic's vowels are optional.
    return " ".join(_WORD.findall(re.sub(r"([a-zí])\1{2,}", r"\1", bare)))  # As in "yesss".


@cache
def _examples() -> dict[str, str]:
    acts = tomllib.loads(files(__package__).joinpath("dialog_acts.toml").read_text("utf-8"))
    return {
        _words(text): act
        for act, languages in acts.items()
        for block in languages.values()
        for text in re.split(r"[|\n]", block)
    }


def _letters(words: str) -> str:
    """People leave out accents and hamzas, which an embedding model takes for other words."""
    return "".join(c for c in unicodedata.normalize("NFD", words) if not unicodedata.combining(c))


@cache
def _acts_by_letters() -> dict[str, str]:
    return {_letters(words): act for words, act in _examples().items()}
