"""Bringing over a conversation that OpenAI stores."""

from routing_adapters.openai_import.fetching import fetch_openai_conversation

__all__ = ["fetch_openai_conversation"]
