"""Anthropic's Messages API."""

from routing_adapters.providers.anthropic.adapter import AnthropicAdapter

__all__ = ["AnthropicAdapter"]
