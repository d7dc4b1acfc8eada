"""Finding and reading a dialog's files."""

import os
from pathlib import Path

from routing_client.colang.errors import Location
from routing_client.colang.limits import MAX_FILE_BYTES, MAX_FILES

YAML = (".yml", ".yaml")


def find_files(path: Path) -> list[Path]:
    """One file, or the Colang and YAML files in and under a folder, in the order of their names."""
    where = Location(str(path))
    if not path.exists():
        raise where.error("There is no such file or folder.")
    if not path.is_dir():
        if path.suffix.lower() in YAML:
            raise where.error("Name the folder that holds this file, not the file itself.")
        return [path]
    found: list[Path] = []
    for folder, inner, names in os.walk(path, followlinks=True):
        inner[:] = sorted(name for name in inner if not name.startswith(".") and name != "kb")
        files = (Path(folder, name) for name in sorted(names) if not name.startswith("."))
        found += [file for file in files if file.suffix.lower() in (".co", *YAML)]
        if len(found) > MAX_FILES:
            raise where.error(f"This folder has over {MAX_FILES:,} files. Name the dialog's own.")
    if not any(file.suffix.lower() == ".co" or file.stem == "config" for file in found):
        raise where.error("This folder has no .co file and no config.yml.")
    return found


def read_text(file: Path) -> str:
    where = Location(str(file))
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise where.error(f"This file is over {MAX_FILE_BYTES // 2**20} MiB. Split it.")
        return file.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise where.error(f"This file cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Location(str(file), line).error("This is not UTF-8 text. Save it as UTF-8.") from None
