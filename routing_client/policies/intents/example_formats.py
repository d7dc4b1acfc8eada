"""The formats of example files. A reader takes text, and raises ValueError if it is malformed."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeAlias

from routing_client.core.text_files import check_yaml_size
from routing_history.extras import requires_extra

Example: TypeAlias = tuple[str, str | None]

MAX_DEPTH = 30

# Of several such columns the first here wins: beside `intent`, `label` is often a number.
_TEXT_NAMES = (
    *("text", "utterance", "sentence", "example", "query", "question", "message", "phrase"),
    *("prompt", "input", "instruction", "pattern", "sample"),
)
_INTENT_NAMES = ("intent", "label text", "label", "category", "class", "tag", "topic", "target")
_RASA_KEYS = {
    *("version", "nlu", "stories", "rules", "responses", "flows", "session_config", "slots"),
    *("pipeline", "policies"),
}
_RASA_ENTITY = re.compile(r"\[([^\[\]]+)\](?:\([^()]+\)|\{[^{}]+\}|\[\s*\{[^\[\]]+\])")


def _read_table(content: str) -> Iterator[Example]:
    separator, header_line, header, text_at, intent_at = _find_header(content)
    rows = csv.reader(io.StringIO(content), delimiter=separator, skipinitialspace=True, strict=True)
    # Tab-separated files often hold bare quotation marks, as in: "no" is my answer.
    if separator == "\t" and re.search(
        r'(?:^|\t)"(?:[^"\t\n]|"")*"[^"\t\n]', content, re.MULTILINE
    ):
        rows = csv.reader(io.StringIO(content), delimiter=separator, quoting=csv.QUOTE_NONE)
    try:
        for row in rows:
            if rows.line_num <= header_line or row == header:
                continue
            if any(cell.strip() for cell in row[len(header) :]):
                raise ValueError(
                    f"line {rows.line_num} has more cells than the header. Put quotation marks "
                    f"around a text that holds {separator!r}."
                )
            cells = row + [""] * len(header)
            yield cells[text_at], cells[intent_at]
    except csv.Error as error:
        raise ValueError(f"line {rows.line_num}: {error}. Check its quotation marks.") from error


def _find_header(content: str) -> tuple[str, int, list[str], int, int]:
    """The first line that names both columns, under whichever separator makes it do so."""
    for number, line in enumerate(islice(io.StringIO(content), 50), 1):
        for separator in ",\t;|":
            row = next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True), [])
            text_at, intent_at = _position(row, _TEXT_NAMES), _position(row, _INTENT_NAMES)
            if text_at is not None and intent_at is not None:
                return separator, number, row, text_at, intent_at
    raise ValueError(
        f"no header names a text column ({', '.join(_TEXT_NAMES)}) and an intent column "
        f"({', '.join(_INTENT_NAMES)}). Start the file with a row such as: text,intent"
    )


def _position(headings: Iterable[str], names: Sequence[str]) -> int | None:
    """Where one of `names` stands, however it is spelled: "User Utterances", "intent_name"."""
    plain = [re.sub(r"[\W_]", "", heading.lower()) for heading in headings]
    for name in names:
        spelling = f"(user|training|example|sample)?{name.replace(' ', '')}(name)?(e?s)?"
        for position, heading in enumerate(plain):
            if re.fullmatch(spelling, heading):
                return position
    return None


def _read_json(content: str) -> Iterator[Example]:
    try:
        document = json.loads(content, object_pairs_hook=_merged, parse_int=str, parse_float=str)
    except json.JSONDecodeError as error:
        raise ValueError(f"this is not valid JSON: {error}.") from error
    except RecursionError:
        raise _too_deep() from None
    return _read_document(document)


def _read_json_lines(content: str) -> Iterator[Example]:
    lines = content.strip().split("\n")
    # The newlines stay, so that an error names the right line.
    return _read_json("[" + "\n".join(line.strip() and line + "," for line in lines)[:-1] + "]")


def _read_yaml(content: str) -> Iterator[Example]:
    for document in load_yaml(content):
        yield from _read_document(document)


def load_yaml(content: str) -> list[Any]:
    """The documents that are not empty."""
    with requires_extra("intents"):
        import yaml

    # The base loader keeps every value a string, so `yes` and `no` stay the names of intents.
    class Loader(getattr(yaml, "CBaseLoader", yaml.BaseLoader)):  # type: ignore[misc]
        def construct_mapping(self, node: Any, deep: bool = False) -> dict[str, Any]:
            return _merged(self.construct_pairs(node, deep))

    try:
        check_yaml_size(content, MAX_DEPTH)
        return list(filter(None, yaml.load_all(content, Loader)))
    except RecursionError:
        raise _too_deep() from None
    except yaml.YAMLError as error:
        problem = " ".join(re.sub(r'in "<[^>]*>",', "at", str(error)).split())
        raise ValueError(f"this is not valid YAML: {problem}") from error


def _too_deep() -> ValueError:
    return ValueError(f"it is nested over {MAX_DEPTH} levels deep. List texts under each intent.")


def _merged(pairs: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
    """A mapping in which an intent that is listed twice keeps both lists."""
    merged: dict[str, Any] = {}
    copied = set()
    for key, value in pairs:
        if not isinstance(key, str):
            raise ValueError("a key is a list or a mapping. Put quotation marks around it.")
        if key not in merged:
            merged[key] = value
        elif isinstance(value, list) and isinstance(merged[key], list):
            if key not in copied:  # The first list may be an alias of another key's.
                merged[key] = list(merged[key])
                copied.add(key)
            merged[key] += value
        elif key != "version":
            raise ValueError(f"the key {key!r} stands twice in one mapping. Keep one.")
    return merged


def _read_document(document: Any) -> Iterator[Example]:
    match document:
        case {"rasa_nlu_data": {"common_examples": list(records)}}:
            yield from _read_records(records)
        case {"nlu": list(blocks)} if all(isinstance(block, dict) for block in blocks):
            for block in (block for block in blocks if "intent" in block):
                for text in _texts(block.get("examples"), block["intent"]):
                    yield _RASA_ENTITY.sub(r"\1", text), block["intent"]
        case dict() if _is_other_rasa_file(document):
            return
        case {"intents": dict(mapping)} | {"examples": dict(mapping)}:
            yield from _read_mapping(mapping)
        case (
            {"intents": [dict(), *_] as rows}
            | {"examples": [dict(), *_] as rows}
            | ({"data": [dict(), *_] as rows})
        ):
            yield from _read_records(rows)
        case dict():
            yield from _read_mapping(document)
        case list():
            yield from _read_records(document)
        case _:
            raise ValueError("it must map each intent to a list of texts.")


def _is_other_rasa_file(document: dict[str, Any]) -> bool:
    """Stories, rules, the domain and the config lie among a bot's NLU files, and hold no texts."""
    values = [document[key] for key in _RASA_KEYS & document.keys()]
    return (
        isinstance(document.get("flows"), dict)
        or any(
            (isinstance(value, dict) and any(key.startswith("utter_") for key in value))
            or (isinstance(value, list) and value and isinstance(value[0], dict))
            for value in values
        )
        or (isinstance(document.get("version"), str) and document.keys() <= _RASA_KEYS)
    )


def _read_mapping(mapping: dict[str, Any]) -> Iterator[Example]:
    for intent, entry in mapping.items():
        if intent == "version" and isinstance(entry, str):
            continue
        texts = _field(entry, _TEXT_NAMES) if isinstance(entry, dict) else entry
        yield from ((text, intent) for text in _texts(texts, intent))


def _read_records(records: Iterable[Any]) -> Iterator[Example]:
    for number, record in enumerate(records, 1):
        match record:
            case [str(text), str() | None as intent]:
                yield text, intent
            case dict() if _position(record, _TEXT_NAMES) is not None:
                texts = _field(record, _TEXT_NAMES)
                intent = _field(record, _INTENT_NAMES) or record.get("name") or ""
                single = isinstance(texts, str) and not texts.startswith("- ")
                yield from ((text, intent) for text in _texts([texts] if single else texts, intent))
            case _:
                raise ValueError(f"entry {number} needs a `text` and an `intent`.")


def _field(record: dict[str, Any], names: Sequence[str]) -> Any:
    position = _position(record, names)
    return None if position is None else list(record.values())[position]


def _texts(examples: Any, intent: Any) -> Iterator[str]:
    if not isinstance(intent, str):
        raise ValueError(f"an intent must be one name, not a {type(intent).__name__}.")
    if isinstance(examples, str) and (not examples or "\n" in examples or examples[0] == "-"):
        lines = (line.strip() for line in examples.split("\n"))
        examples = [line.removeprefix("-") for line in lines if not line.startswith("#")]
    if not isinstance(examples, list):
        raise ValueError(f"the examples of {intent!r:.200} must be a list of texts.")
    for number, example in enumerate(examples, 1):
        text = example.get("text") if isinstance(example, dict) else example
        if not isinstance(text, str):
            raise ValueError(
                f"example {number} of {intent!r:.200} is not a text. Put quotation marks around it."
            )
        yield text


READERS: dict[str, Callable[[str], Iterator[Example]]] = {
    ".yml": _read_yaml,
    ".yaml": _read_yaml,
    ".json": _read_json,
    ".jsonl": _read_json_lines,
    ".csv": _read_table,
    ".tsv": _read_table,
    ".txt": _read_table,
}
