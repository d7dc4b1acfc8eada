"""What a LiteLLM model string names."""

import re
from dataclasses import dataclass
from typing import Literal, Self

from routing_adapters.providers.litellm.library import catalogue
from routing_adapters.providers.service_state import Api
from routing_adapters.wire import Json
from routing_history.errors import ConfigurationError
from routing_history.messages import bare_model

_VERTEX = ("vertex_ai", "vertex_ai_beta")
_OPENAI_HOSTS = ("openai", "azure", "azure_ai")
_CLAUDE_HOSTS = (*_VERTEX, "azure_ai", "bedrock")
_ROUTE_PREFIX = re.compile(r"^(responses|converse|converse_like|invoke)/")
_BEDROCK_GEOGRAPHY = re.compile(r"^(us|us-gov|eu|apac|jp|au|ca|global)\.")


@dataclass(frozen=True, slots=True)
class Model:
    """A model at one of LiteLLM's providers."""

    provider: str
    name: str
    """Without the provider, or a prefix such as "responses/" that picks one of its APIs."""
    api: Api | Literal["converse"]
    """Whose rules the request follows once LiteLLM has translated it."""
    facts: Json
    """Its row in LiteLLM's catalogue. Empty for an unlisted model."""

    @classmethod
    def parse(cls, model: str) -> Self:
        provider, slash, path = model.partition("/")
        if not slash:
            provider, path = _usual_provider(model), model
        name = bare_model(_ROUTE_PREFIX.sub("", path))
        facts = _facts(provider, name)
        api: Api | Literal["converse"] = "chat"
        if path.startswith("responses/") or facts.get("mode") == "responses":
            api = "responses"
        elif provider == "anthropic" or (provider in _CLAUDE_HOSTS and "claude" in name):
            api = "anthropic"
        elif provider == "gemini" or (provider in _VERTEX and "gemini" in name):
            api = "gemini"
        elif provider == "bedrock":
            api = "converse"
        return cls(provider, name, api, facts)

    @property
    def is_on_vertex(self) -> bool:
        return self.provider in _VERTEX

    @property
    def may_use_responses(self) -> bool:
        """LiteLLM moves some calls to GPT-5 and later over to Responses, by their options."""
        movable = self.provider in _OPENAI_HOSTS and re.search(r"gpt-[5-9]", self.name)
        return self.api == "responses" or bool(movable)

    @property
    def state_api(self) -> Api:
        """Whose list of service-managed fields applies."""
        if self.may_use_responses:
            return "responses"
        return "chat" if self.api == "converse" else self.api


def _usual_provider(name: str) -> str:
    listed: str = catalogue().get(name, {}).get("litellm_provider", "")
    if not listed and catalogue():
        raise ConfigurationError(
            f"LiteLLM does not list a model {name!r}. Put its provider in front, as in "
            "'gemini/gemini-3.8-flash' or 'mistral/mistral-large-latest'."
        )
    return listed.partition("-")[0].removesuffix("_converse")


def _facts(provider: str, name: str) -> Json:
    rows = catalogue()
    if row := rows.get(f"{provider}/{name}"):
        return row
    # A bare name is one provider's row, which says nothing of a namesake elsewhere.
    row = rows.get(name) or rows.get(_BEDROCK_GEOGRAPHY.sub("", name)) or {}
    return row if row.get("litellm_provider", "").startswith(provider) else {}
