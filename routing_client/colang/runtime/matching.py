"""Whether a message matches an intent clearly enough for an action to follow."""

from collections.abc import Sequence

from routing_client.colang.runtime.search import similarity_of
from routing_client.colang.runtime.state import Entry
from routing_client.colang.syntax.dialog import Dialog
from routing_client.policies.wording import Stance, stance_of

_NEAR, _VERY_NEAR = similarity_of(0.35), similarity_of(0.8)
_MARGIN = 0.02
_SAMPLE = 50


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
    return list(map(stance_of, (dialog.script.user_messages.get(intent) or [intent])[:_SAMPLE]))
