"""Text as vectors, from a local model or an OpenAI-compatible endpoint. Everything here blocks."""

import json
import os
import threading
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING, Protocol, TypeAlias

from platformdirs import user_cache_path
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
from routing_history.errors import ConfigurationError
from routing_history.extras import requires_extra

if TYPE_CHECKING:
    import numpy as np
    from fastembed import TextEmbedding
    from numpy.typing import ArrayLike, NDArray

Vectors: TypeAlias = "NDArray[np.float32]"

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
MAX_CHARACTERS = 4000
"""How much of a text is embedded. Most local models stop sooner, at 512 tokens."""

# An English model knows a script's letters, at most a few hundred. One that reads it knows words.
_PIECES_OF_A_KNOWN_SCRIPT = 500
_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")  # Phones curl them.
_LOADING = threading.Lock()


class Embedder(Protocol):
    """Turns texts into vectors. It may be called from several threads at once."""

    @property
    def name(self) -> str:
        """Differs between any two embedders whose vectors differ. It keys the cache."""

    def embed(self, texts: Sequence[str]) -> Vectors:
        """A row of length 1 for each text; of length 0 for one that the model cannot read."""


def resolve_embedder(model: str | Embedder) -> Embedder:
    """The embedder for "openai:MODEL" or for a name from fastembed's catalogue."""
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


class LocalEmbedder:
    """A fastembed model in this process. It is downloaded and loaded on first use."""

    def __init__(self, model: str = DEFAULT_MODEL) -> None:
        self.name = model

    def __repr__(self) -> str:
        return f"LocalEmbedder({self.name!r})"

    def embed(self, texts: Sequence[str]) -> Vectors:
        return _unit_rows([self._embed_alone(clip(text)) for text in texts])

    def _embed_alone(self, text: str) -> "ArrayLike":
        """Embed one text, since a quantized model's vector depends on the rest of its batch."""
        if not self._can_read(text):
            return [0.0] * self._model.embedding_size
        (vector,) = self._model.embed([text])
        return vector

    @cached_property
    def _model(self) -> "TextEmbedding":
        with _LOADING:
            return _load(self.name)

    def _can_read(self, text: str) -> bool:
        """Texts in a script that a model never learned all look alike to it, as do emoji."""
        if text.isascii():
            return any(map(str.isalnum, text))
        scripts = [_script(c) for c in text if c.isalpha()]
        if not scripts:
            return any(c.isascii() and c.isdigit() for c in text)
        known = _known_scripts(self._model) if set(scripts) != {"LATIN"} else {"LATIN"}
        return 2 * sum(script in known for script in scripts) > len(scripts)


@cache
def _load(name: str) -> "TextEmbedding":
    for switch in ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY"):
        os.environ.setdefault(switch, "1")  # onnxruntime reads its switch on import
    with requires_extra("intents"):
        from fastembed import TextEmbedding
        from fastembed.common.model_description import ModelSource, PoolingType

    catalogue = {entry["model"].lower() for entry in TextEmbedding.list_supported_models()}
    if DEFAULT_MODEL.lower() not in catalogue:
        TextEmbedding.add_custom_model(
            DEFAULT_MODEL,
            pooling=PoolingType.MEAN,
            normalization=True,
            sources=ModelSource(hf=DEFAULT_MODEL),
            dim=384,
            model_file="onnx/model_quantized.onnx",
        )
    if name.lower() not in catalogue | {DEFAULT_MODEL.lower()}:
        raise ConfigurationError(
            f"fastembed has no embedding model {name!r}. Name one from "
            '`fastembed.TextEmbedding.list_supported_models()`, or use "openai:MODEL".'
        )
    # fastembed's own default is the temporary folder, which a restart empties.
    folder = os.environ.get("FASTEMBED_CACHE_PATH") or user_cache_path("routing-client") / "models"
    try:
        # One thread a text: sessions already embed side by side, and onnxruntime's pool spins.
        return TextEmbedding(name, cache_dir=str(folder), threads=1)
    except (OSError, ValueError) as error:
        raise ConfigurationError(
            f"The embedding model {name!r} could not be loaded: {error} Its first use needs the "
            f"Hugging Face Hub and a writable {folder} (FASTEMBED_CACHE_PATH moves it)."
        ) from error


def _script(letter: str) -> str:
    return unicodedata.name(letter, "").partition(" ")[0]


@cache
def _known_scripts(model: "TextEmbedding") -> set[str]:
    tokenizer = model.model.tokenizer  # type: ignore[attr-defined]
    pieces = tokenizer.decode_batch([[token] for token in range(tokenizer.get_vocab_size())])
    words = {piece.strip("# ") for piece in pieces}
    counts = Counter(_script(word[0]) for word in words if word[:1].isalpha())
    return {script for script, count in counts.items() if count >= _PIECES_OF_A_KNOWN_SCRIPT}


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
            vectors = _unit_rows([row["embedding"] for row in rows])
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


def clip(text: str) -> str:
    """The part of a text that is read, in plain letters and without lone surrogates."""
    text = unicodedata.normalize("NFKC", text.strip()[:MAX_CHARACTERS]).translate(_STRAIGHT_QUOTES)
    return text[:MAX_CHARACTERS].encode(errors="replace").decode()


def _unit_rows(rows: "Sequence[ArrayLike]") -> Vectors:
    with requires_extra("intents"):
        import numpy as np

    vectors = np.asarray_chkfinite(rows, np.float32)
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    unit: Vectors = np.divide(vectors, lengths, out=vectors, where=lengths > 0)
    return unit
