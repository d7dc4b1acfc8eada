"""Policies that decide a turn: routers, curated answers, refusals and retrieval."""

from routing_client.policies.classifier import IntentClassifier
from routing_client.policies.embeddings import Embedder, OpenAIEmbedder
from routing_client.policies.intent_router import IntentBasedRouter
from routing_client.policies.intents import Prediction
from routing_client.policies.llm_router import LLMBasedRouter
from routing_client.policies.responder import PartialIntentResponder
from routing_client.policies.retrieval import FolderRetriever, Retriever

__all__ = [
    "Embedder",
    "FolderRetriever",
    "IntentBasedRouter",
    "IntentClassifier",
    "LLMBasedRouter",
    "OpenAIEmbedder",
    "PartialIntentResponder",
    "Prediction",
    "Retriever",
]
