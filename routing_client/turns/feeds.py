"""A detached turn's updates as the store holds them, and the note that marks such a turn.

The note is in the session's head, which every turn loads anyway. It lets anyone notice a detached
turn whose process has died, and it carries a request to stop.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from pydantic import TypeAdapter

from routing_client.core.response import ChatUpdate
from routing_history.messages import ToolCallPart, ToolResultPart, Value
from routing_history.turns import TurnRecord

POLL_SECONDS = 0.08
"""Between two writes of a turn's updates, and between two reads. A reader lags by both."""

_NOTE = "detached:"


def feed_note(turn: TurnRecord, *, stop: bool = False) -> dict[str, Any]:
    """The change to the notes for a turn that opens, ends or is to stop."""
    note = {"turn": turn.id, "stop": stop} if turn.status == "running" else None
    return {_NOTE + turn.feed: note} if turn.feed else {}


def noted_feeds(notes: Mapping[str, Any]) -> dict[str, Any]:
    """The notes of the detached turns that have not been closed, by key."""
    return {key: note for key, note in notes.items() if key.startswith(_NOTE)}


def is_wanted(notes: Mapping[str, Any], feed: str) -> bool:
    """False once the turn is to stop. Its note is gone if its session was erased."""
    note = notes.get(_NOTE + feed)
    return bool(note and not note["stop"])


class _StoredUpdate(Value):
    text: str = ""
    reasoning: str = ""
    route: str | None = None
    tool_call: ToolCallPart | None = None
    tool_result: ToolResultPart | None = None


_CHUNK = TypeAdapter(list[_StoredUpdate])


def as_chunk(updates: Iterable[ChatUpdate]) -> str:
    """The updates as text, with neighbouring pieces of one text joined."""
    stored = []
    for _, group in groupby(
        updates, lambda u: (u.route, bool(u.text), id(u.tool_call or u.tool_result))
    ):
        first, *_ = run = list(group)
        stored.append(
            _StoredUpdate(
                text=_storable("".join(update.text for update in run)),
                reasoning=_storable("".join(update.reasoning for update in run)),
                route=first.route,
                tool_call=first.tool_call,
                tool_result=first.tool_result,
            )
        )
    return _CHUNK.dump_json(stored, exclude_none=True).decode()


def updates_in(chunks: Sequence[str]) -> Iterator[ChatUpdate]:
    return (ChatUpdate(**vars(each)) for chunk in chunks for each in _CHUNK.validate_json(chunk))


class Progress:
    """How much of a turn has been given, so that another copy of its updates adds only the rest."""

    def __init__(self) -> None:
        self._given: Counter[str] = Counter()
        self._read: Counter[str] = Counter()

    def start_again(self) -> None:
        """The next updates begin at the turn's first word."""
        self._read = Counter()

    def new_in(self, updates: Iterable[ChatUpdate]) -> list[ChatUpdate]:
        found = []
        for update in updates:
            if call := update.tool_call:
                is_new = not self._known(f"call {call.id}", 1)
            elif result := update.tool_result:
                is_new = not self._known(f"result {result.call_id}", 1)
            else:
                text = update.text[self._known("text", len(update.text)) :]
                reasoning = update.reasoning[self._known("reasoning", len(update.reasoning)) :]
                update, is_new = (
                    replace(update, text=text, reasoning=reasoning),
                    bool(text or reasoning),
                )
            if is_new:
                found.append(update)
        return found

    def _known(self, kind: str, size: int) -> int:
        """Read this much more of a kind, and say how much of that was given before."""
        known = min(self._given[kind] - self._read[kind], size)
        self._read[kind] += size
        self._given[kind] += size - known
        return known


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode()  # A piece may end in half a character.
