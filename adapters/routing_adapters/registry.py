"""Model strings, such as "openai:gpt-6-luna", whose prefixes are entry points."""

import sys
from collections.abc import Mapping
from functools import cache
from typing import Any

from routing_adapters.protocol import ChatAdapter
from routing_adapters.threads import is_async
from routing_history.errors import ConfigurationError

ENTRY_POINT_GROUP = "routing_client.adapters"


def adapter_prefixes() -> list[str]:
    """The prefixes that the installed packages register. No adapter is imported."""
    return sorted(_entry_points(*sys.path))


def resolve_adapter(model: ChatAdapter | str, **settings: Any) -> ChatAdapter:
    """The adapter itself, or the one that a model string names.

    Args:
        model: An adapter, or PREFIX:MODEL.
        settings: Keyword arguments for the adapter that the prefix names.

    Raises:
        ConfigurationError: It is neither, or the prefix's package cannot be imported.
    """
    if not isinstance(model, str):
        if isinstance(model, type) or not is_async(getattr(model, "complete", len)):
            raise ConfigurationError(
                f"A {type(model).__name__} is not an adapter. Give a model string, an object with "
                "an async `complete` method, or `FunctionAdapter(function)`."
            )
        return model
    prefix, _, name = model.partition(":")
    if prefix == "colang":
        raise ConfigurationError("A dialog needs a model too. Use `ColangAdapter(path, llm=...)`.")
    entry = _entry_points(*sys.path).get(prefix)
    if entry is None or not name.strip():
        prefixes = ", ".join(adapter_prefixes()) or "none, as routing-client is not installed"
        raise ConfigurationError(
            f"{model!r} is not a model string. Write PREFIX:MODEL, such as 'openai:gpt-6-luna', "
            f"with one of these prefixes: {prefixes}."
        )
    try:
        build = entry.load()
    except (ImportError, AttributeError) as error:
        raise ConfigurationError(
            f"The prefix {prefix!r} stands for {entry.value}, which cannot be imported ({error}). "
            "Reinstall the package that registers it."
        ) from error
    return resolve_adapter(build(name.strip(), **settings))


@cache
def _entry_points(*search_path: str) -> Mapping[str, Any]:
    """Scanning the installed packages is slow, so it is done once for each search path."""
    from importlib.metadata import entry_points

    # Ours come last and so win: installing a package must not redirect "openai:" and its key.
    found = entry_points(group=ENTRY_POINT_GROUP)
    ordered = sorted(found, key=lambda entry: entry.value.startswith("routing_adapters."))
    return {entry.name: entry for entry in ordered}
