"""What a dialog asks of its model."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from routing_adapters.errors import ContextOverflowError
from routing_adapters.options import ChatOptions
from routing_adapters.protocol import ChatAdapter, TurnContext
from routing_client.colang.runtime import answers, matching
from routing_client.colang.runtime.prompts import AGREES, Prompts
from routing_client.colang.runtime.search import NEAREST, SimilarityIndex
from routing_client.colang.runtime.state import Entry
from routing_client.colang.runtime.transcript import DialogHistory, as_colang, as_steps, quote
from routing_client.colang.syntax.dialog import Dialog
from routing_client.embeddings.models import Embedder, resolve_embedder
from routing_client.policies.answers.retrieval import FolderRetriever, retrieve
from routing_client.policies.follow_ups import follow_up_of
from routing_client.policies.intents.dialog_acts import DialogActs
from routing_history.errors import InvalidInputError
from routing_history.messages import Message, Passage

_MAX_EARLIER_CHARACTERS = 20_000
_EXACT = ChatOptions(temperature=0)


class Examples:
    """A dialog's prompts, and the searchable examples that go into them."""

    def __init__(
        self, dialog: Dialog, model: str | Embedder | None, prompts: Mapping[str, str]
    ) -> None:
        script = dialog.script
        said = [
            Entry(by="user", form=intent, text=text)
            for intent, texts in script.user_messages.items()
            for text in texts
        ]
        said += [Entry(by="user", form=text, text=text) for text in dict.fromkeys(script.quoted)]
        embedder = resolve_embedder(model, [entry.text for entry in said])
        replies = [
            (form, Entry(by="bot", form=form, text=utterances[0].source))
            for form, utterances in script.bot_messages.items()
        ]
        self.prompts = Prompts(prompts, dialog.config.prompts)
        self.has_own_intent_prompt = "generate_user_intent" in self.prompts.own
        self.knowledge: FolderRetriever | None = None
        try:
            if dialog.knowledge:
                self.knowledge = FolderRetriever(dialog.knowledge, embedder=model)
        except InvalidInputError as error:
            warnings.warn(f"The dialog's kb is not searched: {error}", stacklevel=3)
        self.verbatim = {matching.verbatim(entry.text): entry for entry in reversed(said)}
        self.some = said[:NEAREST]
        self.user = SimilarityIndex(embedder, [(entry.text, entry) for entry in said])
        self.acts = DialogActs(embedder)
        self.stances = matching.IntentStances(dialog, self.acts)
        self.bot = SimilarityIndex(embedder, replies)
        self.flows = SimilarityIndex(
            embedder, [(flow.source, flow) for flow in dialog.startable_flows]
        )


@dataclass(kw_only=True)
class DialogModel:
    """The model's part in one turn."""

    dialog: Dialog
    examples: Examples
    llm: ChatAdapter | str
    context: TurnContext
    conversation: DialogHistory
    similarity_threshold: float | None
    options: ChatOptions | None = None
    """The options of the calls that write a message. The other calls use temperature 0."""
    passages: str = field(default="", init=False)
    """What was retrieved for this turn, as the rails left it."""
    _predicted_form: str | None = field(default=None, init=False)
    _predicted_message: str = field(default="", init=False)

    async def search_knowledge(self, text: str) -> Sequence[Passage]:
        if self.examples.knowledge is None:
            return ()
        earlier = [e for e in self.conversation.earlier[-20:] if e.by != "action"]
        said = [(Message.user if e.by == "user" else Message.assistant)(e.text) for e in earlier]
        follow_up = await follow_up_of(text, said, self.examples.acts)
        return await retrieve(
            self.examples.knowledge, follow_up.in_context(text) if follow_up else text
        )

    async def user_intent(self, turn: Sequence[Entry], expected: Sequence[str]) -> str:
        config, text = self.dialog.config, turn[0].text
        nearest = await self.examples.user.search(text)
        # A text that the embedder cannot read has no nearest examples, so show any.
        similar = [entry for entry, _ in nearest] or self.examples.some
        fields = {"examples": as_colang(reversed(similar)), "expected_intents": ", ".join(expected)}
        if config.single_call:
            flows = await self._flows_like(str(similar[0].form) if similar else text)
            answer = await self._ask("generate_intent_steps_message", turn, flows=flows, **fields)
            answer, step, message = answers.split_single_call(answer)
            self._predicted_form = answers.read_bot_form(step, self.dialog.bot_forms)
            self._predicted_message = answers.read_message(message)
        else:
            few_shot = (
                [] if self.examples.has_own_intent_prompt else _few_shot_messages(similar, text)
            )
            answer = await self._ask("generate_user_intent", turn, few_shot, **fields)
        return answers.read_intent(answer, self.dialog.intents)

    async def agrees(
        self, turn: Sequence[Entry], question: str, examples: Sequence[str]
    ) -> bool | None:
        """Whether the message is an answer like the examples. None if the model does not say."""
        shown = ", ".join(map(quote, examples[:NEAREST]))
        answer = await self._ask("check_agreement", turn, question=quote(question), examples=shown)
        letter = answers.read_letter(answer)
        return None if letter is None else letter == AGREES

    async def next_step(self, turn: Sequence[Entry]) -> str:
        if self._predicted_form:
            return self._predicted_form
        examples = await self._flows_like(f"user {turn[0].form}")
        answer = await self._ask("generate_next_steps", turn, examples=examples)
        return answers.read_bot_form(answer, self.dialog.bot_forms)

    async def bot_message(
        self, turn: Sequence[Entry], form: str, instruction: str, passages: str
    ) -> str:
        if form == self._predicted_form and self._predicted_message:
            message, self._predicted_message = self._predicted_message, ""
            return message
        similar = [entry for entry, _ in await self.examples.bot.search(form)]
        answer = await self._ask(
            "generate_bot_message",
            turn,
            examples=as_colang(reversed(similar)),
            bot_form=form,
            instruction=instruction,
            passages=passages and quote(passages),
        )
        return answers.read_message(answer)

    async def general_reply(self, turn: Sequence[Entry]) -> str:
        return answers.read_message(await self._ask("general", turn))

    async def value(self, turn: Sequence[Entry], variable: str, instruction: str) -> Any:
        answer = await self._ask("generate_value", turn, variable=variable, instruction=instruction)
        return answers.read_value(answer)

    async def _flows_like(self, text: str) -> str:
        found = await self.examples.flows.search(text)
        return "\n\n".join(flow.source for flow, _ in reversed(found))

    async def _ask(
        self, task: str, turn: Sequence[Entry], few_shot: Sequence[Message] = (), /, **fields: str
    ) -> str:
        config, conversation = self.dialog.config, self.conversation
        fields = {
            "instructions": "\n\n".join([*config.instructions, *conversation.instructions]),
            "sample_conversation": config.sample_conversation,
            "user_message": quote(turn[0].text),
            "passages": self.passages and quote(self.passages),
        } | fields
        render = as_steps if task == "generate_next_steps" else as_colang
        options = self.options if task in ("generate_bot_message", "general") else _EXACT
        earlier = _latest(conversation.earlier)
        while True:
            prompt = self.examples.prompts.render(task, history=render([*earlier, *turn]), **fields)
            messages = [Message.system(prompt), *few_shot] if few_shot else [Message.user(prompt)]
            try:
                completion = await self.context.ask(self.llm, messages, task=task, options=options)
            except ContextOverflowError:
                if not earlier:
                    raise
                earlier = earlier[len(earlier) * 3 // 4 + 1 :]
            else:
                return completion.message.text


def _few_shot_messages(similar: Sequence[Entry], text: str) -> list[Message]:
    """The examples as answered questions. Given one long prompt, a small model only echoes it."""
    messages = []
    for entry in [*reversed(similar), Entry(by="user", text=text)]:
        messages.append(Message.user(f"Canonical form of: user {quote(entry.text)}"))
        if entry.form:
            messages.append(Message.assistant(entry.form))
    return messages


def _latest(entries: Sequence[Entry]) -> Sequence[Entry]:
    size = 0
    for index in reversed(range(len(entries))):
        if (size := size + len(entries[index].text)) > _MAX_EARLIER_CHARACTERS:
            return entries[index + 1 :]
    return entries
