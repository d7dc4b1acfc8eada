"""A Colang dialog as a route and as a responder."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from routing_adapters.capabilities import SupportsClose, offers
from routing_adapters.errors import UnsupportedInputError
from routing_adapters.options import ChatOptions
from routing_adapters.price import Price
from routing_adapters.profile import Profile
from routing_adapters.protocol import ChatAdapter, ChatRequest, Completion
from routing_adapters.registry import resolve_adapter
from routing_client.colang.runtime.actions import Action, Actions
from routing_client.colang.runtime.generation import DialogModel, Examples
from routing_client.colang.runtime.transcript import DialogHistory
from routing_client.colang.runtime.turn import DialogTurn
from routing_client.colang.syntax.dialog import Dialog
from routing_client.colang.syntax.script import Execute
from routing_client.core.contracts import Responder, RoutingRequest, Verdict
from routing_client.embeddings.models import Embedder
from routing_history.errors import ConfigurationError
from routing_history.messages import Message

# Some example is always the nearest, so without a threshold a responder would pass nothing on.
_RESPONDER_THRESHOLD = 0.5


class ColangAdapter:
    """A scripted dialog, from a Colang 1.0 file or a folder of them with a config.yml.

    Give it as a route, or in `responders`, where it passes on what its flows do not cover.

    Args:
        path: The file or the folder.
        llm: An adapter, a model string such as "openai:gpt-6-luna", or a route's name.
        actions: The functions that flows `execute`, as a list or by name.
        embeddings_only: Take the intent of the nearest example, and do not ask the model.
        similarity_threshold: Under it, `fallback_intent` is taken, or else the model is asked.
        fallback_intent: The intent of a message that is under the threshold.
        single_call: Ask for the intent, the next step and the message in one call.
        embedding_model: What finds the examples that are nearest to a message.
        prompts: Jinja templates by task, in place of the built-in ones.
        name: Tells this dialog's state from another responder's. By default, the file's or
            folder's name.

    Raises:
        ColangError: A file has a mistake. The error names its line.
        ConfigurationError: An argument is wrong.
    """

    protocol = "colang"
    profile = Profile(verbatim=True)
    price = Price(input=0, output=0)
    """The script is free. Its calls to `llm` are priced as that model's."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        llm: ChatAdapter | str,
        actions: Mapping[str, Action] | Iterable[Action] = (),
        embeddings_only: bool = False,
        similarity_threshold: float | None = None,
        fallback_intent: str | None = None,
        single_call: bool = False,
        embedding_model: str | Embedder | None = None,
        prompts: Mapping[str, str] | None = None,
        name: str | None = None,
    ) -> None:
        if similarity_threshold is not None and not 0 <= similarity_threshold <= 1:
            raise ConfigurationError("`similarity_threshold` must be from 0 to 1.")
        path = Path(path).expanduser()
        self._dialog = Dialog.load(path)
        self._actions = Actions(actions, self._dialog.script.steps_of(Execute))
        config = self._dialog.config
        config.embeddings_only |= embeddings_only
        config.single_call |= single_call
        config.fallback_intent = fallback_intent or config.fallback_intent
        if similarity_threshold is not None:
            config.similarity_threshold = similarity_threshold
        self._examples = Examples(self._dialog, embedding_model, prompts or {})
        for ignored in [*self._dialog.warnings, *self._examples.prompts.warnings]:
            warnings.warn(str(ignored), stacklevel=2)
        self._llm = llm if isinstance(llm, str) and ":" not in llm else resolve_adapter(llm)
        # The name leaves out the parent folders, since a deploy may move the dialog.
        self.model = name or os.path.basename(os.path.abspath(path)).removesuffix(".co")
        self.triggers: Mapping[str, float] = dict.fromkeys(self._dialog.opening_intents, 0.0)

    def __repr__(self) -> str:
        return f"ColangAdapter({self.model!r})"

    async def complete(self, request: ChatRequest) -> Completion:
        if request.output_schema:
            raise UnsupportedInputError(
                "A Colang dialog answers in its script's words, not in a schema. "
                "Leave out `output_type`, or name another route."
            )
        # Any state in the request is this dialog's, since the handoff removes other routes' state.
        turn = self._turn(request, lambda message: True)
        await turn.run()
        return Completion(
            turn.reply(), turn.finish_reason, dialog_history=turn.history, sources=turn.sources
        )

    async def respond(self, request: RoutingRequest) -> Verdict:
        turn = self._turn(request, self._is_own_response)
        await turn.run()
        if not turn.has_answer:
            await turn.save_progress()
            return Verdict(intent=turn.intent, dialog_history=turn.history)
        reason = f"the dialog {self.model!r}"
        return Verdict(turn.reply(), intent=turn.intent, reason=reason, dialog_history=turn.history)

    def check_as_route(self, name: str, routes: Mapping[str, ChatAdapter]) -> None:
        self._actions.check()
        if not isinstance(self._llm, str):
            return
        models = [route for route in routes if not isinstance(routes[route], ColangAdapter)]
        if self._llm not in models:
            raise ConfigurationError(
                f"The `llm` of the dialog {name!r} is {self._llm!r}, which is not a model's route. "
                f'Name one ({", ".join(models) or "there is none"}), or a model as "openai:MODEL".'
            )

    def check_routes(self, routes: Mapping[str, ChatAdapter]) -> None:
        """Refuse rails that could not do their job in front of other routes."""
        config = self._dialog.config
        if where := next(iter(config.output_rails.values()), None):
            raise where.error(
                "A dialog with output rails cannot be a responder: they would not see the replies "
                "of the routes that it passes turns to. Make it a route, or use `ColangRails`."
            )
        if step := self._dialog.step_that_rewrites_input:
            raise step.location.error(
                "A dialog whose input rail rewrites $user_message cannot be a responder: the "
                "routes would be sent the original. Make it a route, or use `ColangRails`."
            )
        self.check_as_route(self.model, routes)

    def check_responders(self, responders: Iterable[Responder]) -> None:
        """Refuse two dialogs with one name, since the name says whose state a message holds."""
        if [r.model for r in responders if isinstance(r, ColangAdapter)].count(self.model) > 1:
            raise ConfigurationError(
                f"Two dialogs among the responders are named {self.model!r}, so they would read "
                "each other's state. Give one of them another `name`."
            )

    async def aclose(self) -> None:
        if offers(self._llm, SupportsClose):
            await self._llm.aclose()

    def _is_own_response(self, message: Message) -> bool:
        origin = message.origin
        own = (None, self.protocol, self.model)
        return origin is not None and (origin.route, origin.protocol, origin.model) == own

    def _turn(
        self, request: ChatRequest | RoutingRequest, is_own: Callable[[Message], bool]
    ) -> DialogTurn:
        self._actions.check()
        threshold, options = self._dialog.config.similarity_threshold, None
        if isinstance(request, ChatRequest):
            wording = {"max_tokens", "temperature", "top_p", "reasoning_effort"}
            options = ChatOptions(**request.options.model_dump(include=wording))
        elif threshold is None:
            threshold = _RESPONDER_THRESHOLD
        model = DialogModel(
            dialog=self._dialog,
            examples=self._examples,
            llm=self._llm,
            context=request.context,
            conversation=DialogHistory.read(request.messages, is_own),
            similarity_threshold=threshold,
            options=options,
        )
        passes_on = isinstance(request, RoutingRequest)
        return DialogTurn(model, self._actions, request.session_id, passes_on=passes_on)
