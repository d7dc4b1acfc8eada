"""What routers and responders need from a classifier, ours or the user's own."""

import difflib
import math
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Protocol, TypeAlias, TypeVar

from routing_adapters.capabilities import offers
from routing_adapters.threads import call_function
from routing_client.policies.intents.dialog_acts import DialogActs
from routing_history.errors import ConfigurationError

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Prediction:
    """A text's best intent. It is None, with confidence 0, if the model cannot read the text."""

    intent: str | None
    confidence: float
    _score: Callable[[Collection[str]], float] | None = field(
        default=None, repr=False, compare=False
    )

    def score(self, *intents: str) -> float:
        """The score of any intent, or of several taken as one, on the scale of `confidence`."""
        if self._score:
            return self._score(intents)
        return self.confidence if self.intent in intents else 0.0


@dataclass(frozen=True, slots=True)
class Thresholds:
    """Untuned thresholds, which lean towards passing on. These are for scores from 0 to 1."""

    route: float = 0.4
    answer: float = 0.6
    refusal: float = 0.5


class SupportsPredict(Protocol):
    def predict(self, text: str, /) -> Any:
        """The text's intent and confidence. It may block, or be async."""


class HasIntents(Protocol):
    @property
    def intents(self) -> Collection[str]:
        """Every intent's name, so that a misspelt one is caught before the first turn."""


class HasDefaultThresholds(Protocol):
    @property
    def default_thresholds(self) -> Thresholds:
        """The thresholds that suit this classifier's scale."""


Classifier: TypeAlias = SupportsPredict | Callable[[str], Any]
"""It gives something with `.intent` and `.confidence`, a pair of them, Rasa's parse result,
an intent's name or None."""


def check_classifier(classifier: Classifier) -> None:
    if not (offers(classifier, SupportsPredict) or callable(classifier)):
        raise ConfigurationError(
            f"{classifier!r} is not a classifier. Pass `IntentClassifier.from_file(path)`, an "
            "object with `predict(text)`, or a function."
        )


async def classify(classifier: Classifier, text: str) -> Prediction:
    """Ask any classifier, off the event loop if it blocks."""
    predict: Any = classifier.predict if offers(classifier, SupportsPredict) else classifier
    match result := await call_function(predict, text):
        case Prediction():
            return result
        case {"intent": {"name": None | str() as intent, "confidence": Real() as confidence}}:
            return _from_rasa(result, intent, float(confidence))
        case None | str():
            return Prediction(result, float(result is not None))
        case (
            object(intent=None | str() as intent, confidence=confidence)
            | {"intent": None | str() as intent, "confidence": confidence}
            | [None | str() as intent, confidence]
        ) if isinstance(confidence, Real) and not math.isnan(confidence):
            return Prediction(intent, float(confidence))
    raise ConfigurationError(
        f"The classifier returned {result!r}. Return `Prediction(intent, confidence)`, with a "
        "name and a number."
    )


def _from_rasa(parsed: Mapping[str, Any], intent: str | None, confidence: float) -> Prediction:
    if intent in (None, "nlu_fallback"):
        return Prediction(None, 0.0)
    scores = {each["name"]: each["confidence"] for each in parsed.get("intent_ranking") or ()}
    scores[intent] = confidence
    return Prediction(intent, confidence, lambda intents: sum(scores.get(i, 0) for i in intents))


def default_thresholds(classifier: Classifier) -> Thresholds:
    if offers(classifier, HasDefaultThresholds):
        return classifier.default_thresholds
    return Thresholds()


def dialog_acts_of(classifier: Classifier) -> DialogActs:
    if isinstance(acts := getattr(classifier, "dialog_acts", None), DialogActs):
        return acts
    return DialogActs(None)


def choose_threshold(chosen: float | None, default: float) -> float:
    if chosen is None:
        return default
    if not isinstance(chosen, Real) or not chosen >= 0:
        raise ConfigurationError(f"A threshold must be a number from 0 up, not {chosen!r}.")
    return float(chosen)


def expand_intents(table: Mapping[str, T], classifier: Classifier, where: str) -> dict[str, T]:
    """`table` under the classifier's names, where Rasa's `faq` stands for every `faq/topic`."""
    if not offers(classifier, HasIntents):
        return dict(table)
    groups = {name: name.partition("/")[0] for name in classifier.intents}
    for name in table:
        if name not in groups and name not in groups.values():
            raise ConfigurationError(
                f"The classifier has no intent {name!r}, which is named in {where}. "
                + _suggest(str(name), groups)
            )
    return {
        name: table[name if name in table else group]
        for name, group in groups.items()
        if name in table or group in table
    }


def _suggest(name: str, known: Iterable[str]) -> str:
    by_case = {intent.casefold(): intent for intent in known}
    if close := difflib.get_close_matches(name.casefold(), by_case, n=1):
        return f"Did you mean {by_case[close[0]]!r}?"
    shown = ", ".join(map(repr, list(by_case.values())[:20])) + (", ..." * (len(by_case) > 20))
    return f"Add examples for it, or use one of: {shown}."
