"""Policies that decide a turn: routers, curated answers, refusals and retrieval."""

from routing_client.embeddings.models import Embedder, OpenAIEmbedder
from routing_client.policies.answers.responder import PartialIntentResponder
from routing_client.policies.answers.retrieval import FolderRetriever, Retriever
from routing_client.policies.intents.classifier import IntentClassifier
from routing_client.policies.intents.contract import Prediction
from routing_client.policies.routers.intent import IntentBasedRouter
from routing_client.policies.routers.llm import LLMBasedRouter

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
