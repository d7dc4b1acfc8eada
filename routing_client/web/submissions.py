"""What a POST to /api/chat asks for.

The browser sends its whole transcript, but only the last message's text, files or verdicts are
read. All else comes from the log.
"""

import hashlib
from dataclasses import dataclass, field
from functools import partial

from routing_adapters.wire import Json
from routing_adapters.wire.inward import optional, required
from routing_adapters.wire.media import media_from_url
from routing_client.http.attachments import check_attachment_url
from routing_client.http.errors import RequestRefused
from routing_client.turns.request import TurnArguments
from routing_client.web.chat import Bubble, Chat, first_turn_id, question_id
from routing_history.errors import InvalidInputError
from routing_history.messages import MediaPart, Message, TextPart
from routing_history.turns import TurnRecord

_LONGEST_ID = 128
_ANY_TYPE = "application/octet-stream"
out_of_date = partial(RequestRefused, 409, "out_of_date", "This chat has changed since. Reload it.")


@dataclass(frozen=True, slots=True)
class Submission:
    """A turn to run. One that is sent twice has the same `turn_id` both times."""

    turn_id: str
    input: list[Message] | None = None
    arguments: TurnArguments = field(default_factory=TurnArguments)
    continues: str | None = None
    """For a verdict, the id of the reply that the browser has already."""


def read_submission(body: Json, chat: Chat) -> Submission:
    messages = required(body, "messages", list)
    if not (messages and isinstance(last := messages[-1], dict)):
        raise InvalidInputError("`messages` must end with a message.")
    trigger, target = optional(body, "trigger", str), optional(body, "messageId", str)
    if trigger not in (None, "submit-message", "regenerate-message"):
        raise InvalidInputError("`trigger` must be 'submit-message' or 'regenerate-message'.")
    message_id, parts = required(last, "id", str), optional(last, "parts", list) or []
    if not 0 < len(message_id) <= _LONGEST_ID or not all(isinstance(p, dict) for p in parts):
        raise InvalidInputError(
            f"A message needs an id of up to {_LONGEST_ID} characters, and parts."
        )
    if last.get("role") == "assistant" and trigger != "regenerate-message":
        return _verdicts(chat, message_id, parts)
    if last.get("role") != "user":
        raise InvalidInputError("The last message must be the user's.")
    shown = next((b for b in chat.bubbles if b.is_question and b.id == message_id), None)
    if shown and trigger == "regenerate-message":
        return _regeneration(chat, shown, target)
    if shown and target:
        return _edit(chat, shown, [_read_question(parts)])
    # The browser also regenerates or edits a message that never reached us.
    return Submission(first_turn_id(message_id), [_read_question(parts)])


def _regeneration(chat: Chat, asked: Bubble, target: str | None) -> Submission:
    latest = chat.turns[-1] if chat.turns else None
    is_gone = target is not None and all(bubble.id != target for bubble in chat.bubbles)
    if latest and _repeats(latest, asked) and (latest.status == "running" or is_gone):
        return Submission(latest.id)
    is_last = asked is [bubble for bubble in chat.bubbles if bubble.is_question][-1]
    has_lost_one = latest and latest.replay and latest.replay.position is None and not latest.input
    if is_last and not has_lost_one:
        return Submission(_next_id(chat, asked), arguments={"regenerate": True})
    return _replacing(chat, asked, asked.messages)


def _edit(chat: Chat, asked: Bubble, input: list[Message]) -> Submission:
    latest = chat.turns[-1] if chat.turns else None
    if latest and latest.replay and _repeats(latest, asked):
        cannot_tell = latest.status == "running" and latest.replay.input_was_changed
        if latest.input == input or cannot_tell:
            return Submission(latest.id)
    return _replacing(chat, asked, input)


def _replacing(chat: Chat, asked: Bubble, input: list[Message]) -> Submission:
    replay = asked.turn.replay if asked.turn else None
    is_failed_edit = replay and replay.replace_from is not None and not asked.is_logged
    position = replay.replace_from if replay and is_failed_edit else asked.position
    return Submission(_next_id(chat, asked), input, {"replace_from": position})


def _repeats(latest: TurnRecord, asked: Bubble) -> bool:
    """Whether the latest turn has asked this question anew, and has not broken off."""
    is_again = "~" in latest.id and "+" not in latest.id and question_id(latest.id) == asked.id
    return is_again and latest.status not in ("failed", "stopped")


def _next_id(chat: Chat, asked: Bubble) -> str:
    question = question_id(asked.turn.id) if asked.turn else asked.id
    return f"{first_turn_id(question)}~{len(chat.turns)}"


def _verdicts(chat: Chat, message_id: str, parts: list[Json]) -> Submission:
    verdicts: dict[str, bool | str] = {}
    for part in (part for part in parts if part.get("state") == "approval-responded"):
        approval = required(part, "approval", dict)
        verdict = optional(approval, "approved", bool) or optional(approval, "reason", str) or False
        verdicts[required(part, "toolCallId", str)] = verdict
    if not verdicts:
        raise InvalidInputError("An assistant's message can only answer a request for approval.")
    decided = repr(sorted((call_id, verdict is True) for call_id, verdict in verdicts.items()))
    suffix = "+" + hashlib.sha256(decided.encode(errors="replace")).hexdigest()[:12]
    turn_id = next((turn.id for turn in chat.turns if turn.id.endswith(suffix)), None)
    if turn_id is None:
        if not verdicts.keys() <= set(chat.waiting):
            raise out_of_date()
        turn_id = chat.bubbles[-1].id.removeprefix("reply-") + suffix
    return Submission(turn_id, arguments={"approvals": verdicts}, continues=message_id)


def _read_question(parts: list[Json]) -> Message:
    content: list[TextPart | MediaPart] = []
    for part in parts:
        if part.get("type") == "file":
            content.append(_read_file(part))
        elif part.get("type") == "text" and (text := optional(part, "text", str) or "").strip():
            content.append(TextPart(text=text))
    if not content:
        raise InvalidInputError("The message is empty. Write something, or attach a file.")
    return Message.user(*content)


def _read_file(part: Json) -> MediaPart:
    url, kind = required(part, "url", str), optional(part, "mediaType", str)
    try:
        media = media_from_url(url, kind or _ANY_TYPE, filename=optional(part, "filename", str))
    except InvalidInputError:
        raise
    except ValueError:
        raise InvalidInputError("An attachment is damaged. Attach it again.") from None
    if media.url is not None:
        check_attachment_url(media.url)
    return media
