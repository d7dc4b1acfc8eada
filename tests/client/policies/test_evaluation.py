import pytest

from routing_client.policies import IntentClassifier, PartialIntentResponder, Prediction
from routing_client.policies.answers.evaluation import (
    Case,
    Curve,
    answer_curve,
    confusions,
    cross_validate,
    mistakes,
    tune,
)
from tests.client.policies.bank import TWO_INTENTS

RESPONDER = PartialIntentResponder(str, answers={"a": "A", "b": "B"}, refusals={"bad": "No"})
CASES = [
    Case(text, expected, Prediction(intent, confidence))
    for text, expected, intent, confidence in [
        ("right", "a", "a", 0.9),
        ("swapped", "a", "b", 0.7),
        ("stray", None, "a", 0.65),
        ("shy", "b", "b", 0.5),
        ("innocent", "related", "bad", 0.6),
        ("caught", "bad", "bad", 0.8),
        ("slipped", "bad", "related", 0.9),
    ]
]


def test_each_kind_of_mistake_is_counted_apart():
    found = {kind: [c.text for c in cases] for kind, cases in mistakes(RESPONDER, CASES).items()}
    assert found == {
        "Wrong curated answers": ["swapped", "stray"],
        "Missed curated answers": ["shy"],
        "False refusals": ["innocent"],
        "Missed refusals": ["slipped"],
    }
    assert set(confusions(CASES)) == {("a", "b"), ("related", "bad"), ("bad", "related")}
    point = answer_curve(RESPONDER, CASES).at(0.6)
    assert (point.given, point.right, point.deserved) == (3, 1, 3)


def test_tuning_removes_the_harmful_mistakes_from_a_copy():
    tuned = tune(RESPONDER, CASES, 0.95, 0.95)
    assert (tuned.intent_threshold, tuned.refusal_threshold) == (0.89, 0.79)
    assert not mistakes(tuned, CASES)["Wrong curated answers"]
    assert not mistakes(tuned, CASES)["False refusals"]
    assert RESPONDER.intent_threshold == 0.6


def test_a_wanted_precision_is_met_with_a_margin():
    curve = Curve([(0.9, True)] * 50 + [(0.5, True)] * 40 + [(0.5, False)] * 10, deserved=90)
    assert curve.at(0.4).precision == pytest.approx(0.9)
    assert curve.choose(0.9).threshold == 0.89
    assert curve.choose(0.85).threshold == 0.49


def test_an_unreachable_precision_gives_the_best_there_is():
    curve = Curve([(0.9, False), (0.7, True), (0.7, True), (0.3, False)], deserved=2)
    assert curve.choose(0.99).threshold == 0.69
    assert Curve([(0.9, False)], deserved=0).choose(0.9) is None


def test_cross_validation_holds_each_example_out_once(cache):
    classifier = IntentClassifier(TWO_INTENTS | {"lone": ["goodbye"]}, cache_dir=cache)
    cases = cross_validate(classifier)
    assert sorted((case.text, case.expected) for case in cases) == sorted(classifier.examples[:6])
    assert all(c.prediction.confidence < classifier.predict(c.text).confidence for c in cases)
