"""A dialog as routing.toml describes it. This module loads without the `colang` extra."""

import importlib
import inspect
import sys
from collections.abc import Callable
from hashlib import sha256
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict, Field, field_validator

from routing_history.errors import ConfigurationError
from routing_history.extras import requires_extra

if TYPE_CHECKING:
    from routing_client.colang.adapter import ColangAdapter


class ColangSettings(BaseModel):
    """The arguments of `ColangAdapter`, for a route and for a responder alike."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    path: str
    llm: str
    actions: tuple[str, ...] = ()
    """Each is "module:function" or "file.py:function", or either alone for its public functions."""
    embeddings_only: bool = False
    similarity_threshold: float | None = Field(default=None, ge=0, le=1)
    fallback_intent: str | None = None
    single_call: bool = False
    embedding_model: str | None = None
    prompts: dict[str, str] | None = None
    name: str | None = None

    @field_validator("actions", mode="before")
    @classmethod
    def _accept_one(cls, given: Any) -> Any:
        return (given,) if isinstance(given, str) else given

    def build(self, folder: Path) -> "ColangAdapter":
        """The dialog, with relative paths taken from the folder of the configuration file."""
        with requires_extra("colang"):
            from routing_client.colang.adapter import ColangAdapter

        actions: dict[str, Callable[..., Any]] = {}
        for reference in self.actions:
            for name, function in _load_actions(reference, folder).items():
                if actions.setdefault(name, function) is not function:
                    raise ConfigurationError(f"Two actions are named {name!r}. Rename one.")
        options = self.model_dump(exclude={"path", "actions"}, exclude_none=True)
        return ColangAdapter(folder / Path(self.path).expanduser(), actions=actions, **options)


def _load_actions(reference: str, folder: Path) -> dict[str, Callable[..., Any]]:
    source, colon, name = reference.rpartition(":")
    if not colon or not name.isidentifier():
        source, name = reference, ""
    try:
        module = _import(source, folder)
    except Exception as error:
        raise ConfigurationError(
            f"The actions {reference!r} could not be loaded: {type(error).__name__}: {error}"
        ) from error
    if not name:
        public = inspect.getmembers(module, inspect.isfunction)
        return {n: f for n, f in public if f.__module__ == module.__name__ and n[0] != "_"}
    if not callable(function := getattr(module, name, None)):
        raise ConfigurationError(f"{source} has no function {name!r}. Correct `actions`.")
    return {name: function}


def _import(source: str, folder: Path) -> ModuleType:
    """Import a file, or a module from beside the configuration, or else an installed one."""
    is_file = source.endswith(".py")
    file = folder / Path(source if is_file else source.replace(".", "/") + ".py").expanduser()
    if not is_file and not file.is_file():
        return importlib.import_module(source)
    # Named after its whole path, since many projects have an actions.py.
    name = f"colang_actions_{sha256(bytes(file.resolve())).hexdigest()[:12]}"
    if name not in sys.modules:
        spec = spec_from_file_location(name, file)
        assert spec and spec.loader  # Every .py path has both.
        sys.modules[name] = module = module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
