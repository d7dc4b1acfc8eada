"""The layout of a Colang file: comments, docstrings, long lines and indented blocks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from routing_client.colang.errors import Location, excerpt
from routing_client.colang.limits import MAX_NESTING, MAX_STATEMENT_LENGTH

STRING = r"""(?:"(?:[^"\\]|\\.)*+"|(?<!\w)'(?:[^'\\]|\\.)*+')"""
_BEFORE_COMMENT = re.compile(rf"(?:{STRING}|[^#])*+")
# An utterance may hold bare quotes and hashes, so a comment is only what follows a closing quote.
_COMMENT_AFTER_QUOTE = re.compile(r'(^"[^"\\]*+)"\s++#.*|"\s*+#[^"]*+$')
_STARTS_AFRESH = re.compile(r'\s*define (user|bot|\w*flow)\b|\s*"[^"]+"\s*$')
_STEP = re.compile(r"\s*(user|bot|when|else|execute|do|stop|\$\w+\s*=)(?!\S)")
_Numbered = Iterator[tuple[int, str]]


@dataclass(slots=True)
class Line:
    """A statement or an utterance, with the lines that are indented under it."""

    text: str
    location: Location
    indent: int
    comment: str = ""
    """The comments and the docstring above it."""
    block: list["Line"] = field(default_factory=list)

    @property
    def is_utterance(self) -> bool:
        return self.text.startswith('"')


def read_blocks(source: str, file: str) -> list[Line]:
    """The outermost lines of a file."""
    root = Line("", Location(file), indent=-1)
    enclosing = [root]
    for line in _logical_lines(source, file):
        # Utterances open no block, so a ragged list of them is still one list.
        while line.indent <= enclosing[-1].indent or enclosing[-1].is_utterance:
            enclosing.pop()
        if len(enclosing) > MAX_NESTING:
            raise line.location.error(
                f"Blocks are nested over {MAX_NESTING} deep. Move some into a subflow."
            )
        enclosing[-1].block.append(line)
        enclosing.append(line)
    return root.block


def _logical_lines(source: str, file: str) -> Iterator[Line]:
    numbered = enumerate(source.split("\n"), 1)
    comments: list[str] = []
    for number, raw in numbered:
        text, location = raw.strip(), Location(file, number)
        if text.startswith("#"):
            comments.append(text[1:].strip())
        elif text.startswith('"""'):
            comments = [_docstring(text[3:], numbered, location)]
        elif text:
            whole = _utterance if text.startswith('"') else _statement
            yield Line(whole(raw, numbered, location), location, _indent(raw), "\n".join(comments))
            comments = []


def _indent(raw: str) -> int:
    return len(raw[: len(raw) - len(raw.lstrip())].expandtabs(4))


def _docstring(text: str, rest: _Numbered, location: Location) -> str:
    lines = [text]
    while '"""' not in lines[-1]:
        if (following := next(rest, None)) is None:
            raise location.error('This docstring is never closed. End it with """.')
        lines.append(following[1].strip())
    docstring, _, after = "\n".join(lines).partition('"""')
    if (after := after.strip('" ')) and not after.startswith("#"):
        raise location.error(f"Put {excerpt(after)} on a line of its own, below the docstring.")
    return docstring.strip()


def _utterance(first: str, rest: _Numbered, location: Location) -> str:
    def is_beyond(raw: str) -> bool:
        return bool(
            _STARTS_AFRESH.match(raw) or (_STEP.match(raw) and _indent(raw) < _indent(first))
        )

    text = first.strip()
    lines = [_COMMENT_AFTER_QUOTE.sub(r'\1"', text)]
    while lines == ['"'] or not lines[-1].endswith('"'):
        following = next(rest, None)
        if following is None or is_beyond(following[1]):
            raise location.error(f'{excerpt(text)} has no closing quote at its end. End it with ".')
        lines.append(_COMMENT_AFTER_QUOTE.sub(r'\1"', following[1].strip()))
    return "\n".join(lines)


def _statement(text: str, rest: _Numbered, location: Location) -> str:
    statement = ""
    while len(statement) + len(text) <= MAX_STATEMENT_LENGTH:
        code = _BEFORE_COMMENT.match(text)
        statement = f"{statement} {code[0].strip() if code else text}".strip()
        if not statement.endswith(("\\", " or")):
            return statement.removesuffix(":").rstrip()
        if (following := next(rest, None)) is None:
            raise location.error("This line is continued, but the file ends. Finish it.")
        statement, text = statement.removesuffix("\\").rstrip(), following[1]
    raise location.error(f"This statement has over {MAX_STATEMENT_LENGTH:,} characters. Split it.")
