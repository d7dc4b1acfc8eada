"""The tables `[classifier]`, `[router]` and `[[responders]]` of routing.toml."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from routing_adapters.options import ChatOptions
from routing_client.core.text_files import read_text
from routing_client.embeddings.models import Embedder, OpenAIEmbedder, resolve_embedder
from routing_client.policies.answers.responder import PartialIntentResponder
from routing_client.policies.answers.retrieval import FolderRetriever
from routing_client.policies.intents.classifier import IntentClassifier, Method
from routing_client.policies.routers.intent import IntentBasedRouter
from routing_client.policies.routers.llm import LLMBasedRouter
from routing_history.errors import ConfigurationError


class _PolicyTable(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    def _arguments(self, *handled: str) -> dict[str, Any]:
        """The keys that go to a constructor as they are. One that is not set keeps its default."""
        keys = self.model_fields_set - {"type", "classifier", *handled}
        return {key: value for key, value in self if key in keys and value is not None}


class ClassifierSettings(_PolicyTable):
    examples: str | Annotated[list[str], Field(min_length=1)]
    method: Method = "blend"
    embedding_model: str | None = None
    base_url: str | None = Field(default=None, repr=False)
    api_key_env: str | None = None
    cache_dir: str | None = None

    def build(self, folder: Path) -> IntentClassifier:
        paths = [self.examples] if isinstance(self.examples, str) else self.examples
        return IntentClassifier.from_file(
            *(_beside(folder, path) for path in paths),
            method=self.method,
            embedder=self._embedder(folder),
            cache_dir=_beside(folder, self.cache_dir) if self.cache_dir else None,
        )

    def _embedder(self, folder: Path) -> Embedder | None:
        is_local = self.base_url is None and self.api_key_env is None
        if self.embedding_model is None:
            if is_local:
                return None
            raise ConfigurationError("A classifier on an endpoint needs its `embedding_model`.")
        if is_local:
            beside = _beside(folder, self.embedding_model)
            return resolve_embedder(beside if beside.is_dir() else self.embedding_model)
        model = self.embedding_model.removeprefix("openai:")
        return OpenAIEmbedder(model, base_url=self.base_url, api_key_env=self.api_key_env)


class _UsesClassifier(_PolicyTable):
    classifier: ClassifierSettings | None = None
    """In place of the shared `[classifier]`."""

    def _classifier(self, folder: Path, shared: IntentClassifier | None) -> IntentClassifier:
        if self.classifier is not None:
            return self.classifier.build(folder)
        if shared is None:
            raise ConfigurationError(
                'Intents need a classifier. Add a [classifier] table with `examples = "FILE"`.'
            )
        return shared


class IntentRouterSettings(_UsesClassifier):
    type: Literal["intent"]
    sticky: dict[str, list[str]] = {}
    non_sticky: dict[str, list[str]] = {}
    fallback: str
    threshold: float | None = None
    release_on_intent: bool = False
    release_after: float | None = None

    def build(self, folder: Path, classifier: IntentClassifier | None = None) -> IntentBasedRouter:
        return IntentBasedRouter(self._classifier(folder, classifier), **self._arguments())


class LLMRouterSettings(_PolicyTable):
    type: Literal["llm"]
    llm: str
    sticky: dict[str, str] = {}
    non_sticky: dict[str, str] = {}
    fallback: str
    prompt: str | None = None
    prompt_file: str | None = None
    timeout: float = 7
    logit_bias: dict[str, int] = {}
    options: ChatOptions | None = None
    release_on_intent: bool = False
    release_after: float | None = None

    def build(self, folder: Path, classifier: IntentClassifier | None = None) -> LLMBasedRouter:
        if self.prompt and self.prompt_file:
            raise ConfigurationError("Give the router `prompt` or `prompt_file`, not both.")
        arguments = self._arguments("prompt_file")
        if self.prompt_file:
            arguments["prompt"] = read_text(_beside(folder, self.prompt_file))
        return LLMBasedRouter(**arguments)


class RetrieverSettings(_PolicyTable):
    folder: str
    limit: int = 3
    min_score: float = 0.25


class IntentResponderSettings(_UsesClassifier):
    type: Literal["intents"]
    answers: dict[str, str] | str = {}
    refusals: dict[str, str] = {}
    intent_threshold: float | None = None
    refusal_threshold: float | None = None
    retriever: RetrieverSettings | None = None

    def build(
        self, folder: Path, classifier: IntentClassifier | None = None
    ) -> PartialIntentResponder:
        classifier = self._classifier(folder, classifier)
        retriever = None
        if self.retriever is not None:
            retriever = FolderRetriever(
                _beside(folder, self.retriever.folder),
                embedder=classifier.embedder,
                cache_dir=classifier.cache_dir,
                **self.retriever._arguments("folder"),
            )
        arguments = self._arguments("retriever")
        if isinstance(self.answers, str):
            arguments["answers"] = _beside(folder, self.answers)
        return PartialIntentResponder(classifier, retriever=retriever, **arguments)


def _beside(folder: Path, path: str) -> Path:
    return folder / Path(path).expanduser()
