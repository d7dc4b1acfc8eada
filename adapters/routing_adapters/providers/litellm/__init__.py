"""Gemini, Mistral, DeepSeek, Bedrock and LiteLLM's other providers."""

from routing_adapters.providers.litellm.adapter import LiteLLMAdapter

__all__ = ["LiteLLMAdapter"]
