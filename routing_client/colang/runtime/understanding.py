"""The intent of a user's message, and the proof that it needs if an action rests on it.

An embedding puts "that is right" beside "that is not right", and no flow shows whether it asks for
a yes or for a name. So once a bot has spoken, nearness only suggests such an intent. An example
word for word, a plain yes, the model or the user's own OK must establish it.
"""

import logging
from collections.abc import Sequence
from contextlib import nullcontext, suppress

from routing_adapters.errors import ProviderError
from routing_adapters.threads import call_function
from routing_client.colang.runtime import matching
from routing_client.colang.runtime.flows import Flows
from routing_client.colang.runtime.generation import DialogModel
from routing_client.colang.runtime.state import Entry
from routing_client.colang.syntax.script import ANY
from routing_client.policies.intents.dialog_acts import DialogActs, YesOrNo

logger = logging.getLogger(__name__)


async def confirms_guess(text: str, acts: DialogActs) -> bool:
    answer: YesOrNo = await call_function(acts.answer, text)
    return answer.is_plain_yes


class Understanding:
    """Reads one message, given what the flows wait for."""

    def __init__(self, model: DialogModel, turn: Sequence[Entry], flows: Flows) -> None:
        self._model, self._turn = model, turn
        self._expected, self._awaits_else = flows.expected_intents, flows.await_else
        self._dialog, self._examples = model.dialog, model.examples
        self._acting = model.dialog.consequences.acting_intents
        self._text, self._stances = turn[0].text, model.examples.stances
        self._read: YesOrNo | None = None
        self._question = "".join(entry.text for entry in model.conversation.earlier[-1:])
        example = self._examples.verbatim.get(matching.verbatim(self._text))
        self._verbatim_intent = example.form if example else None
        self.guess: str | None = None
        """If no intent is established, the one that the user may be asked to confirm."""

    async def intent(self) -> str | None:
        """None if an action could follow, and the message is not clearly what it waits for."""
        config = self._dialog.config
        if config.embeddings_only and not config.single_call:
            intent = self._verbatim_intent or await self._by_nearness()
        else:
            intent = await self._by_model()
        asked = self._model.conversation.guess
        if asked and intent and intent != asked.form and self._needs_proof(intent):
            return None  # A "Ja" to the bot's guess must not be taken for a yes to something else.
        return intent

    async def _by_model(self) -> str | None:
        intent = await self._model.user_intent(self._turn, self._expected)
        if not self._needs_proof(intent):
            return intent
        if self._verbatim_intent:
            return self._verbatim_intent
        is_doubtful = (await self._answer()).stance != "yes" and await self._is_yes(intent)
        return await self._second_opinion(intent) if is_doubtful else intent

    async def _by_nearness(self) -> str | None:
        dialog, text, expected, stances = self._dialog, self._text, self._expected, self._stances
        agreement, answer = await stances.first("yes", expected), await self._answer()
        if agreement and answer.is_plain_yes:
            return await self._proven(agreement)
        if (numbered := matching.intent_by_pattern(dialog, text)) and self._is_value(numbered):
            return numbered
        if agreement and answer.stance == "yes":
            return await self._proven(agreement)
        nearest, threshold = (
            await self._examples.user.search(text),
            self._model.similarity_threshold,
        )
        waits_to_act = [intent for intent in expected if intent in self._acting]
        if nearest and nearest[0][1] >= (threshold or 0):
            intent = str(nearest[0][0].form)
            if answer.stance == "unsure" and await stances.of(intent) == "no":
                return None if waits_to_act else intent  # A maybe should not cancel, either.
            is_clear = await stances.is_clear_match(answer.stance, text, nearest)
            is_guess = waits_to_act and not is_clear and answer.stance != "no"
            if is_guess and await stances.of(intent) == "no":
                return None  # Nor should "thanks", which is only near a "no thanks".
            if not is_clear and self._is_value(intent) and self._needs_proof(intent):
                return await self._refusal() or await self._proven(intent)
            opens_to_act = intent in self._acting and intent in dialog.opening_intents
            if is_clear or intent in expected or not opens_to_act:
                return await self._proven(intent)
        elif threshold is None and waits_to_act:
            return await self._proven(waits_to_act[0])  # The embedder cannot read it.
        fallback = dialog.config.fallback_intent
        if fallback and not self._needs_proof(fallback):
            return fallback
        intent = await self._model.user_intent(self._turn, expected)
        if fallback and (intent == fallback or intent not in dialog.intents):
            return fallback
        return await self._second_opinion(intent) if self._needs_proof(intent) else intent

    def _needs_proof(self, intent: str) -> bool:
        """Whether an action may rest on this intent, as the answer to something that a bot said."""
        deciding = self._dialog.consequences.deciding_intents
        if intent in self._expected:
            return intent in deciding
        if self._awaits_else and ANY in deciding:
            return True
        if intent not in self._dialog.opening_intents:
            return False
        # One flow may ask and another open with the yes. So may another route ask.
        conversation = self._model.conversation
        if conversation.answered:
            return intent in self._acting
        return intent in deciding and bool(conversation.earlier)

    def _is_value(self, intent: str) -> bool:
        return intent in self._expected and intent not in self._dialog.consequences.go_aheads

    def _doubt(self, intent: str) -> None:
        """A go-ahead is first asked for again, since it can be given in an example's words."""
        conversation = self._model.conversation
        missed_before = conversation.state.intent is None and not conversation.answered
        if missed_before or self._is_value(intent) or intent not in self._expected:
            self.guess = intent

    async def _proven(self, suggested: str) -> str | None:
        """What becomes of an intent that nearness suggests."""
        if not self._needs_proof(suggested):
            return suggested
        if await self._contradicts(suggested) or await self._is_plain_yes_to(suggested):
            return await self._second_opinion(suggested)
        try:
            intent = await self._model.user_intent(self._turn, self._expected)
            if self._needs_proof(intent):
                return await self._second_opinion(intent)
        except ProviderError as error:
            logger.warning("The dialog asks again, as its model failed: %s", type(error).__name__)
        else:
            has_flow = intent in (*self._expected, *self._dialog.opening_intents)
            if suggested not in self._expected or (has_flow and intent not in self._acting):
                return intent
        self._doubt(suggested)
        return None

    async def _second_opinion(self, intent: str) -> str | None:
        """`embeddings_only` is for small models, which copy the intent of the nearest example."""
        if await self._contradicts(intent):
            return await self._refusal()
        is_plain = await self._is_plain_yes_to(intent)
        if is_plain and (await self._answer()).is_certain:
            return intent
        examples, agrees = matching.examples_of(self._dialog, intent), None
        with suppress(ProviderError) if is_plain else nullcontext():
            agrees = await self._model.agrees(self._turn, self._question, examples)
        if agrees is None:  # The model can overrule a plain yes, but need not confirm it.
            agrees = is_plain
        if not agrees:
            self._doubt(intent)
        return intent if agrees else None

    async def _answer(self) -> YesOrNo:
        acts = self._examples.acts
        self._read = self._read or await call_function(acts.answer, self._text, self._question)
        return self._read

    async def _is_yes(self, intent: str) -> bool:
        return await self._stances.of(intent) == "yes"

    async def _is_plain_yes_to(self, intent: str) -> bool:
        return (await self._answer()).is_plain_yes and await self._is_yes(intent)

    async def _contradicts(self, intent: str) -> bool:
        """Whether the intent is a yes, and the message a no or a maybe."""
        is_no_yes = (await self._answer()).stance in ("no", "unsure")
        return is_no_yes and await self._is_yes(intent)

    async def _refusal(self) -> str | None:
        """The intent for a no, if that is what the text says and no action follows from it."""
        if (await self._answer()).stance != "no":
            return None
        others = [intent for intent in self._dialog.opening_intents if intent not in self._acting]
        harmless = [each for each in (*self._expected, *others) if not self._needs_proof(each)]
        return await self._stances.first("no", harmless)
