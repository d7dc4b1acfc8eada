"""Reading what a model wrote. Any text gives some answer."""

import ast
import re
from collections.abc import Iterable
from typing import Any

from pydantic_core import from_json

from routing_client.colang.syntax import values
from routing_client.colang.syntax.script import ANY
from routing_client.colang.syntax.utterances import unescape

UNKNOWN_INTENT = "unknown message"
GENERAL_RESPONSE = "general response"
_MAX_FORM_LENGTH = 200
_USER_LABEL = re.compile(r"(user intent:|canonical form:|user:|user\s)\s*", re.IGNORECASE)
_BOT_STEP = re.compile(r'bot(?: intent:|:|\s)\s*([^",]+)', re.IGNORECASE)
_BOT_LABEL = re.compile(r'bot [^"\n]*\s*(?=")|bot message:\s*', re.IGNORECASE)
_QUOTED = re.compile(r'"(.*?)(?<!\\)"[ \t]*$', re.DOTALL | re.MULTILINE)
_NEXT_USER_LINE = re.compile(r'\nuser "')
_LETTER = re.compile(r"\W*(?:(?i:answer)\W+)?([A-E])(?:\W*$|[.:)*]+ )")
_PYTHON_LITERAL = re.compile(r"True|False|None|['\[{].{0,10000}")


def read_intent(answer: str, known: Iterable[str]) -> str:
    line = _first_line(answer)[0]
    if form := _known(line, known := list(known)):
        return form
    line = line[label.end() :] if (label := _USER_LABEL.match(line)) else line
    return _known(line, known) or _as_form(line) or UNKNOWN_INTENT


def read_letter(answer: str) -> str | None:
    """The choice of a model that names one. One that recites the choices has made none."""
    line, rest = _first_line(answer)
    letter = _LETTER.match(line)
    return letter[1] if letter and not _LETTER.match(_first_line(rest)[0]) else None


def read_bot_form(answer: str, known: Iterable[str]) -> str:
    step = _BOT_STEP.match(_first_line(answer)[0].strip("`*"))
    form = (_known(step[1], known) or _as_form(step[1])) if step else None
    # Only a flow may say a variable aloud.
    return form if form and not form.startswith("$") else GENERAL_RESPONSE


def read_message(answer: str) -> str:
    text = _NEXT_USER_LINE.split(answer, maxsplit=1)[0].strip()
    text = text[label.end() :] if (label := _BOT_LABEL.match(text)) else text
    if quoted := _QUOTED.match(text):
        rest = text[quoted.end() :].lstrip()
        if not rest or rest.startswith(("bot ", "user ", "execute ", "#")):
            return unescape(quoted[1])
    # An answer that was cut short has only its opening quote.
    return text.removeprefix('"') if text.count('"') == 1 else text


def read_value(answer: str) -> Any:
    line = _first_line(answer)[0].strip("`").removesuffix(";")
    line = re.sub(r"^\$\w+\s*=\s*", "", line)
    try:
        return values.bounded(from_json(line, allow_inf_nan=False))
    except ValueError:
        pass
    try:
        if _PYTHON_LITERAL.fullmatch(line):
            return values.bounded(values.as_data(ast.literal_eval(line)))
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        pass
    return line[1:-1] if line.startswith('"') and line.endswith('"') else line or None


def split_single_call(answer: str) -> tuple[str, str, str]:
    """The parts that hold the intent, the bot's form and its message."""
    intent, rest = _first_line(answer)
    return intent, *_first_line(rest)


def _first_line(answer: str) -> tuple[str, str]:
    """The first line that holds more than a code fence, and what follows it."""
    lines = answer.splitlines()
    for index, line in enumerate(map(str.strip, lines)):
        if line and not re.fullmatch(r"```\w*", line):
            rest = lines[index + 1 :]
            if answer.lstrip().startswith("```") and rest and rest[-1].strip() == "```":
                rest.pop()
            return line, "\n".join(rest)
    return "", ""


def _as_form(line: str) -> str:
    printable = "".join(c if c.isprintable() else " " for c in line[:_MAX_FORM_LENGTH])
    return " ".join(printable.split()).strip("\"'`*. ")


def _known(line: str, forms: Iterable[str]) -> str | None:
    """The form that the line spells, give or take its case, quotes and a full stop."""
    forms = [form for form in forms if form != ANY]
    if line in forms:
        return line
    loose = _as_form(line).casefold()
    return next((form for form in forms if form.strip("\"'`*. ").casefold() == loose), None)
