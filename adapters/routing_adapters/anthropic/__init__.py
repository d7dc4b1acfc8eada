"""Anthropic's Messages API."""

from routing_adapters.anthropic.adapter import AnthropicAdapter

__all__ = ["AnthropicAdapter"]
