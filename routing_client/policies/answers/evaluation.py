"""Measuring a responder on labelled messages, and choosing its thresholds."""

import copy
import math
import random
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from routing_client.policies.answers.responder import PartialIntentResponder
from routing_client.policies.intents.classifier import IntentClassifier, predict_examples
from routing_client.policies.intents.contract import Prediction
from routing_client.policies.intents.example_formats import Example
from routing_client.policies.intents.examples import plain_label
from routing_history.errors import InvalidInputError

_FOLDS = 5
_STEPS_PER_UNIT = 100


@dataclass(frozen=True, slots=True)
class Case:
    """A message that the classifier has not learned from. `expected` is None if out of scope."""

    text: str
    expected: str | None
    prediction: Prediction


@dataclass(frozen=True, slots=True)
class Point:
    """How the curated answers, or the refusals, fare at one threshold."""

    threshold: float
    given: int
    right: int
    deserved: int

    @property
    def precision(self) -> float | None:
        return self.right / self.given if self.given else None

    @property
    def recall(self) -> float | None:
        return self.right / self.deserved if self.deserved else None

    @property
    def cautious_precision(self) -> float:
        """The precision less one standard error, since new messages fare a little worse."""
        precision = self.precision or 0
        return precision - math.sqrt(precision * (1 - precision) / (self.given or 1))


def validate(classifier: IntentClassifier, examples: list[Example]) -> list[Case]:
    """Classify held-out messages. A label that is not one of the intents means out of scope."""
    intents = {plain_label(name): name for name in classifier.intents}
    intents |= {name: name for name in classifier.intents}
    labels = (label or "" for _, label in examples)
    expected = [intents.get(label) or intents.get(plain_label(label)) for label in labels]
    if not any(expected):
        raise InvalidInputError(
            "None of the validation messages is labelled with one of the classifier's intents, "
            f"such as {classifier.intents[0]!r}. Check that it is the right file."
        )
    texts = [text for text, _ in examples]
    return list(map(Case, texts, expected, predict_examples(classifier, examples)))


def cross_validate(classifier: IntentClassifier) -> list[Case]:
    """Classify each example with a classifier that has learned four fifths of the others."""
    by_intent: defaultdict[str, list[Example]] = defaultdict(list)
    for example in random.Random(0).sample(classifier.examples, len(classifier.examples)):
        by_intent[example[1]].append(example)
    # An intent's only example is never held out, since nothing would be left to learn it from.
    dealt = [example for group in by_intent.values() if len(group) > 1 for example in group]
    if not dealt:
        raise InvalidInputError(
            "Cross-validation needs two examples of an intent. Add some, or give a validation file."
        )
    cases = []
    for fold in range(min(_FOLDS, len(dealt))):
        held_out = dealt[fold::_FOLDS]
        unseen = set(held_out)
        learner = IntentClassifier(
            [example for example in classifier.examples if example not in unseen],
            method=classifier.method,
            embedder=classifier.embedder,
            cache_dir=classifier.cache_dir,
        )
        cases += validate(learner, held_out)
    return cases


def mistakes(responder: PartialIntentResponder, cases: Iterable[Case]) -> dict[str, list[Case]]:
    """The cases under each kind of mistake. One can be two kinds at once."""
    judged = [(case, responder.action(case.prediction)) for case in cases]
    answers, refusals = responder.answers, responder.refusals
    return {
        "Wrong curated answers": [
            c for c, action in judged if action == "answer" and c.prediction.intent != c.expected
        ],
        "Missed curated answers": [
            c for c, action in judged if action != "answer" and c.expected in answers
        ],
        "False refusals": [
            c for c, action in judged if action == "refuse" and c.expected not in refusals
        ],
        "Missed refusals": [
            c for c, action in judged if action != "refuse" and c.expected in refusals
        ],
    }


def confusions(cases: Iterable[Case]) -> Counter[tuple[str, str | None]]:
    """How often each intent was taken for each other one, whatever the thresholds."""
    pairs = ((case.expected, case.prediction.intent) for case in cases)
    return Counter((meant, taken) for meant, taken in pairs if meant and meant != taken)


class Curve:
    """Scores, each with whether acting on it would be right, read at any threshold."""

    def __init__(self, scored: Sequence[tuple[float, bool]], deserved: int) -> None:
        self.deserved = deserved
        self._scores = sorted(score for score, _ in scored)
        self._right_scores = sorted(score for score, right in scored if right)

    def at(self, threshold: float) -> Point:
        given = len(self._scores) - bisect_right(self._scores, threshold)
        right = len(self._right_scores) - bisect_right(self._right_scores, threshold)
        return Point(threshold, given, right, self.deserved)

    def points(self) -> list[Point]:
        steps = math.ceil(max(self._scores, default=0) * _STEPS_PER_UNIT)
        points = (self.at(step / _STEPS_PER_UNIT) for step in range(steps))
        return [point for point in points if point.right]

    def choose(self, precision: float) -> Point | None:
        """The most recall at that precision, else the most precision. Ties go to the stricter."""
        return max(
            self.points(),
            key=lambda p: (min(p.cautious_precision, precision), p.right, p.threshold),
            default=None,
        )


def refusal_curve(responder: PartialIntentResponder, cases: Sequence[Case]) -> Curve:
    refusals = responder.refusals
    scored = [(case.prediction.score(*refusals), case.expected in refusals) for case in cases]
    return Curve(scored, sum(deserved for _, deserved in scored))


def answer_curve(responder: PartialIntentResponder, cases: Sequence[Case]) -> Curve:
    """The curve of the curated answers, over the messages that are not refused."""
    scored = [
        (case.prediction.confidence, case.prediction.intent == case.expected)
        for case in cases
        if case.prediction.intent in responder.answers
        and responder.action(case.prediction) != "refuse"
    ]
    return Curve(scored, sum(case.expected in responder.answers for case in cases))


def tune(
    responder: PartialIntentResponder,
    cases: Sequence[Case],
    precision: float | None,
    refusal_precision: float | None,
) -> PartialIntentResponder:
    """A copy with new thresholds. One with no wanted precision, or no cases, stays as it was."""
    tuned = copy.copy(responder)
    if refusal_precision and (point := refusal_curve(tuned, cases).choose(refusal_precision)):
        tuned.refusal_threshold = point.threshold
    if precision and (point := answer_curve(tuned, cases).choose(precision)):
        tuned.intent_threshold = point.threshold
    return tuned
