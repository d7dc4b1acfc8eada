"""Finding the files of the code that a config names, without running any."""

import ast
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

_CODE = (".py", ".co", ".yml", ".yaml")


def code_files(sources: Iterable[str], folder: Path) -> list[Path]:
    """The files that these paths or modules stand for, and what they import from the folder."""
    # A project that is installed in place has its modules on the path, often under src/.
    on_path = (Path(os.path.realpath(entry)) for entry in sys.path)
    roots = {folder} | {
        root for root in on_path if root.is_relative_to(folder) and not _is_environment(root)
    }
    pending = [file for each in sources if "\0" not in each for file in _named(each, folder, roots)]
    found: set[Path] = set()
    while pending:
        file = Path(os.path.normpath(pending.pop()))
        if file not in found and os.path.isfile(file):
            found.add(file)
            pending += _imported(file, roots) if file.suffix == ".py" else ()
    return sorted(found)


def _is_environment(root: Path) -> bool:
    return root.name in ("site-packages", "dist-packages") or root.is_relative_to(
        os.path.realpath(Path(os.__file__).parent)
    )


def _named(source: str, folder: Path, roots: set[Path]) -> Iterator[Path]:
    path = folder / os.path.expanduser(source)
    yield path
    for inner, _, names in os.walk(path) if os.path.isdir(path) else ():
        yield from (Path(inner, name) for name in names if name.lower().endswith(_CODE))
    if not source.endswith(".py"):
        yield from _module_files(source, roots)


def _imported(file: Path, roots: set[Path]) -> Iterator[Path]:
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return  # Running it fails too, and says why.
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            package, level = getattr(node, "module", None) or "", getattr(node, "level", 0)
            places = file.parents[level - 1 : level] if level else [file.parent, *roots]
            for alias in node.names:
                yield from _module_files(f"{package}.{alias.name}", places)


def _module_files(module: str, roots: Iterable[Path]) -> Iterator[Path]:
    """Where the module, and each package above it, could be."""
    for path in roots:
        for part in filter(None, module.split(".")):
            yield from (path / f"{part}.py", path / part / "__init__.py")
            path /= part
