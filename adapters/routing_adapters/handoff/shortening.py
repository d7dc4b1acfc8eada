"""Shortening the tool results of one step, while every call keeps its result."""

from collections.abc import Iterator, Sequence
from typing import Any

from routing_adapters.handoff.media import describe
from routing_adapters.handoff.repair import SYSTEM_LABEL
from routing_adapters.handoff.tokens import BYTES_PER_TOKEN, estimate_parts
from routing_adapters.profile import Profile
from routing_history.messages import Message, Part, TextPart

_SHORTEST = 40
"""The tokens that a result always keeps, for its first words and the note."""


def spare_tokens(messages: Sequence[Message], profile: Profile) -> int:
    """What `shorten_results` saves at most."""
    return sum(_spare_of_each(messages, profile))


def shorten_results(messages: Sequence[Message], keep: int, profile: Profile) -> list[Message]:
    """The messages with `keep` of their spare tokens. The longest results give way first."""
    sizes = sorted(_spare_of_each(messages, profile))
    while sizes and sizes[0] * len(sizes) <= keep:
        keep -= sizes.pop(0)
    if not sizes:
        return list(messages)
    limit = _SHORTEST + keep // len(sizes)
    shortened = list(messages)
    for index, message in _results(messages):
        parts: Sequence[Part]
        if message.role == "tool":
            parts = [
                result.model_copy(update={"content": _shorten(result.content, limit, profile)})
                for result in message.tool_results
            ]
        else:
            parts = _shorten(message.parts, limit, profile)
        shortened[index] = message.model_copy(update={"parts": tuple(parts)})
    return shortened


def _spare_of_each(messages: Sequence[Message], profile: Profile) -> Iterator[int]:
    for _, message in _results(messages):
        contents: list[Any] = [result.content for result in message.tool_results]
        for content in contents or [message.parts]:
            yield max(estimate_parts(content, profile) - _SHORTEST, 0)


def _results(messages: Sequence[Message]) -> Iterator[tuple[int, Message]]:
    """After a step's answer, a user message is a result or an attachment that had to be moved."""
    answered = False
    for index, message in enumerate(messages):
        answered = answered or message.role == "assistant"
        is_moved = answered and message.role == "user" and SYSTEM_LABEL not in message.text[:32]
        if is_moved or message.role == "tool":
            yield index, message


def _shorten(content: Sequence[Any], tokens: int, profile: Profile) -> tuple[Any, ...]:
    if estimate_parts(content, profile) <= tokens:
        return tuple(content)
    texts, kept = [], []
    for part in content:
        if part.type == "text":
            texts.append(part.text)
        elif (size := estimate_parts([part], profile)) <= tokens - _SHORTEST:
            kept.append(part)
            tokens -= size
        else:
            texts.append(f"[An attachment that was left out: {describe(part)}]")
    return TextPart(text=_start_and_end("\n".join(texts), int(tokens * BYTES_PER_TOKEN))), *kept


def _start_and_end(text: str, size: int) -> str:
    """At most `size` bytes of the text. Its end stays too, where a log has its outcome."""
    data = text.encode(errors="replace")
    if len(data) <= size:
        return text
    note = f"\n[Shortened from {len(text):,} characters to fit the context window.]\n"
    room = size - len(note)
    start, end = data[: room - room // 4], data[len(data) - room // 4 :]
    return start.decode(errors="ignore") + note + end.decode(errors="ignore")
