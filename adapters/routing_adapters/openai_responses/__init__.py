"""OpenAI's Responses API, always with `store=false`."""

from routing_adapters.openai_responses.adapter import OpenAIResponsesAdapter

__all__ = ["OpenAIResponsesAdapter"]
