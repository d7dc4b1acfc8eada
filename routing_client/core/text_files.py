"""Finding and reading the user's text files."""

from collections.abc import Collection
from pathlib import Path

from routing_history.errors import InvalidInputError
from routing_history.extras import requires_extra
from routing_history.limits import MIB

MAX_FILE_BYTES = 50 * MIB


def find_files(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """The files of these types in a folder and below it, apart from hidden ones."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in suffixes
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and path.is_file()
    )


def read_text(path: Path) -> str:
    """A file's text, in the encodings that editors and spreadsheets save, with Unix newlines."""
    with requires_extra("intents"):
        from charset_normalizer import from_bytes

    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InvalidInputError(f"{path} cannot be read: {error.strerror}.") from error
    if len(data) > MAX_FILE_BYTES:
        raise InvalidInputError(
            f"{path} is over the limit of {MAX_FILE_BYTES // MIB} MiB. Split it."
        )
    decoded = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if decoded is None:
        raise InvalidInputError(f"{path} is not text in a known encoding. Save it as UTF-8.")
    return str(decoded).replace("\r\n", "\n").replace("\r", "\n")
