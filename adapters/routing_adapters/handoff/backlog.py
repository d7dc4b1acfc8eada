"""Dividing a long run of user messages, so that a window can leave out its oldest part."""

from collections.abc import Sequence

from routing_adapters.handoff.tokens import estimate_messages
from routing_history.messages import Message

_ASSUMED_WINDOW = 8_192
_PIECES_PER_WINDOW = 8


def split_backlog(turn: Sequence[Message], context_window: int | None) -> list[Sequence[Message]]:
    """The turn in pieces. Where a piece ends depends on nothing after the next user message."""
    if any(message.refused for message in turn):  # A refusal covers all the input before it.
        return [turn]
    limit = (context_window or _ASSUMED_WINDOW) // _PIECES_PER_WINDOW
    pieces, start, tokens = [], 0, 0
    for index, message in enumerate(turn):
        if message.role == "user":
            if tokens > limit:
                pieces.append(turn[start:index])
                start, tokens = index, 0
            tokens += estimate_messages([message])
    return [*pieces, turn[start:]]
