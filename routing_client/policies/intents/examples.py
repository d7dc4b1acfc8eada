"""Labelled texts, from Python values or from files."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from logging import INFO, WARNING, getLogger
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from routing_client.core.text_files import find_files, read_text
from routing_client.policies.intents.example_formats import READERS, Example
from routing_history.errors import InvalidInputError

T = TypeVar("T")

MAX_EXAMPLES = 200_000

_YAML = (".yml", ".yaml")
_PROJECT_FILES = {"config", "domain", "endpoints", "credentials"}
_OTHER_DATA = {"tests", "e2e_tests", "results", "train_test_split", "site-packages", "node_modules"}
_NLU = re.compile(r'^nlu\s*:\s*(#.*\s*)*[-\[]|"rasa_nlu_data"', re.MULTILINE)
# Pasting brings these along. The joiners stay beside other scripts, which spell with them.
_INVISIBLE = re.compile(r"[\u200b\u2060\ufeff\u00ad]|(?<![^\x00-\x7f])[\u200c-\u200f]+")

logger = getLogger(__name__)


def labelled_examples(examples: Any) -> tuple[tuple[str, str], ...]:
    """The distinct (text, intent) pairs to learn from, in their given order."""
    if isinstance(examples, str | PathLike):
        raise InvalidInputError("To read examples from a file, use `IntentClassifier.from_file`.")
    if not isinstance(examples, Iterable):
        raise InvalidInputError("Give the examples as `{intent: [texts]}` or (text, intent) pairs.")
    pairs: dict[tuple[str, str], None] = {}
    for example in _limited(_pairs(examples) if isinstance(examples, Mapping) else examples):
        match example:
            case [str(text), str(intent)] if intent:
                if text.strip():
                    pairs[text.strip(), intent] = None
            case _:
                raise InvalidInputError(
                    f"An example must be a text and its intent's name, not {example!r:.200}."
                )
    return tuple(pairs)


def _pairs(examples: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for intent, texts in examples.items():
        if isinstance(texts, str) or not isinstance(texts, Iterable):
            raise InvalidInputError(f"The examples of {intent!r} must be a list of texts.")
        yield from ((text, intent) for text in texts)


def read_examples(*paths: str | PathLike[str], allow_unlabelled: bool = False) -> list[Example]:
    """Every example in these files and folders. An unlabelled one has the intent None."""
    if not all(isinstance(path, str | PathLike) for path in paths):
        raise InvalidInputError("Give each path as an argument of its own: `from_file(*paths)`.")
    examples: list[Example] = []
    for path in (Path(path).expanduser() for path in paths):
        found = _limited(_read_path(path, allow_unlabelled))
        if not found:
            raise InvalidInputError(
                f"{path} holds no examples. It needs Rasa's `nlu` blocks, a mapping of intents to "
                "lists of texts, or rows under the headers `text` and `intent`."
            )
        examples += found
    # A label that was typed in several ways takes its commonest spelling.
    counts = Counter(intent for _, intent in examples if intent)
    spellings = {plain_label(intent): intent for intent, _ in reversed(counts.most_common())}
    return [(text, intent and spellings[plain_label(intent)]) for text, intent in examples]


def plain_label(label: str) -> str:
    """What is left of a label without the differences that typing it by hand brings."""
    return unicodedata.normalize("NFKC", label).casefold().rstrip(".")


def _read_path(path: Path, allow_unlabelled: bool) -> Iterator[Example]:
    files = find_files(path, READERS.keys() - {".txt"}) if path.is_dir() else [path]
    if not (path.is_dir() and (nlu := _rasa_nlu_files(path, files))):
        for file in files:
            yield from _read_file(file, allow_unlabelled)
        return
    # A project holds all kinds of other files, of which only those beside its NLU data may count.
    folders = {file.parent for file in nlu}
    for file in (file for file in files if file.parent in folders):
        try:
            yield from _limited(_read_file(file, allow_unlabelled))
        except InvalidInputError as error:
            if file in nlu:
                raise
            logger.log(INFO if file.suffix in _YAML else WARNING, "Passed over %s", error)


def _rasa_nlu_files(root: Path, files: list[Path]) -> set[Path]:
    """The training data of a Rasa project, or nothing if this folder is not a project's root."""
    if not any(
        file.relative_to(root).parts[0].partition(".")[0] in _PROJECT_FILES for file in files
    ):
        return set()
    found = set()
    for file in files:
        is_training_data = not _OTHER_DATA.intersection(file.relative_to(root).parts[:-1])
        if is_training_data and file.suffix in (*_YAML, ".json"):
            with suppress(InvalidInputError):
                found |= {file} if _NLU.search(read_text(file)) else set()
    return found


def _read_file(file: Path, allow_unlabelled: bool) -> Iterator[Example]:
    if file.suffix.lower() not in READERS and file.exists():
        raise InvalidInputError(
            f"{file} is not a known type of examples file. Save it as one of: {', '.join(READERS)}."
        )
    content = _INVISIBLE.sub("", unicodedata.normalize("NFC", read_text(file)))
    try:
        for text, intent in READERS[file.suffix.lower()](content):
            text, intent = " ".join(text.split()), " ".join((intent or "").split())
            if text and not intent and not allow_unlabelled:
                raise ValueError(f"{text!r:.200} has no intent. Label it, or remove it.")
            if text:
                yield text, intent or None
    except ValueError as error:
        raise InvalidInputError(f"{file}: {error}") from error


def _limited(examples: Iterable[T]) -> list[T]:
    taken = list(islice(examples, MAX_EXAMPLES + 1))
    if len(taken) > MAX_EXAMPLES:
        raise InvalidInputError(
            f"There are more examples than the limit of {MAX_EXAMPLES:,}. Use a sample of them."
        )
    return taken
