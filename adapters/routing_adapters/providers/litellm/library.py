"""LiteLLM itself: importing it quietly, and reading its catalogue without importing it."""

import os
import threading
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from routing_adapters.providers.environment import environment_defaults
from routing_adapters.wire import Json
from routing_history.extras import requires_extra
from routing_history.forks import MAX_WAIT, fork_safe

_IMPORTING = fork_safe(threading.Lock(), wait=MAX_WAIT)
_CATALOGUE = "model_prices_and_context_window_backup.json"
_USED_FIELDS = (
    "litellm_provider",
    "mode",
    "max_input_tokens",
    "max_output_tokens",
    "reasoning_effort_levels",
    "supports_audio_input",
    "supports_function_calling",
    "supports_minimal_reasoning_effort",
    "supports_native_structured_output",
    "supports_pdf_input",
    "supports_prompt_caching",
    "supports_reasoning",
    "supports_response_schema",
    "supports_vision",
)


@cache
def load_litellm() -> Any:
    """Import LiteLLM, which blocks for seconds."""
    # The first stops it from loading `.env`, and the second from logging to the terminal.
    at_import = {"LITELLM_MODE": "PRODUCTION", "LITELLM_LOG": "CRITICAL"}
    with _IMPORTING, environment_defaults(at_import), requires_extra("litellm"):
        # These two have no per-call form, and LiteLLM reads them long after the import.
        os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
        import litellm

        litellm.suppress_debug_info = True
    return litellm


@cache
def catalogue() -> dict[str, Json]:
    """What LiteLLM knows of each chat model. It is empty if LiteLLM is not installed."""
    spec = find_spec("litellm")
    if not (spec and spec.origin and (file := Path(spec.origin).with_name(_CATALOGUE)).is_file()):
        return {}
    return {
        model: {name: row[name] for name in _USED_FIELDS if name in row}
        for model, row in from_json(file.read_bytes()).items()
        if row.get("mode") in ("chat", "responses")
    }
