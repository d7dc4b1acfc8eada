"""Model strings, such as "openai:gpt-5-mini"."""

import pkgutil
from typing import Any

from routing_adapters.protocol import ChatAdapter
from routing_adapters.threads import is_async
from routing_history.errors import ConfigurationError

ADAPTERS = {
    "openai": "routing_adapters.providers.openai.responses:OpenAIResponsesAdapter",
    "openai-chat": "routing_adapters.providers.openai.chat:OpenAIChatAdapter",
    "anthropic": "routing_adapters.providers.anthropic:AnthropicAdapter",
    "litellm": "routing_adapters.providers.litellm:LiteLLMAdapter",
    "local": "routing_adapters.providers.local:LocalAdapter",
}


def resolve_adapter(model: ChatAdapter | str, **settings: Any) -> ChatAdapter:
    """The adapter itself, or the one that a model string names, built with `settings`."""
    if not isinstance(model, str):
        if isinstance(model, type) or not is_async(getattr(model, "complete", len)):
            raise ConfigurationError(
                f"A {type(model).__name__} is not an adapter. Give a model string, an object with "
                "an async `complete` method, or `FunctionAdapter(function)`."
            )
        return model
    prefix, _, name = model.partition(":")
    if prefix == "colang":
        raise ConfigurationError("A dialog needs a model too. Use `ColangAdapter(path, llm=...)`.")
    if prefix not in ADAPTERS or not name.strip():
        raise ConfigurationError(
            f"{model!r} is not a model string. Write PREFIX:MODEL, such as 'openai:gpt-5-mini', "
            f"with one of these prefixes: {', '.join(ADAPTERS)}."
        )
    adapter: ChatAdapter = pkgutil.resolve_name(ADAPTERS[prefix])(name.strip(), **settings)
    return adapter
