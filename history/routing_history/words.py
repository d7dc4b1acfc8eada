"""What a search compares. Every store uses these words, so all of them find the same sessions."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache

from routing_history.errors import InvalidInputError
from routing_history.messages import Message

MAX_SEARCH_WORDS = 400

# Chinese, Japanese, Thai, Lao, Khmer and Burmese put no spaces between words, and Korean joins
# its particles to them. Text in these scripts is matched by its pairs of adjacent characters.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff"
    "\uac00-\ud7a3\U00020000-\U000323af"
)
# Latin and Greek accents, Hebrew and Arabic vowel signs, soft hyphens and variation selectors.
_OPTIONAL_MARKS = (
    "[\xad\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u0640\u064b-\u0652\u0670\ufe00-\ufe0f]"
)


def said_words(messages: Iterable[Message]) -> set[str]:
    """The words that users and assistants said, without what was private or refused."""
    said: list[str] = []
    asked: list[str] = []
    previous_role = None
    for message in messages:
        if message.role == "user" and previous_role != "user":
            said += asked
            asked = []
        if message.refused:
            asked = []
        elif message.role in ("user", "assistant") and not message.private:
            texts = [part.text for part in message.parts if part.type == "text"]
            # A provider may cut an answer into parts anywhere, even inside a word.
            (asked if message.role == "user" else said).extend(
                texts if len(texts) < 2 else [*texts, "".join(texts)]
            )
        previous_role = previous_role if message.role == "system" else message.role
    return text_words("\n".join(said + asked))


def text_words(text: str) -> set[str]:
    """The words under which a text is found."""
    return set(_split(text, with_single_characters=True))


def search_words(search: str) -> set[str]:
    """The words that a session must have in order to match. No character is an operator."""
    words = set(_split(search, with_single_characters=False))
    if len(words) > MAX_SEARCH_WORDS:
        raise InvalidInputError(
            f"This search has {len(words):,} different words, and the limit is "
            f"{MAX_SEARCH_WORDS}. Search for fewer."
        )
    return words


def _split(text: str, *, with_single_characters: bool) -> Iterator[str]:
    if text.isascii():
        yield from re.findall("[a-z0-9]+", text.lower())
        return
    # Turkish has a dotless i, whose capital is the plain I.
    text = unicodedata.normalize("NFKD", text).casefold().replace("\u0131", "i")
    text = unicodedata.normalize("NFC", re.sub(_OPTIONAL_MARKS, "", text))
    for unspaced, word in _word_pattern().findall(text):
        if word:
            yield word
        yield from map(str.__add__, unspaced, unspaced[1:])
        if with_single_characters or len(unspaced) == 1:
            yield from unspaced


@cache
def _word_pattern() -> re.Pattern[str]:
    # Python's \w leaves out the vowel signs of Indic scripts, and emoji.
    marks = "".join(c for c in map(chr, range(0x2000)) if unicodedata.category(c)[0] == "M")
    letter = rf"(?![{_UNSPACED}])(?:[^\W_]|[{marks}])"
    return re.compile(f"([{_UNSPACED}]+)|((?:{letter})+|[\u2600-\u27bf\U0001f300-\U0001faff])")
