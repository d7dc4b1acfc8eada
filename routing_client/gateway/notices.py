"""Telling what a user typed from what their coding agent wrote in the user's role.

A notice reaches the model as it came. It gets an origin, so that it is not taken for new input.
"""

import re
from collections.abc import Iterator
from itertools import groupby

from routing_client.gateway.agents import AGENTS, Agent
from routing_history.messages import Message, Origin, Part, TextPart

_ALL_TAGS = tuple(tag for agent in AGENTS for tag in agent.notice_tags)
_OPENING_TAG = re.compile(r"\s*<([\w-]+)(?: [^<>]*)?>")


def with_notices_apart(messages: list[Message], agent: Agent) -> list[Message]:
    """The messages of one item of a transcript, with each notice as a message of its own."""
    # An application's user could wrap a question in a tag, and so get past the responders.
    follows_results = bool(messages) and messages[0].role == "tool"
    tags = _ALL_TAGS if follows_results and not agent.name else agent.notice_tags
    if not (tags or agent.notice_openings):
        return messages
    origin, separated = Origin(protocol=agent.name or "agent"), []
    for message in messages:
        if message.role != "user" or not message.parts:
            separated.append(message)
            continue
        pieces = _pieces(message, tags, agent.notice_openings)
        for is_notice, run in groupby(pieces, lambda piece: piece[0]):
            changes = {"parts": tuple(p for _, p in run), "origin": origin if is_notice else None}
            separated.append(message.model_copy(update=changes))
    return separated


def _pieces(
    message: Message, tags: tuple[str, ...], openings: tuple[str, ...]
) -> Iterator[tuple[bool, Part]]:
    """Each part or piece of a text, and whether it is a notice's."""
    is_notice = False  # An attachment belongs to the notice that announces it.
    for part in message.parts:
        if part.type == "text":
            is_notice = part.text.lstrip().startswith(openings)
        if is_notice or part.type != "text":
            yield is_notice, part
            continue
        text = part.text
        start, end = _typed_span(text, tags)
        if (start, end) == (0, len(text)):
            yield False, part
        elif not text[start:end].strip():
            yield True, part
        else:
            spans = (True, text[:start]), (False, text[start:end]), (True, text[end:])
            yield from ((is_tagged, TextPart(text=piece)) for is_tagged, piece in spans if piece)


def _typed_span(text: str, tags: tuple[str, ...]) -> tuple[int, int]:
    """Where the text starts and ends, without the tagged notices before and after it."""
    start, end = 0, len(text)
    while (opened := _OPENING_TAG.match(text, start)) and opened[1] in tags:
        if (closed := text.find(closing := f"</{opened[1]}>", opened.end())) < 0:
            break
        start = closed + len(closing)
    while (last := text.rfind("</", start, end)) >= 0:
        tag, bracket, rest = text[last + 2 : end].partition(">")
        if tag not in tags or rest.strip() or not bracket:
            break
        if (begun := text.rfind(f"<{tag}>", start, last)) < 0:
            break
        end = begun
    return start, end
