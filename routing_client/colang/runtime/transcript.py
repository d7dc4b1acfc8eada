"""The conversation as a dialog sees it, and its Colang form."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import Self

from routing_client.colang.runtime.state import Entry, State
from routing_history.messages import Message

MAX_TURNS = 100
"""How far back the Colang history reaches. The state is found however far back it is."""

# JSON leaves these alone, and a model or a terminal may take them for a new line or a command.
_ESCAPES = {code: f"\\u{code:04x}" for code in (*range(0x7F, 0xA0), 0x2028, 0x2029)}


@dataclass(frozen=True, slots=True)
class DialogHistory:
    text: str
    """What the user has just said."""
    passages: Sequence[str]
    instructions: Sequence[str]
    earlier: Sequence[Entry]
    state: State
    answered: bool
    """Whether anyone has replied since that state was saved."""
    records: Sequence[Message]
    """What the dialog has recorded since the user spoke, if this turn is being answered again."""
    messages: Sequence[Message]
    is_own: Callable[[Message], bool]

    @property
    def guess(self) -> Entry | None:
        """The reading of the message before, if the bot has just asked the user to confirm it."""
        return None if self.answered else self.state.guess

    @property
    def is_begun(self) -> bool:
        """Whether the flows have already heard this very message."""
        return self.state.intent is not None and any(map(State.of, self.records))

    @classmethod
    def read(cls, messages: Sequence[Message], is_own: Callable[[Message], bool]) -> Self:
        def has_state(message: Message) -> bool:
            return is_own(message) and State.of(message) is not None

        def own_state(turn: Sequence[Message]) -> State | None:
            return next(filter(None, map(State.of, filter(has_state, reversed(turn)))), None)

        since = takewhile(lambda message: not has_state(message), reversed(messages))
        current, *before = list(islice(_turns_newest_first(messages), MAX_TURNS + 1)) or [[]]
        return cls(
            text=_user_text(current),
            passages=[m.text for m in current if m.role == "user" and m.passages],
            instructions=[m.text for m in messages if m.role == "system"],
            earlier=[e for turn in reversed(before) for e in _entries(turn, own_state(turn))],
            state=own_state(messages) or State(colang=1),
            answered=any(_is_reply(message) and not message.tool_calls for message in since),
            records=[m for m in current if m.role != "user" and is_own(m)],
            messages=messages,
            is_own=is_own,
        )


def _turns_newest_first(messages: Sequence[Message]) -> Iterator[Sequence[Message]]:
    end = len(messages)
    for index in reversed(range(end)):
        if messages[index].role == "user" and (index == 0 or messages[index - 1].role != "user"):
            yield messages[index:end]
            end = index


def _user_text(turn: Sequence[Message]) -> str:
    return "\n".join(m.text for m in turn if m.role == "user" and not m.passages)


def _is_reply(message: Message) -> bool:
    return message.role == "assistant" and not message.private


def _entries(turn: Sequence[Message], state: State | None) -> list[Entry]:
    if any(message.refused for message in turn):
        return []
    replies = [message for message in turn if _is_reply(message) and message.text]
    if state is None and not replies:
        return []  # The turn failed, perhaps before the input rails had seen it.
    state = state or State(colang=1)
    text = _user_text(turn) if state.heard is None else state.heard
    answers = [Entry(by="bot", text=reply.text) for reply in replies]
    done = [entry for entry in state.done if not (state.unfinished and entry.by == "bot")]
    if any(entry.by == "bot" for entry in done):
        answers = answers[1:]
    return [Entry(by="user", form=state.intent, text=text), *done, *answers]


def quote(text: str) -> str:
    """Text on one line and in quotes, so that it cannot pass for a line of the transcript."""
    return json.dumps(text, ensure_ascii=False).translate(_ESCAPES)


def as_colang(entries: Iterable[Entry]) -> str:
    lines = []
    for entry in entries:
        if entry.by == "action":
            lines += [f"execute {entry.form}", f"  # result: {quote(entry.text)}"]
        elif entry.form is None:
            lines.append(f"{entry.by} {quote(entry.text)}")
        elif entry.by == "user":
            lines += [f"user {quote(entry.text)}", f"  {entry.form}"]
        else:
            lines += [f"bot {entry.form}", f"  {quote(entry.text)}"]
    return "\n".join(lines)


def as_steps(entries: Iterable[Entry]) -> str:
    """The conversation as a flow would have it: forms only."""
    return "\n".join(
        f"{'execute' if entry.by == 'action' else entry.by} {entry.form}"
        for entry in entries
        if entry.form
    )
