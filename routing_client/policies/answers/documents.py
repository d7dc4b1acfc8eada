"""A folder's documents, as passages."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

from routing_client.core.text_files import MAX_FILE_BYTES, find_files, read_text
from routing_history.errors import InvalidInputError
from routing_history.extras import requires_extra

logger = logging.getLogger(__name__)

MAX_PASSAGES = 200_000
_PASSAGE_CHARACTERS = 800
_SUFFIXES = (".md", ".markdown", ".txt", ".html", ".htm", ".pdf")
_FRONT_MATTER = re.compile(r"\A---\n\w+:.*?\n---\n", re.DOTALL)
_HEADING = re.compile(r"(#{1,6})[ \t]+(\S.{0,200})")
_BREAKS = (r"\n\s*\n", r"[.!?]\s", r"\n", r"\s")


def read_folder(folder: Path) -> list[tuple[str, str]]:
    if not folder.is_dir():
        raise InvalidInputError(f"{folder} is not a folder. Name the one that holds the documents.")
    passages: list[tuple[str, str]] = []
    for file in find_files(folder, _SUFFIXES):
        source = file.relative_to(folder).as_posix()
        passages += ((source, text) for text in _split(_read(file)))
        if len(passages) > MAX_PASSAGES:
            raise InvalidInputError(
                f"{folder} holds more than the limit of {MAX_PASSAGES:,} passages. Put them in a "
                "search engine, and pass a retriever that asks it."
            )
    if not passages:
        raise InvalidInputError(f"{folder} holds no text in {', '.join(_SUFFIXES)} files.")
    return passages


def _read(file: Path) -> str:
    """As Markdown. A PDF or a page that gives no text is passed over, with a warning."""
    if (
        reader := {".pdf": _read_pdf, ".html": _read_html, ".htm": _read_html}.get(
            file.suffix.lower()
        )
    ) is None:
        return read_text(file)
    try:
        if (text := reader(file)).strip():
            return text
        problem = "it has no text. A scan needs OCR first"
    except ImportError:
        raise
    except Exception as error:  # A damaged file raises any kind of error.
        problem = f"it cannot be read ({error})"
    logger.warning("%s is left out of the search: %s.", file, problem)
    return ""


def _read_pdf(file: Path) -> str:
    from pypdf import PdfReader

    if file.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"it is over {MAX_FILE_BYTES:,} bytes")
    return "\n\n".join(page.extract_text() for page in PdfReader(file).pages)


def _read_html(file: Path) -> str:
    with requires_extra("intents"):
        from markdownify import markdownify

    plain = {"escape_underscores": False, "escape_asterisks": False}
    return markdownify(read_text(file), heading_style="atx", strip=["a", "img"], **plain)  # type: ignore[arg-type]


def _split(document: str) -> Iterator[str]:
    """Passages that each keep to one section, and open with the headings above it."""
    for headings, body in _sections(_FRONT_MATTER.sub("", document)):
        for text in _pack(body.strip()):
            yield f"{headings}\n{text}".strip()


def _sections(document: str) -> Iterator[tuple[str, str]]:
    headings: dict[int, str] = {}
    body: list[str] = []
    in_code = False
    for line in document.split("\n"):
        in_code ^= line.lstrip().startswith(("```", "~~~"))
        if in_code or not (heading := _HEADING.fullmatch(line)):
            body.append(line)
            continue
        yield " > ".join(headings.values()), "\n".join(body)
        level, body = len(heading[1]), []
        headings = {n: title for n, title in headings.items() if n < level}
        headings[level] = heading[2].strip()
    yield " > ".join(headings.values()), "\n".join(body)


def _pack(text: str) -> Iterator[str]:
    """Pieces of at most a passage's length, each cut at the strongest break in its second half."""
    start = 0
    while len(text) - start > _PASSAGE_CHARACTERS:
        middle, end = start + _PASSAGE_CHARACTERS // 2, start + _PASSAGE_CHARACTERS
        cuts = ([m.end() for m in re.finditer(pattern, text[middle:end])] for pattern in _BREAKS)
        cut = next((middle + found[-1] for found in cuts if found), end)
        if piece := text[start:cut].strip():
            yield piece
        start = cut
    if text[start:]:
        yield text[start:]
