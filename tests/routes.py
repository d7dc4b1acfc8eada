"""An adapter for each dialect that the referee plays."""

from routing_adapters.providers.anthropic import AnthropicAdapter
from routing_adapters.providers.gemini import GeminiAdapter
from routing_adapters.providers.openai.chat import OpenAIChatAdapter
from routing_adapters.providers.openai.responses import OpenAIResponsesAdapter

MODELS = {
    "openai": "gpt-4.1",
    "responses": "gpt-5-mini",
    "anthropic": "claude-sonnet-5-5",
    "native gemini": "gemini-3.6-flash",
    "gemini": "gemini/gemini-3.6-flash",
    "mistral": "mistral/mistral-large-latest",
    "deepseek": "deepseek/deepseek-v4-pro",
}
_NATIVE_ADAPTERS = {
    "openai": OpenAIChatAdapter,
    "responses": OpenAIResponsesAdapter,
    "anthropic": AnthropicAdapter,
    "native gemini": GeminiAdapter,
}
DIALECTS = tuple(MODELS)
NATIVE = tuple(_NATIVE_ADAPTERS)


def wire_of(dialect):
    """The referee's name for it. "gemini" alone goes through LiteLLM."""
    return dialect.removeprefix("native ")


def route_for(referee, dialect, model=None, **settings):
    """An adapter that reaches the referee in this dialect. `settings` go to its constructor."""
    if dialect in NATIVE:
        adapter = _NATIVE_ADAPTERS[dialect]
    else:
        from routing_adapters.providers.litellm import LiteLLMAdapter

        adapter = LiteLLMAdapter
    defaults = {"base_url": referee.url(wire_of(dialect))}
    if "api_key_env" not in settings:
        defaults["api_key"] = "referee-key"
    return adapter(model or MODELS[dialect], **defaults | settings)
