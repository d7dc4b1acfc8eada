"""What the command stores for its user, outside any project's folder."""

import os
import stat
from hashlib import sha256
from pathlib import Path

from platformdirs import user_data_path


def data_folder() -> Path:
    return user_data_path("routing-client", appauthor=False)


def file_for(config_file: Path, suffix: str) -> Path:
    """A file that belongs to this config alone."""
    # The last name is not resolved: a link to another folder's config must not get its history.
    path = config_file.parent.resolve() / config_file.name
    return data_folder() / f"config-{sha256(bytes(path)).hexdigest()[:32]}{suffix}"


def write_private(file: Path, text: str) -> None:
    """Write a file that only its owner can read, even if it replaces one that others could."""
    with open(os.open(file, os.O_WRONLY | os.O_CREAT, 0o600), "w", encoding="utf-8") as opened:
        if stat.S_ISREG(os.fstat(opened.fileno()).st_mode):  # It may be a pipe or a device.
            file.chmod(0o600)
            opened.truncate()
        opened.write(text)
