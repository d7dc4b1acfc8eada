"""What the `intents` commands work on: the config's responder, with the options on top."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from routing_client.cli.clients import find_config
from routing_client.cli.options import CONFIG_FILE
from routing_client.cli.terminal import counted, note, one_line
from routing_client.config.file import Config
from routing_client.config.mistakes import Place
from routing_client.policies import IntentClassifier, PartialIntentResponder
from routing_client.policies.answers import evaluation
from routing_client.policies.answers.rasa import read_responses
from routing_client.policies.intents.contract import expand_intents
from routing_client.policies.intents.examples import read_examples
from routing_client.policies.settings import ClassifierSettings, IntentResponderSettings
from routing_history.errors import ConfigurationError

_ENOUGH_CASES = 200
_USED_KEYS = {"classifier", "answers"}


@dataclass
class Subject:
    classifier: IntentClassifier
    responder: PartialIntentResponder

    def cases(self, validation: Path | None) -> list[evaluation.Case]:
        """Held-out messages with their predictions, and remarks on how far to trust them."""
        if validation is None:
            cases = evaluation.cross_validate(self.classifier)
            note(f"Cross-validated on {counted(len(cases), 'example')}, none of them out of scope.")
        else:
            examples = read_examples(validation, allow_unlabelled=True)
            cases = evaluation.validate(self.classifier, examples)
            unknown = Counter(
                label
                for (_, label), c in zip(examples, cases, strict=True)
                if label and not c.expected
            )
            if unknown:
                names = ", ".join(f"{label} ({n:,})" for label, n in unknown.most_common(10))
                note(
                    one_line(f"These labels are no intents, so they count as out of scope: {names}")
                )
            learned = {text for text, _ in self.classifier.examples}
            if seen := sum(case.text in learned for case in cases):
                note(
                    f"Also among the examples, which flatters the figures: {counted(seen, 'text')}."
                )
        if len(cases) < _ENOUGH_CASES:
            note(f"With only {counted(len(cases), 'message')}, the figures are rough.")
        return cases

    def tune(
        self, cases: list[evaluation.Case], precision: float | None, refusals: float | None
    ) -> None:
        self.responder = evaluation.tune(self.responder, cases, precision, refusals or precision)


def load_subject(
    config_file: Path | None,
    examples: list[Path] | None,
    answer: list[str] | None,
    refuse: list[str] | None,
    method: str | None,
) -> Subject:
    """`--examples` stands alone, unless `--config` is given too."""
    folder, place, settings = Path(), Place("options"), IntentResponderSettings(type="intents")
    table: dict[str, Any] = {}
    if config_file or (not examples and CONFIG_FILE.exists()):
        config = find_config(config_file, lambda keys: bool(_USED_KEYS.intersection(keys)))
        folder, place, table, settings = _read_config(config)
    if examples:
        table = table | {"examples": [str(path.absolute()) for path in examples]}
    if not table:
        raise ConfigurationError(
            "There are no examples. Give --examples FILE, or a config with a [classifier] table."
        )
    classifier_settings = place.read(ClassifierSettings, table)
    # Thresholds do not carry over to another method's scale.
    same_scale = method in (None, classifier_settings.method)
    if not same_scale:
        classifier_settings = classifier_settings.model_copy(update={"method": method})
    classifier = classifier_settings.build(folder)

    refusals = _named(refuse, classifier, "--refuse") or settings.refusals
    answers = _named(answer, classifier, "--answer") or settings.answers
    if isinstance(answers, str):
        answers = read_responses(folder / answers, classifier.intents)
    if not answer:
        refused = expand_intents(refusals, classifier, "`refusals`")
        curated = (
            answers if answers or settings.refusals else dict.fromkeys(classifier.intents, "-")
        )
        curated = expand_intents(curated, classifier, "`answers`")
        answers = {intent: text for intent, text in curated.items() if intent not in refused}
    responder = PartialIntentResponder(
        classifier,
        answers=answers,
        refusals=refusals,
        intent_threshold=settings.intent_threshold if same_scale else None,
        refusal_threshold=settings.refusal_threshold if same_scale else None,
    )
    return Subject(classifier, responder)


def _named(intents: list[str] | None, classifier: IntentClassifier, option: str) -> dict[str, str]:
    """The commands never say a reply, so any text stands in for it."""
    return expand_intents(dict.fromkeys(intents or (), "-"), classifier, option)


def _read_config(config: Config) -> tuple[Path, Place, dict[str, Any], IntentResponderSettings]:
    """The first intents responder and its classifier; without one, the router's classifier."""
    settings = IntentResponderSettings(type="intents")
    user, place = config.top.router or {}, config.place.at("router")
    for number, responder in enumerate(config.top.responders):
        if responder.get("type") == "intents":
            user, place = responder, config.place.at("responders", number)
            settings = place.read(IntentResponderSettings, responder)
            break
    if isinstance(own := user.get("classifier"), dict):
        return config.folder, place.at("classifier"), own, settings
    return config.folder, config.place.at("classifier"), config.top.classifier or {}, settings
