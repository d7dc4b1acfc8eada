"""An adapter for each dialect that the referee plays."""

from routing_adapters.providers.anthropic import AnthropicAdapter
from routing_adapters.providers.openai.chat import OpenAIChatAdapter
from routing_adapters.providers.openai.responses import OpenAIResponsesAdapter

MODELS = {
    "openai": "gpt-4.1",
    "responses": "gpt-5-mini",
    "anthropic": "claude-sonnet-5-5",
    "gemini": "gemini/gemini-3.6-flash",
    "mistral": "mistral/mistral-large-latest",
    "deepseek": "deepseek/deepseek-v4-pro",
}
_NATIVE_ADAPTERS = {
    "openai": OpenAIChatAdapter,
    "responses": OpenAIResponsesAdapter,
    "anthropic": AnthropicAdapter,
}
DIALECTS = tuple(MODELS)
NATIVE = tuple(_NATIVE_ADAPTERS)


def route_for(referee, dialect, model=None, **settings):
    """An adapter that reaches the referee in this dialect. `settings` go to its constructor."""
    if dialect in NATIVE:
        adapter = _NATIVE_ADAPTERS[dialect]
    else:
        from routing_adapters.providers.litellm import LiteLLMAdapter

        adapter = LiteLLMAdapter
    defaults = {"base_url": referee.url(dialect)}
    if "api_key_env" not in settings:
        defaults["api_key"] = "referee-key"
    return adapter(model or MODELS[dialect], **defaults | settings)
