"""A dialog as routing.toml describes it. This module loads without the `colang` extra."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict, Field, field_validator

from routing_client.core.user_code import import_user_code
from routing_history.errors import ConfigurationError
from routing_history.extras import requires_extra

if TYPE_CHECKING:
    from routing_client.colang.adapter import ColangAdapter
    from routing_client.colang.rails import ColangRails


class _Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    path: str
    llm: str
    actions: tuple[str, ...] = ()
    """Each is "module:function" or "file.py:function", or either alone for its public functions."""

    @field_validator("actions", mode="before")
    @classmethod
    def _accept_one(cls, given: Any) -> Any:
        return (given,) if isinstance(given, str) else given

    def _arguments(self, folder: Path) -> dict[str, Any]:
        """With relative paths taken from the folder of the configuration file."""
        actions: dict[str, Callable[..., Any]] = {}
        for reference in self.actions:
            for name, function in _load_actions(reference, folder).items():
                if actions.setdefault(name, function) is not function:
                    raise ConfigurationError(f"Two actions are named {name!r}. Rename one.")
        path = folder / Path(self.path).expanduser()
        return self.model_dump(exclude_none=True) | {"path": path, "actions": actions}


class ColangSettings(_Settings):
    """The arguments of `ColangAdapter`, for a route and for a responder alike."""

    embeddings_only: bool = False
    similarity_threshold: float | None = Field(default=None, ge=0, le=1)
    fallback_intent: str | None = None
    single_call: bool = False
    embedding_model: str | None = None
    prompts: dict[str, str] | None = None
    name: str | None = None

    def build(self, folder: Path) -> "ColangAdapter":
        with requires_extra("colang"):
            from routing_client.colang.adapter import ColangAdapter

        return ColangAdapter(**self._arguments(folder))


class RailsSettings(_Settings):
    """The arguments of `ColangRails`."""

    def build(self, folder: Path) -> "ColangRails":
        with requires_extra("colang"):
            from routing_client.colang.rails import ColangRails

        return ColangRails(**self._arguments(folder))


def _load_actions(reference: str, folder: Path) -> dict[str, Callable[..., Any]]:
    source, colon, name = reference.rpartition(":")
    if not colon or not name.isidentifier():
        source, name = reference, ""
    module = import_user_code(source, folder)
    if not name:
        public = inspect.getmembers(module, inspect.isfunction)
        return {n: f for n, f in public if f.__module__ == module.__name__ and n[0] != "_"}
    if not callable(function := getattr(module, name, None)):
        raise ConfigurationError(f"{source} has no function {name!r}. Correct `actions`.")
    return {name: function}
