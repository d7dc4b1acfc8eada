"""Keeping apart what a model says before and after a step, such as a search.

The later text is stored with a blank line in front, so that every reader and route sees the break.
Its `opaque` notes this, and the model that wrote the text gets it back without.
"""

from collections.abc import Iterable

from routing_adapters.wire import Json
from routing_history.messages import Part, TextPart

BREAK = "\n\n"
_NOTE = "after_break"


class Paragraphs:
    """Adds the breaks to text that arrives in pieces."""

    def __init__(self) -> None:
        self._last = ""
        self._ended = False

    def end(self) -> None:
        self._ended = True

    def add(self, text: str) -> str:
        """`text`, after a break if it would otherwise touch the paragraph before it."""
        if not text:
            return text
        touches = self._ended and self._last.strip() and text[0].strip()
        self._last, self._ended = text[-1], False
        return BREAK + text if touches else text


def with_breaks(parts: Iterable[Part], *, between_texts: bool = False) -> list[Part]:
    """Neighbouring texts run on, as they do around a citation, unless `between_texts`."""
    paragraphs, written = Paragraphs(), []
    for part in parts:
        if part.type != "text" or between_texts:
            paragraphs.end()
        if part.type == "text" and (text := paragraphs.add(part.text)) != part.text:
            part = TextPart(text=text, opaque={**(part.opaque or {}), _NOTE: True})
        written.append(part)
    return written


def as_written(part: TextPart) -> tuple[str, Json]:
    """A part's text and the provider's own fields, as the model gave them."""
    fields: Json = dict(part.opaque or {})
    return part.text.removeprefix(BREAK) if fields.pop(_NOTE, False) else part.text, fields
