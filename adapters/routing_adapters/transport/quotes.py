"""Telling a provider's own words in an error from what it quotes of the conversation.

A user who writes "my account was suspended" must not take a route out of service.
"""

import re
from collections.abc import Mapping
from functools import cache

from routing_adapters.protocol import ChatRequest

_WORD = re.compile(r"\w+")
_ESCAPE = re.compile(r"\\+[nrt]")
_BEGINS_QUOTE = re.compile(r"""[:=("`“«]|(?<!\w)['‘]""")  # noqa: RUF001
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
        return {k: "" if k in _ECHOES else without_echoes(value) for k, value in body.items()}
    return list(map(without_echoes, body)) if isinstance(body, list) else body


def blank_quotes(text: str, phrases: re.Pattern[str], request: ChatRequest) -> str:
    """An error's text or JSON, without those of the phrases that it only quotes."""

    @cache
    def conversation() -> str:
        said = [message.text for message in request.messages]
        said += [call.raw_arguments for m in request.messages for call in m.tool_calls]
        said += [f"{tool.name} {tool.description} {tool.parameters}" for tool in request.tools]
        return _words("\n".join(said))

    def blank(found: re.Match[str]) -> str:
        start = max(found.start() - _LONGEST_LEAD, 0)
        marks = [mark.end() for mark in _BEGINS_QUOTE.finditer(text, start, found.start())]
        lead = marks[-1] if marks else start
        # A code, and the opening of a message, are the provider's even if the user said them too.
        if not lead or _OWN_FIELD.search(text[start:lead]):
            return found[0]
        before = _words(text[lead : found.start()]).split()[-_CONTEXT_WORDS:]
        is_quoted = " ".join([*before, _words(found[0])]) in conversation()
        return " " if is_quoted else found[0]

    return phrases.sub(blank, text, _MOST_PHRASES)


def _words(text: str) -> str:
    """A quote may be escaped, or have another case."""
    return " ".join(_WORD.findall(_ESCAPE.sub(" ", text).lower()))
