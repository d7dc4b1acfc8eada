"""What a dialog keeps on its messages."""

from typing import Literal

from pydantic import JsonValue, ValidationError

from routing_history.messages import Message, Value


class SavedRun(Value):
    flow: str
    frames: tuple[tuple[str, int], ...]
    """Each flow on the way to the current subflow, with the place in it."""
    suspended_by: str | None = None


class Entry(Value):
    """An utterance with its canonical form, or an action with its result."""

    by: Literal["user", "bot", "action"]
    form: str | None = None
    text: str = ""


class Returned(Value):
    """What an action gave, so that it need not run again."""

    value: JsonValue = None
    variables: str | None = None
    """For an action that takes `context`, a digest of the dialog's own variables."""
    message: str | None = None
    """For such an action, a digest of the user's message."""


class State(Value):
    """The running flows and the variables, with the forms of one turn."""

    colang: Literal[1]
    runs: tuple[SavedRun, ...] = ()
    variables: dict[str, JsonValue] = {}  # noqa: RUF012
    unfinished: str | None = None
    """The intent of a turn that has run an action, in case that turn fails and is repeated."""
    in_action: bool = False
    intent: str | None = None
    heard: str | None = None
    """The user's message, if an input rail rewrote it."""
    done: tuple[Entry, ...] = ()
    """What the turn did. While it is `unfinished`, the user has not seen the bot's messages."""
    guess: Entry | None = None
    """The user's message with the intent that the bot has asked them to confirm."""
    kept: Returned | None = None
    """On an action's result. If that is taken back, its report keeps this field."""

    @classmethod
    def of(cls, message: Message) -> "State | None":
        try:
            return None if message.state is None else cls.model_validate(message.state)
        except ValidationError:
            return None

    def to_json(self) -> JsonValue:
        return self.model_dump(mode="json", exclude_defaults=True)
