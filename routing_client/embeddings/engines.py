"""The two libraries that run a local embedding model: a light one, and one that runs any."""

import os
import threading
from collections.abc import Sequence
from functools import cache
from typing import Any, Protocol

from platformdirs import user_cache_path

from routing_client.embeddings.vectors import centre_of
from routing_history.errors import ConfigurationError
from routing_history.extras import requires_extra

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"

_PROMPT_NAMES = {
    "similarity": ("STS", "Classification", "classification"),
    "query": ("query",),
    "document": ("document", "passage", "corpus"),
}


class EmbeddingEngine(Protocol):
    tokenizer: Any

    def prefix(self, role: str) -> str:
        """What the model's own files put before such a text."""

    def encode(self, texts: Sequence[str | None], prefix: str) -> list[Any]:
        """A vector for each text, and zeros for None."""


@cache
def onnx_models() -> set[str]:
    """The names, in lower case, that run without PyTorch."""
    with requires_extra("intents"):
        from fastembed import TextEmbedding
        from fastembed.common.model_description import ModelSource, PoolingType

    names = {entry["model"].lower() for entry in TextEmbedding.list_supported_models()}
    if DEFAULT_MODEL.lower() not in names:
        TextEmbedding.add_custom_model(
            DEFAULT_MODEL,
            pooling=PoolingType.MEAN,
            normalization=True,
            sources=ModelSource(hf=DEFAULT_MODEL),
            dim=384,
            model_file="onnx/model_quantized.onnx",
        )
    return names | {DEFAULT_MODEL.lower()}


class OnnxEngine:
    """A model from fastembed's catalogue."""

    def __init__(self, name: str) -> None:
        from fastembed import TextEmbedding

        # fastembed's own default is the temporary folder, which a restart empties.
        folder = (
            os.environ.get("FASTEMBED_CACHE_PATH") or user_cache_path("routing-client") / "models"
        )
        try:
            # One thread a text: sessions already embed side by side, and onnxruntime's pool spins.
            model: Any = TextEmbedding(name, cache_dir=str(folder), threads=1)
        except (OSError, ValueError) as error:
            raise ConfigurationError(
                f"The embedding model {name!r} could not be loaded: {error} Its first use needs "
                f"the Hugging Face Hub and a writable {folder} (FASTEMBED_CACHE_PATH moves it)."
            ) from error
        self._model, self.tokenizer = model, model.model.tokenizer

    def prefix(self, role: str) -> str:
        return ""

    def encode(self, texts: Sequence[str | None], prefix: str) -> list[Any]:
        # One at a time, since a quantized model's vector depends on the rest of its batch.
        zeros = [0.0] * self._model.embedding_size
        return [next(iter(self._model.embed([prefix + text]))) if text else zeros for text in texts]


class TorchEngine:
    """Any sentence-transformers model, with its own pooling. None of its own code is run."""

    def __init__(self, name: str) -> None:
        with requires_extra("embeddings"):
            from sentence_transformers import SentenceTransformer
        try:
            self._model = model = SentenceTransformer(name, trust_remote_code=False)
        except Exception as error:  # The hub, the files and PyTorch each have their own errors.
            raise ConfigurationError(
                f"The embedding model {name!r} could not be loaded: {error} Name a model on the "
                'Hugging Face Hub, a folder that holds one, or "openai:MODEL".'
            ) from error
        self.tokenizer = getattr(model.tokenizer, "backend_tokenizer", model.tokenizer)
        self._lock = threading.Lock()  # The tokenizer cannot be used by two threads at once.
        self._centres: dict[str, Any] = {}

    def prefix(self, role: str) -> str:
        prompts = self._model.prompts
        named = (
            prompts.get(name) for name in (*_PROMPT_NAMES[role], self._model.default_prompt_name)
        )
        return next(filter(None, named), "")

    def encode(self, texts: Sequence[str | None], prefix: str) -> list[Any]:
        with self._lock:
            if prefix not in self._centres:
                self._centres[prefix] = centre_of(lambda texts: self._encode(texts, prefix))
            centre, readable = self._centres[prefix], [text for text in texts if text]
            vectors = iter(self._encode(readable, prefix) - centre if readable else ())
        return [next(vectors) if text else 0 * centre for text in texts]

    def _encode(self, texts: list[str], prefix: str) -> Any:
        return self._model.encode(
            texts, prompt=prefix, normalize_embeddings=True, show_progress_bar=False
        )
