"""Whether a message matches an intent clearly enough for an action to follow."""

import re
import unicodedata
from collections.abc import Sequence

from routing_adapters.threads import call_function
from routing_client.colang.runtime.search import similarity_of
from routing_client.colang.runtime.state import Entry
from routing_client.colang.syntax.dialog import Dialog
from routing_client.policies.intents.dialog_acts import DialogActs, Stance

_NEAR, _VERY_NEAR = similarity_of(0.35), similarity_of(0.8)
_MARGIN = 0.02
_SAMPLE, _SAMPLE_FOR_STANCE = 50, 12
# A question mark or a row of dots changes what is meant, so those stay.
_END_MARKS = re.compile(r"^¡|(?<![.。])[.。!]$|!{2,9}$")
_NUMBER = re.compile(r"\d+")


def verbatim(text: str) -> str:
    """The form in which two texts are the same, word for word."""
    spaced = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return _END_MARKS.sub("", spaced).strip()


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


class IntentStances:
    """Which of a dialog's intents stand for a yes or a no, going by their examples."""

    def __init__(self, dialog: Dialog, acts: DialogActs) -> None:
        self._dialog, self._acts = dialog, acts
        self._of_examples: dict[str, list[Stance | None]] = {}

    async def of(self, intent: str) -> Stance | None:
        stances = await self.of_examples(intent)
        if 3 * stances.count("yes") >= len(stances) and stances.count("yes") > stances.count("no"):
            return "yes"
        return "no" if 2 * stances.count("no") > len(stances) else None

    async def of_examples(self, intent: str) -> list[Stance | None]:
        if (stances := self._of_examples.get(intent)) is None:
            examples = examples_of(self._dialog, intent)[:_SAMPLE_FOR_STANCE]
            stances = await call_function(list, map(self._acts.stance_of_example, examples))
            if intent in self._dialog.intents:  # A model can make up any number of others.
                self._of_examples[intent] = stances
        return stances

    async def first(self, stance: Stance, among: Sequence[str]) -> str | None:
        for intent in among:
            if await self.of(intent) == stance:
                return intent
        return None

    async def is_clear_match(
        self, stance: Stance | None, text: str, nearest: Sequence[tuple[Entry, float]]
    ) -> bool:
        """The nearest example must be near, ahead of other intents', and no less negative."""
        (example, similarity), *others = nearest
        intent = str(example.form)
        if stance in ("no", "unsure") and stance not in await self.of_examples(intent):
            return False
        is_answer = await self.of(intent) is not None
        if is_answer and "?" in text:
            return False
        rival = max((score for other, score in others if other.form != intent), default=0)
        return similarity >= (_VERY_NEAR if is_answer else _NEAR) and similarity - rival >= _MARGIN
