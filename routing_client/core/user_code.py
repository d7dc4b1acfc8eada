"""Importing the application's own code, where a config file names it."""

import importlib
import sys
from hashlib import sha256
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from routing_history.errors import ConfigurationError


def import_user_code(source: str, folder: Path) -> ModuleType:
    """Import a file, or a module from beside the configuration, or else an installed one."""
    try:
        return _import(source, folder)
    except Exception as error:
        raise ConfigurationError(
            f"{source!r} could not be loaded: {type(error).__name__}: {error}"
        ) from error


def _import(source: str, folder: Path) -> ModuleType:
    is_file = source.endswith(".py")
    file = folder / Path(source if is_file else source.replace(".", "/") + ".py").expanduser()
    if not is_file and not file.is_file():
        return importlib.import_module(source)
    # Named after its whole path, since many projects have an actions.py.
    name = f"user_code_{sha256(bytes(file.resolve())).hexdigest()[:12]}"
    if name not in sys.modules:
        spec = spec_from_file_location(name, file)
        assert spec  # Every .py path has one.
        sys.modules[name] = module = module_from_spec(spec)
        try:
            # Not through the loader, which prefers a cached .pyc to the source that was trusted.
            exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
