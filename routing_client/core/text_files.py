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
        import chardet

    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InvalidInputError(f"{path} cannot be read: {error.strerror}.") from error
    if len(data) > MAX_FILE_BYTES:
        raise InvalidInputError(
            f"{path} is over the limit of {MAX_FILE_BYTES // MIB} MiB. Split it."
        )
    try:
        text = data.decode(
            chardet.detect(data, prefer_superset=True, max_bytes=len(data) + 1)["encoding"] or ""
        )
    except (LookupError, UnicodeDecodeError):
        raise InvalidInputError(
            f"{path} is not text in a known encoding. Save it as UTF-8."
        ) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def check_yaml_size(content: str, max_depth: int) -> None:
    """Refuse YAML that would cost far more to load than its length suggests.

    Raises:
        RecursionError: It is nested too deeply.
        ValueError: Its aliases repeat too much.
        yaml.YAMLError: It is malformed.
    """
    import yaml

    size, anchored, opened = 0, dict[str | None, int](), list[tuple[str | None, int]]()
    for event in yaml.parse(content, getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
        if isinstance(event, yaml.AliasEvent):
            size += anchored.get(event.anchor, 0)
        elif isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = len(event.value) + 1
            size += anchored[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size))
            size += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            anchored[anchor] = size - start
        if len(opened) > max_depth:  # Deep nesting would overflow libyaml's stack.
            raise RecursionError(f"it is nested over {max_depth} levels deep")
        if size > 2 * len(content) + MIB:
            raise ValueError("its aliases repeat over 1 MiB of content. Write less of it twice")
