"""Whether a message matches an intent clearly enough for an action to follow."""

import re
import unicodedata
from collections.abc import Sequence

from routing_client.colang.runtime.search import SimilarityIndex, similarity_of
from routing_client.colang.runtime.state import Entry
from routing_client.colang.syntax.dialog import Dialog
from routing_client.policies.wording import Stance, is_question, stance_of

_NEAR, _VERY_NEAR = similarity_of(0.35), similarity_of(0.8)
_MARGIN = 0.02
_SAMPLE = 50
_LIKE_A_YES, _LEAD_OF_A_YES = similarity_of(0.55), 0.06
_YES = (
    *("yes", "yes, that is correct", "that is true", "you are right", "I agree", "I confirm it"),
    *("my answer is yes", "affirmative", "absolutely", "sure, go ahead", "sounds good to me"),
)
_NOT_YES = (
    *("no", "no, that is incorrect", "that is false", "you are mistaken", "I disagree", "I object"),
    *("my answer is no", "that is a lie", "absolute nonsense", "sounds bad to me", "hardly"),
    *("that is possible", "I am undecided", "that is unlikely", "thank you"),
)
ANSWERS = [(text, text in _YES) for text in (*_YES, *_NOT_YES)]
"""Ways to answer a question, each with whether it is a yes."""
# A question mark or a row of dots changes what is meant, so those stay.
_END_MARKS = re.compile(r"^¡|(?<![.。])[.。!]$|!{2,9}$")
_NUMBER = re.compile(r"\d+")


def verbatim(text: str) -> str:
    """The form in which two texts are the same, word for word."""
    spaced = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return _END_MARKS.sub("", spaced).strip()


async def resembles_yes(text: str, question: str, answers: SimilarityIndex[bool]) -> bool:
    """By its words or its nearness. That is a reason to ask the model, and never to act."""
    if (stance := stance_of(text, question)) or is_question(text):
        return stance == "yes"
    nearest = await answers.search(text)
    yes = max((similarity for is_yes, similarity in nearest if is_yes), default=0)
    other = max((similarity for is_yes, similarity in nearest if not is_yes), default=0)
    return yes >= max(_LIKE_A_YES, other + _LEAD_OF_A_YES)


def intent_by_pattern(dialog: Dialog, text: str) -> str | None:
    """The only intent with an example that is this text but for its numbers, if those vary."""
    if not _NUMBER.search(text):
        return None
    pattern = _NUMBER.split(verbatim(text))
    fitting = [
        intent
        for intent in dialog.script.user_messages
        if any(_NUMBER.split(verbatim(each)) == pattern for each in examples_of(dialog, intent))
    ]
    if len(fitting) != 1:
        return None
    numbers = {tuple(_NUMBER.findall(each)) for each in examples_of(dialog, fitting[0])}
    return fitting[0] if len(numbers - {()}) > 1 else None


def examples_of(dialog: Dialog, intent: str) -> Sequence[str]:
    return (dialog.script.user_messages.get(intent) or [intent])[:_SAMPLE]


def intent_for(dialog: Dialog, stance: Stance, among: Sequence[str]) -> str | None:
    """The first of these intents that stands for a yes, or for a no."""
    return next((intent for intent in among if _stance_of_intent(dialog, intent) == stance), None)


def contradicts(dialog: Dialog, intent: str, text: str) -> bool:
    """Whether the intent is a yes, and the text a no or a maybe."""
    return _stance_of_intent(dialog, intent) == "yes" and stance_of(text) in ("no", "unsure")


def is_clear_match(dialog: Dialog, text: str, nearest: Sequence[tuple[Entry, float]]) -> bool:
    """The nearest example must be near, ahead of other intents', and as negative as the text."""
    (example, similarity), *others = nearest
    intent, stance = str(example.form), stance_of(text)
    if stance in ("no", "unsure") and stance not in _stances(dialog, intent):
        return False
    is_answer = _stance_of_intent(dialog, intent) is not None
    if is_answer and "?" in text:
        return False
    rival = max((score for other, score in others if other.form != intent), default=0)
    return similarity >= (_VERY_NEAR if is_answer else _NEAR) and similarity - rival >= _MARGIN


def _stance_of_intent(dialog: Dialog, intent: str) -> Stance | None:
    stances = _stances(dialog, intent)
    if 3 * stances.count("yes") >= len(stances) and "no" not in stances:
        return "yes"
    return "no" if 2 * stances.count("no") > len(stances) else None


def _stances(dialog: Dialog, intent: str) -> list[Stance | None]:
    return list(map(stance_of, examples_of(dialog, intent)))
