"""The APIs that the referee plays, as LiteLLM reaches them."""

import pytest

from routing_adapters.providers.litellm import LiteLLMAdapter
from tests.routes import MODELS

LITELLM_MODELS = {name: model for name, model in MODELS.items() if name != "native gemini"} | {
    "openai": "openai/gpt-4.1",
    "responses": "openai/responses/gpt-5.5",
    "anthropic": "anthropic/claude-sonnet-5-5",
}
each_dialect = pytest.mark.parametrize("dialect", LITELLM_MODELS)


def through_litellm(referee, dialect, model=None, **settings):
    defaults = {"base_url": referee.url(dialect), "api_key": "referee-key"}
    return LiteLLMAdapter(model or LITELLM_MODELS[dialect], **defaults | settings)
