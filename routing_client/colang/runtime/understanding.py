"""The intent of a user's message, and the proof that an agreement needs before an action.

An embedding puts "that is right" beside "that is not right". So nearness may suggest an
agreement, but only an example word for word, a plain yes or the model can establish one.
"""

import logging
from collections.abc import Sequence

from routing_adapters.errors import ProviderError
from routing_client.colang.runtime import matching
from routing_client.colang.runtime.generation import DialogModel
from routing_client.colang.runtime.state import Entry
from routing_client.policies.wording import is_plain_yes, stance_of

logger = logging.getLogger(__name__)


class Understanding:
    """Reads one message, while the flows wait for the `expected` intents."""

    def __init__(self, model: DialogModel, turn: Sequence[Entry], expected: Sequence[str]) -> None:
        self._model, self._turn, self._expected = model, turn, expected
        self._dialog, self._examples = model.dialog, model.examples
        self._acting = model.dialog.consequences.acting_intents
        self._text = turn[0].text
        self._question = "".join(entry.text for entry in model.conversation.earlier[-1:])
        example = self._examples.verbatim.get(matching.verbatim(self._text))
        self._verbatim_intent = example.form if example else None

    async def intent(self) -> str | None:
        """None if an action could follow, and the message is not clearly what it waits for."""
        config = self._dialog.config
        if config.embeddings_only and not config.single_call:
            return self._verbatim_intent or await self._by_nearness()
        intent = await self._model.user_intent(self._turn, self._expected)
        if not await self._needs_proof(intent):
            return intent
        if self._verbatim_intent:
            return self._verbatim_intent
        return self._refusal() if matching.contradicts(self._dialog, intent, self._text) else intent

    async def _by_nearness(self) -> str | None:
        dialog, text, expected = self._dialog, self._text, self._expected
        agreement = matching.intent_for(dialog, "yes", expected)
        if agreement and is_plain_yes(text, self._question):
            return agreement
        if agreement and await matching.resembles_yes(text, self._question, self._examples.answers):
            return await self._proven(agreement)
        nearest, threshold = (
            await self._examples.user.search(text),
            self._model.similarity_threshold,
        )
        waits_to_act = bool(self._acting.intersection(expected))
        if nearest and nearest[0][1] >= (threshold or 0):
            intent = str(nearest[0][0].form)
            if stance_of(text) == "unsure" and matching.intent_for(dialog, "no", [intent]):
                return None if waits_to_act else intent  # A maybe should not cancel, either.
            if await self._needs_proof(intent):
                return await self._proven(intent)
            acts = intent in self._acting and intent in (*expected, *dialog.opening_intents)
            if not acts or matching.is_clear_match(dialog, text, nearest):
                return intent
            if intent in expected:
                return self._refusal()
        elif threshold is None and waits_to_act:
            return None  # The embedder cannot read it.
        if dialog.config.fallback_intent:
            return dialog.config.fallback_intent
        intent = await self._model.user_intent(self._turn, expected)
        return await self._second_opinion(intent) if await self._needs_proof(intent) else intent

    async def _needs_proof(self, intent: str) -> bool:
        """Whether this intent, here, would be the user's agreement to an action."""
        if intent in self._expected:
            if intent in self._dialog.consequences.go_aheads:
                return True
            may_act = bool(self._acting)  # Perhaps in another flow, by way of a variable.
        else:  # One flow may ask, and another open with the yes.
            opens = intent in self._dialog.opening_intents
            may_act = opens and intent in self._acting and bool(self._question)
        answers = self._examples.answers
        return may_act and await matching.may_stand_for_yes(self._dialog, intent, answers)

    async def _proven(self, suggested: str) -> str | None:
        """What becomes of an intent that nearness suggests."""
        if not await self._needs_proof(suggested):
            return suggested
        if matching.contradicts(self._dialog, suggested, self._text):
            return self._refusal()
        if matching.intent_for(self._dialog, "yes", [suggested]) and is_plain_yes(self._text):
            return suggested
        try:
            intent = await self._model.user_intent(self._turn, self._expected)
            if await self._needs_proof(intent):
                return await self._second_opinion(intent)
        except ProviderError as error:
            logger.warning("The dialog asks again, as its model failed: %s", type(error).__name__)
            return None
        has_flow = intent in (*self._expected, *self._dialog.opening_intents)
        is_astray = not has_flow or intent in self._acting
        return None if is_astray and suggested in self._expected else intent

    async def _second_opinion(self, intent: str) -> str | None:
        """`embeddings_only` is for small models, which copy the intent of the nearest example."""
        if matching.contradicts(self._dialog, intent, self._text):
            return self._refusal()
        examples = matching.examples_of(self._dialog, intent)
        agrees = await self._model.agrees(self._turn, self._question, examples)
        if agrees is None:  # Its answer was unreadable, so the message's words must vouch for it.
            agrees = stance_of(self._text, self._question) == "yes"
        return intent if agrees else None

    def _refusal(self) -> str | None:
        """The intent for a no, if that is what the text says and no action follows from it."""
        if stance_of(self._text) != "no":
            return None
        others = [intent for intent in self._dialog.opening_intents if intent not in self._acting]
        return matching.intent_for(self._dialog, "no", [*self._expected, *others])
