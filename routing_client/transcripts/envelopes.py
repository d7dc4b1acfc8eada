"""Envelopes: metadata on a framework's message that holds what its format has no place for."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from routing_adapters.wire.chat.messages import ENVELOPE_KEY, seal, unseal
from routing_client.core.response import ChatResponse
from routing_history.errors import InvalidInputError
from routing_history.messages import Message

_BEFORE, _AFTER = f"{ENVELOPE_KEY}_before", f"{ENVELOPE_KEY}_after"


@dataclass(slots=True)
class Enveloped:
    """A message that the framework sees, and the private ones around it, which it must not."""

    message: Message
    before: list[Message] = field(default_factory=list)
    after: list[Message] = field(default_factory=list)

    def pack(self) -> dict[str, Any]:
        """JSON for the metadata of the framework's copy of the message."""
        packed = {
            ENVELOPE_KEY: self.message.role == "assistant" and seal(self.message),
            _BEFORE: [seal(message) for message in self.before],
            _AFTER: [seal(message) for message in self.after],
        }
        return {key: value for key, value in packed.items() if value}


def enveloped(log: Iterable[Message]) -> list[Enveloped]:
    """The log's visible messages, each with the private ones that stand beside it."""
    found: list[Enveloped] = []
    leading: list[Message] = []
    for message in log:
        if not message.private:
            found.append(Enveloped(message, before=[] if found else leading))
        else:
            (found[-1].after if found else leading).append(message)
    return found


def shown_message(reply: ChatResponse) -> Message:
    """A framework runs every call that it sees, so those of an answer cut short are left out."""
    message = reply.messages[-1]
    if message.tool_calls and not reply.tool_calls:
        parts = tuple(part for part in message.parts if part.type != "tool_call")
        message = message.model_copy(update={"parts": parts})
    return message


def unpack(visible: list[Message], metadata: Mapping[str, Any]) -> list[Message]:
    """The log's messages, from what was read of one framework message and its metadata."""
    if envelope := metadata.get(ENVELOPE_KEY):
        visible = [restored(m, envelope) if m.role == "assistant" else m for m in visible]
    return [*_private(metadata, _BEFORE), *visible, *_private(metadata, _AFTER)]


def restored(visible: Message, envelope: str) -> Message:
    """The original of a reply that a caller has sent back."""
    # The reasoning on show is unsigned, so an edited reply must not send it back to the model.
    if any(part.type == "reasoning" for part in visible.parts):
        parts = tuple(part for part in visible.parts if part.type != "reasoning")
        visible = visible.model_copy(update={"parts": parts})
    return unseal(visible, envelope)


def _private(metadata: Mapping[str, Any], key: str) -> list[Message]:
    try:
        return [Message.model_validate_json(sealed) for sealed in metadata.get(key, ())]
    except ValidationError:
        raise InvalidInputError(
            f"A message's `{key}` field is damaged. Pass it back unchanged, or remove it."
        ) from None
