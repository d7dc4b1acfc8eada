"""A Rasa project's `responses`, as curated answers."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from routing_client.core.text_files import find_files, read_text
from routing_client.policies.intents.example_formats import load_yaml
from routing_history.errors import InvalidInputError

_HAS_RESPONSES = re.compile(r"^responses\s*:", re.MULTILINE)
_SLOT = re.compile(r"\{[^{}]+\}")


def read_responses(path: Path, intents: Collection[str] | None) -> dict[str, str]:
    """The text of `utter_NAME` for each intent NAME, where it needs no slot, channel or button.

    Args:
        path: A domain file, or the project's folder.
        intents: With None, every response is taken.
    """
    answers: dict[str, str] = {}
    for file in find_files(path, (".yml", ".yaml")) if path.is_dir() else [path]:
        if _HAS_RESPONSES.search(content := read_text(file)):
            try:
                answers |= dict(_plain_responses(load_yaml(content)))
            except ValueError as error:
                raise InvalidInputError(f"{file}: {error}") from error
    if not (usable := {n: text for n, text in answers.items() if intents is None or n in intents}):
        raise InvalidInputError(
            f"{path} has no plain response that is named after an intent, as `utter_greet` is "
            "after `greet`. Give `answers` as {intent: text} instead."
        )
    return usable


def _plain_responses(documents: list[Any]) -> Iterator[tuple[str, str]]:
    for document in documents:
        responses = document.get("responses") if isinstance(document, dict) else None
        for name, variants in responses.items() if isinstance(responses, dict) else ():
            if text := next(filter(None, map(_plain_text, variants)), None):
                yield name.removeprefix("utter_"), text


def _plain_text(variant: Any) -> str | None:
    match variant:
        case {"text": str(text), **rest} if rest.keys() <= {"metadata", "id"}:
            return None if _SLOT.search(text) else text.strip()
    return None
