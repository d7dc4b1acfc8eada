"""Finding a model's files: in a folder, in the Hugging Face cache, or by downloading them."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from routing_adapters.errors import ProviderConnectionError
from routing_history.errors import ConfigurationError
from routing_history.extras import requires_extra

# Repositories often hold the same weights again, as ONNX, GGUF or `consolidated.safetensors`.
_NEEDED = ["*.json", "*.jinja", "model*.safetensors", "tokenizer.model"]
_IN_SUBFOLDERS = ["*/*"]
_REPOSITORY_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


def find_on_disk(model: str) -> Path | None:
    """The folder that `model` names, or its finished download. It never uses the network."""
    if (folder := Path(model).expanduser()).is_dir():
        return folder
    if not _REPOSITORY_ID.fullmatch(model):
        return None
    with requires_extra("local"):
        from huggingface_hub import try_to_load_from_cache
    config = try_to_load_from_cache(model, "config.json")
    if isinstance(config, str) and not _missing_files(Path(config).parent):
        return Path(config).parent
    return None


def fetch(model: str) -> Path:
    """The model's folder, downloaded first if need be."""
    folder = find_on_disk(model) or _download(model)
    if missing := _missing_files(folder):
        raise ConfigurationError(
            f"The local model {model!r} lacks {', '.join(missing)}. Choose a chat model in "
            "Hugging Face's safetensors format. For a GGUF file, serve it with Ollama or "
            "llama.cpp and use an `openai-chat:` route."
        )
    return folder


def context_window_on_disk(model: str) -> int | None:
    """The window in the model's config, if that is on disk and readable."""
    with suppress(ImportError, ValueError):  # The first call reports these.
        if folder := find_on_disk(model):
            return _read_json(folder / "config.json").get("max_position_embeddings")
    return None


def control_tokens(folder: Path) -> list[str]:
    """The strings that the tokenizer reads as structure, such as the end of a turn."""
    added = _read_json(folder / "tokenizer.json").get("added_tokens") or ()
    return [token["content"] for token in added if token.get("special")]


def _download(model: str) -> Path:
    if not _REPOSITORY_ID.fullmatch(model):
        raise ConfigurationError(
            f"The local model {model!r} is neither a folder nor a Hugging Face repository id. "
            "Name the folder that holds its config.json, or an id such as "
            "'HuggingFaceTB/SmolLM2-360M-Instruct'."
        )
    with requires_extra("local"):
        from huggingface_hub import errors, snapshot_download
    try:
        return Path(
            snapshot_download(model, allow_patterns=_NEEDED, ignore_patterns=_IN_SUBFOLDERS)
        )
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise ConfigurationError(
            f"The local model {model!r} is not a folder, and Hugging Face has no such repository "
            "that you may read. Check the name. For a private or gated model, set HF_TOKEN."
        ) from error
    except Exception as error:  # The hub passes on its HTTP library's errors, and the disk's.
        raise ProviderConnectionError(
            f"The local model {model!r} could not be downloaded. It needs the network and disk "
            f"space once; or name a folder that holds it. The cause: {error}"
        ) from error


def _missing_files(folder: Path) -> list[str]:
    """A download that was interrupted leaves a folder with only some of them."""
    index = folder / "model.safetensors.index.json"
    weights = _read_json(index).get("weight_map", {}) if index.is_file() else {}
    shards = sorted(set(weights.values())) or ["model.safetensors"]
    needed = ["config.json", "tokenizer.json", "tokenizer_config.json", *shards]
    return [name for name in needed if not (folder / name).is_file()]


def _read_json(file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise ConfigurationError(f"{file} cannot be read ({error}). Download it again.") from error
