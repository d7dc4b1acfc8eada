"""Google's Gemini, on the Gemini API and on Vertex AI."""

from routing_adapters.providers.gemini.adapter import GeminiAdapter

__all__ = ["GeminiAdapter"]
