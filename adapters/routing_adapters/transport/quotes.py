"""Telling a provider's own words in an error from what it quotes of the conversation.

A user who writes "my account was suspended" must not take a route out of service.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache

from pydantic_core import from_json

from routing_adapters.protocol import ChatRequest

_WORD = re.compile(r"\w+")
_ESCAPE = re.compile(r"\\+[nrt]")
_CODE_POINT = re.compile(r"\\+u([0-9a-fA-F]{4})")
_BEGINS_QUOTE = re.compile(r"""[:=(\[<"`“«]| - |(?<!\w)['‘]""")  # noqa: RUF001
_OWN_FIELD = re.compile(r'"(message|msg|detail|error|code|type|status|reason|quotaId)": "$')
_ECHOES = frozenset(
    {"flagged_input", "failed_generation", "input", "input_value", "prompt", "messages", "request"}
)
_CONTEXT_WORDS = 2
_LONGEST_LEAD = 300
_MOST_PHRASES = 200


def without_echoes(body: object) -> object:
    """An error's JSON, with nothing in the fields that repeat the request or the model's words."""
    if isinstance(body, Mapping):
        with suppress(KeyError, TypeError, ValueError):  # OpenRouter wraps the provider's JSON.
            body = {**body, "raw": from_json(body["raw"])}
        return {k: "" if k in _ECHOES else without_echoes(value) for k, value in body.items()}
    return list(map(without_echoes, body)) if isinstance(body, list) else body


def blank_quotes(text: str, message: str, phrases: re.Pattern[str], request: ChatRequest) -> str:
    """An error's text or JSON, without those of the phrases that it only quotes.

    Args:
        message: The sentence in it that is meant for people.
    """

    @cache
    def said() -> list[str]:
        texts = [each.text for each in request.messages]
        texts += [call.raw_arguments for each in request.messages for call in each.tool_calls]
        texts += [f"{tool.name} {tool.description} {tool.parameters}" for tool in request.tools]
        return list(map(_words, texts))

    @cache
    def quoted_whole() -> list[str]:
        error = _words(text)
        return [each for each in said() if each in error]

    def blank(found: re.Match[str]) -> str:
        phrase, own = _words(found[0]), _words(message)
        if phrase in own and any(own in each for each in said()):
            return found[0]  # The user has pasted this very error.
        if any(phrase in each and phrase != each for each in quoted_whole()):
            return " "
        start = max(found.start() - _LONGEST_LEAD, 0)
        marks = [mark.end() for mark in _BEGINS_QUOTE.finditer(text, start, found.start())]
        lead = marks[-1] if marks else start
        # A code, and the opening of a message, are the provider's even if the user said them too.
        if not lead or _OWN_FIELD.search(text[start:lead]):
            return found[0]
        before = _words(text[lead : found.start()]).split()[-_CONTEXT_WORDS:]
        quote = " ".join([*before, phrase])
        return " " if any(quote in each for each in said()) else found[0]

    return phrases.sub(blank, text, _MOST_PHRASES)


def _words(text: str) -> str:
    """A quote may be escaped, or have another case."""
    text = _CODE_POINT.sub(lambda escape: chr(int(escape[1], 16)), text)
    return " ".join(_WORD.findall(_ESCAPE.sub(" ", text).lower()))
