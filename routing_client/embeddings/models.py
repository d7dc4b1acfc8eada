"""Text as vectors, from a local model or an OpenAI-compatible endpoint. Everything here blocks."""

import json
import os
from collections.abc import Sequence
from typing import Protocol

from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_random_exponential

from routing_adapters.capabilities import offers
from routing_adapters.errors import (
    OverloadedError,
    ProviderConnectionError,
    ProviderError,
    RateLimitError,
)
from routing_adapters.transport.connection import Connection, translate
from routing_adapters.transport.credentials import hiding
from routing_adapters.transport.vendors import OPENAI
from routing_client.core.blocking import run_blocking
from routing_client.embeddings.local import DefaultEmbedder, LocalEmbedder
from routing_client.embeddings.vectors import Vectors, clip, unit_rows
from routing_history.errors import ConfigurationError


class Embedder(Protocol):
    """Turns texts into vectors. It may be called from several threads at once."""

    @property
    def name(self) -> str:
        """Differs between any two embedders whose vectors differ. It keys the cache."""

    def embed(self, texts: Sequence[str]) -> Vectors:
        """A row of length 1 for each text; of length 0 for one that the model cannot read."""


def resolve_embedder(
    model: str | os.PathLike[str] | Embedder | None, texts: Sequence[str] = ()
) -> Embedder:
    """The embedder for "openai:MODEL", for a name on the Hugging Face Hub, or for a folder.

    For None, it is one that can read `texts`.
    """
    if model is None:
        return DefaultEmbedder(texts)
    if isinstance(model, os.PathLike):
        return LocalEmbedder(os.fspath(model))
    if not isinstance(model, str):
        if not offers(model, Embedder):
            raise ConfigurationError(
                f"A {type(model).__name__} is not an embedder. Pass a model's name, or an object "
                "with a `name` and `embed(texts)`."
            )
        return model
    if model.startswith("openai:"):
        return OpenAIEmbedder(model.removeprefix("openai:"))
    return LocalEmbedder(model)


class OpenAIEmbedder:
    """An OpenAI-compatible embeddings endpoint. OPENAI_API_KEY is never sent to a `base_url`."""

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        api_key_env: str | None = None,
        timeout: float = 30,
    ) -> None:
        self._model = model
        self._connection = Connection(
            OPENAI,
            base_url=base_url,
            api_key=api_key,
            api_key_env=api_key_env,
            headers={},
            timeout=timeout,
        )
        self.name = f"{model} at {self._connection.endpoint}"

    def __repr__(self) -> str:
        return f"OpenAIEmbedder({self.name!r})"

    def embed(self, texts: Sequence[str]) -> Vectors:
        clipped = [clip(text) for text in texts]
        # Endpoints refuse an empty text, and only an answer tells how wide its row should be.
        request = {"model": self._model, "input": [text or "." for text in clipped]}
        answer = run_blocking(self._post(json.dumps(request).encode()))
        try:
            rows = sorted(json.loads(answer)["data"], key=lambda row: row.get("index") or 0)
            vectors = unit_rows([row["embedding"] for row in rows])
            vectors[[not text for text in clipped], :] = 0
        except (AttributeError, LookupError, TypeError, ValueError):
            raise ProviderError(
                f"{self.name} did not answer with one vector for each text. Check the base URL."
            ) from None
        return vectors

    @retry(
        retry=retry_if_exception_type((RateLimitError, OverloadedError, ProviderConnectionError)),
        stop=stop_after_attempt(3),
        wait=wait_random_exponential(0.5),
        reraise=True,
    )
    async def _post(self, body: bytes) -> bytes:
        with hiding(self._connection.secrets()):
            try:
                with await self._connection.client() as client:
                    response = await self._connection.post(
                        client, "/embeddings", body, stream=False
                    )
            except Exception as error:
                if ours := translate(error, self._connection.endpoint):
                    raise ours from error
                raise
        return bytes(response.content)
