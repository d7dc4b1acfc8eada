"""A message that leans on the turn before it, such as "tell me more" or "and on Sundays?"."""

from collections.abc import Sequence
from dataclasses import dataclass

from routing_adapters.threads import call_function
from routing_client.core.inputs import is_the_users
from routing_client.policies.intents.contract import (
    Classifier,
    Prediction,
    classify,
    default_thresholds,
)
from routing_client.policies.intents.dialog_acts import MAX_CHARACTERS, DialogActs
from routing_history.messages import Message

# Chosen on the validation split of benchmarks/data.
_LEAST_SCORE, _CLEAR_SCORE = 0.28, 0.5
_WEIGHT_AGAINST_AN_INTENT = 1.6
_SHORT, _SHARE_IF_LONG = 48, 0.6
_MOST_EARLIER, _MOST_READ = 3, 8


@dataclass(frozen=True, slots=True)
class FollowUp:
    score: float
    """How much the message is like one, from about 0 to 1."""
    has_subject: bool
    """True of "and on Sundays?", and not of "tell me more"."""
    earlier: str
    """What the user said before, back to a message that stands alone."""
    answer: Message
    """The reply that it follows."""

    @property
    def is_clear(self) -> bool:
        return self.score >= _CLEAR_SCORE

    def yields_to(self, match: float) -> bool:
        """Whether an intent outweighs it. `match` is 1 at the classifier's default threshold."""
        return match > _WEIGHT_AGAINST_AN_INTENT * min(self.score, 1)

    def in_context(self, text: str) -> str:
        return self.earlier if self.is_clear and not self.has_subject else f"{self.earlier}\n{text}"

    async def predict(self, classifier: Classifier, text: str) -> tuple[Prediction, Prediction]:
        """The message's intent in context, and the earlier one, which only a sure one replaces."""
        earlier = await classify(classifier, self.earlier)
        query = self.in_context(text)
        joined = earlier if query == self.earlier else await classify(classifier, query)
        is_sure = joined.confidence > default_thresholds(classifier).answer
        return (joined if is_sure or joined.intent == earlier.intent else earlier), earlier


async def follow_up_of(text: str, messages: Sequence[Message], acts: DialogActs) -> FollowUp | None:
    """None if the text stands alone, or has nothing to lean on. `messages` end with the text."""
    answer, said = last_exchange(messages)
    if not (answer and said) or len(text) > MAX_CHARACTERS:
        return None
    found: FollowUp | None = await call_function(_read, text, answer, said, acts)
    return found


def last_exchange(messages: Sequence[Message]) -> tuple[Message | None, list[str]]:
    """The last reply, and what the user said before it, latest first."""
    answer, said = None, list[str]()
    for message in reversed(messages[-200:]):
        if message.role == "assistant" and not message.private:
            answer = answer or message
        elif answer and is_the_users(message):
            said.append(message.text)
            if len(said) == _MOST_READ:
                break
    return answer, said


def _read(text: str, answer: Message, said: list[str], acts: DialogActs) -> FollowUp | None:
    score, has_subject = _leaning(text, acts)
    if score < _LEAST_SCORE:
        return None
    if answer.refused and (has_subject or score < _CLEAR_SCORE):  # A refusal ends its subject.
        return None
    earlier = []
    for before in said:
        leaning, names_something = _leaning(before, acts)
        if leaning < _CLEAR_SCORE or names_something:
            earlier.append(before)
        if leaning < _CLEAR_SCORE or len(earlier) == _MOST_EARLIER:
            break
    return FollowUp(score, has_subject, "\n".join(earlier[::-1] or said[-1:]), answer)


def _leaning(text: str, acts: DialogActs) -> tuple[float, bool]:
    scores = acts.scores(text)
    more, narrower = scores.get("more", 0), scores.get("narrower", 0)
    score = more + narrower
    if len(text) > _SHORT:  # There is room in it for a second request.
        score *= _SHARE_IF_LONG
    elif scores and max(scores.get("other", 0), scores.get("courtesy", 0)) < _LEAST_SCORE:
        score = max(score, _LEAST_SCORE)  # It is short, and names nothing that we know of.
    return score, narrower > more
