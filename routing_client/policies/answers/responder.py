"""Curated answers and refusals, with retrieval for whatever passes on."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Literal

from routing_adapters.capabilities import offers
from routing_client.core.contracts import RoutingRequest, Verdict
from routing_client.policies.answers.rasa import read_responses
from routing_client.policies.answers.retrieval import AnyRetriever, check_retriever, retrieve
from routing_client.policies.follow_ups import FollowUp, follow_up_of
from routing_client.policies.intents.contract import (
    Classifier,
    HasIntents,
    Prediction,
    check_classifier,
    choose_threshold,
    classify,
    default_thresholds,
    dialog_acts_of,
    expand_intents,
)
from routing_history.errors import ConfigurationError
from routing_history.messages import Message, TextPart

Action = Literal["refuse", "answer", "pass"]


class PartialIntentResponder:
    """Answers some intents word for word, refuses others, and passes the rest on to a route.

    Args:
        classifier: An `IntentClassifier`, an object with `predict(text)`, or a function.
        answers: The reply for each intent that has a curated answer, or the path of a Rasa domain
            or project, whose `utter_NAME` then answers the intent NAME.
        refusals: The reply for each intent to refuse. These are scored together, and come first.
        intent_threshold: The score that an answer must exceed. The classifier gives the default.
        refusal_threshold: The score that a refusal must exceed, with a default likewise.
        retriever: Finds passages for a turn that passes on.

    Raises:
        ConfigurationError: An intent is unknown, has no reply, or is in both tables.
    """

    def __init__(
        self,
        classifier: Classifier,
        *,
        answers: Mapping[str, str] | str | PathLike[str] | None = None,
        refusals: Mapping[str, str] | None = None,
        intent_threshold: float | None = None,
        refusal_threshold: float | None = None,
        retriever: AnyRetriever | None = None,
    ) -> None:
        check_classifier(classifier)
        if retriever is not None:
            check_retriever(retriever)
        self.classifier = classifier
        self.retriever = retriever
        self._acts = dialog_acts_of(classifier)
        self.refusals = _replies(refusals or {}, classifier, "`refusals`")
        if isinstance(answers, str | PathLike):
            known = set(classifier.intents) if offers(classifier, HasIntents) else None
            found = read_responses(Path(answers).expanduser(), known)
            answers = {name: text for name, text in found.items() if name not in self.refusals}
        self.answers = _replies(answers or {}, classifier, "`answers`")
        if both := sorted(self.answers.keys() & self.refusals.keys()):
            raise ConfigurationError(f"{both[0]!r} has both an answer and a refusal. Keep one.")
        defaults = default_thresholds(classifier)
        self.intent_threshold = choose_threshold(intent_threshold, defaults.answer)
        self.refusal_threshold = choose_threshold(refusal_threshold, defaults.refusal)

    def action(self, prediction: Prediction) -> Action:
        """What becomes of a message with this prediction."""
        if prediction.score(*self.refusals) > self.refusal_threshold:
            return "refuse"
        if prediction.intent in self.answers and prediction.confidence > self.intent_threshold:
            return "answer"
        return "pass"

    async def respond(self, request: RoutingRequest) -> Verdict:
        prediction = await classify(self.classifier, request.text)
        action, query = self.action(prediction), request.text
        follow_up = await follow_up_of(request.text, request.messages, self._acts)
        if follow_up and not self._stands_alone(prediction, follow_up):
            query = follow_up.in_context(request.text)
            action, prediction = await self._in_context(follow_up, request.text)
        intent, score = prediction.intent, prediction.confidence
        if action == "refuse":
            intent = max(self.refusals, key=prediction.score)
            score = prediction.score(*self.refusals)
            refusal = Message(
                role="assistant", parts=(TextPart(text=self.refusals[intent]),), refused=True
            )
            return Verdict(refusal, intent=intent, score=score, reason="refused")
        if action == "answer" and intent is not None:
            answer = Message.assistant(self.answers[intent])
            return Verdict(answer, intent=intent, score=score, reason="curated answer")
        passages = () if self.retriever is None else await retrieve(self.retriever, query)
        return Verdict(passages=passages, intent=intent, score=score, reason="no curated answer")

    def _stands_alone(self, alone: Prediction, follow_up: FollowUp) -> bool:
        """Whether the message is more like the application's examples than like a follow-up."""
        defaults = default_thresholds(self.classifier)
        if self.action(alone) == "refuse":
            match = alone.score(*self.refusals) / defaults.refusal
            return not follow_up.is_clear or follow_up.yields_to(match)
        is_placed = alone.confidence >= defaults.route
        return is_placed and follow_up.yields_to(alone.confidence / defaults.answer)

    async def _in_context(self, follow_up: FollowUp, text: str) -> tuple[Action, Prediction]:
        """What becomes of a message that leans on the turn before it."""
        joined, earlier = await follow_up.predict(self.classifier, text)
        if (action := self.action(joined)) == "refuse":
            return ("refuse" if follow_up.answer.refused else "pass"), joined
        # Somebody who asks for more does not want the same words again.
        is_given = self.action(earlier) == "answer" and earlier.intent == joined.intent
        return ("pass" if is_given else action), joined


def _replies(table: Mapping[str, str], classifier: Classifier, where: str) -> dict[str, str]:
    if not isinstance(table, Mapping):
        raise ConfigurationError(f"{where} must map each intent to the text to reply with.")
    for intent, text in table.items():
        if not isinstance(text, str) or not text.strip():
            raise ConfigurationError(f"{where} has no text for {intent!r}. Give it its reply.")
    return expand_intents(table, classifier, where)
