"""What a POST to /api/chat asks for.

The browser sends its whole transcript, but only the last message's text, files or verdicts are
read. All else comes from the log.
"""

import hashlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from routing_adapters.wire import Json
from routing_adapters.wire.inward import optional, required
from routing_adapters.wire.media import media_from_url
from routing_client.http.attachments import check_attachment_url
from routing_client.http.errors import RequestRefused
from routing_client.turns.request import TurnArguments
from routing_client.web.chat import (
    Bubble,
    Chat,
    asks_again,
    first_turn_id,
    question_id,
    question_parts,
    reply_id,
)
from routing_history.errors import InvalidInputError
from routing_history.messages import MediaPart, Message, TextPart
from routing_history.turns import TurnRecord

Screen = Callable[[Message], Awaitable[Message]]
"""Gives a question as the hooks would leave it."""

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


async def read_submission(body: Json, chat: Chat, screen: Screen) -> Submission:
    trigger, target = optional(body, "trigger", str), optional(body, "messageId", str)
    if trigger not in (None, "submit-message", "regenerate-message"):
        raise InvalidInputError("`trigger` must be 'submit-message' or 'regenerate-message'.")
    regenerates, (message_id, role, parts) = trigger == "regenerate-message", _last_message(body)
    if role == "assistant" and not regenerates:
        return _verdicts(chat, message_id, parts)
    if role != "user":
        raise InvalidInputError("The last message must be the user's.")
    if not (versions := chat.versions_of(message_id)):
        # The browser also regenerates or edits a message that never reached us.
        known = chat.turn(first_turn_id(message_id))
        if known and known.input and (regenerates or target):
            raise out_of_date()
        return Submission(first_turn_id(message_id), [_read_question(parts)])
    named = next((each for each in versions if each.id == message_id), versions[0])
    if regenerates and parts in ([], question_parts(named.messages[0])):
        return _regeneration(chat, named, target)
    question = _read_question(parts)
    same = await _find_same(chat, versions, question, screen)
    if not (regenerates or target):
        if same is None:
            raise out_of_date()
        return Submission(first_turn_id(message_id), [question])
    if same:
        return _regeneration(chat, same, target) if regenerates else _unchanged_edit(chat, same)
    if regenerates and _successor(chat, named, target):
        raise out_of_date()
    return _replacing(chat, named, question)


def _last_message(body: Json) -> tuple[str, object, list[Json]]:
    """Its id, its role and its parts."""
    messages = required(body, "messages", list)
    if not (messages and isinstance(last := messages[-1], dict)):
        raise InvalidInputError("`messages` must end with a message.")
    message_id, parts = required(last, "id", str), optional(last, "parts", list) or []
    if not 0 < len(message_id) <= _LONGEST_ID or not all(isinstance(p, dict) for p in parts):
        raise InvalidInputError(
            f"A message needs an id of up to {_LONGEST_ID} characters, and parts."
        )
    return message_id, last.get("role"), parts


async def _find_same(
    chat: Chat, versions: Sequence[Bubble], question: Message, screen: Screen
) -> Bubble | None:
    """The version that says what the browser has sent.

    Nothing is stored of what a hook took out, so where one has changed the question, it runs again.
    """
    said = [question_parts(question)]
    stored = [question_parts(each.messages[0]) for each in versions]
    turns = chat.turns_on(versions[0].question)
    if said[0] not in stored and any(t.replay and t.replay.input_was_changed for t in turns):
        said.append(question_parts(await screen(question)))
    same = [each for each, parts in zip(versions, stored, strict=True) if parts in said]
    return same[-1] if same else None


def _regeneration(chat: Chat, asked: Bubble, target: str | None) -> Submission:
    if done := _successor(chat, asked, target):
        if not _is_latest(chat, done):
            raise out_of_date()
        return Submission(done.id)
    running = chat.running
    if running and asks_again(running) and question_id(running.id) == asked.question:
        return Submission(running.id)
    # The library answers the latest turn's question, which a failed turn may have made another.
    is_latest = not chat.turns or question_id(chat.turns[-1].id) == asked.question
    if asked is chat.questions[-1] and is_latest:
        return Submission(_next_id(chat, asked), arguments={"regenerate": True})
    return _replacing(chat, asked, _as_new(asked))


def _successor(chat: Chat, asked: Bubble, reply: str | None) -> TurnRecord | None:
    """The turn that has taken the place of this reply, if one has."""
    if reply is None or any(bubble.id == reply for bubble in chat.bubbles):
        return None
    for turn in reversed(chat.turns_on(asked.question)):
        if reply_id(turn.id) == reply:
            break
        if _has_answered_again(turn):
            return turn
    return None


def _unchanged_edit(chat: Chat, asked: Bubble) -> Submission:
    """If an edit has put this text there, this is a copy of it, and must take nothing back."""
    if not (asked.turn and _has_answered_again(asked.turn)):
        return _replacing(chat, asked, _as_new(asked))
    if not _is_latest(chat, asked.turn):
        raise RequestRefused(
            409, "unchanged", "This edit was sent before. Change it, or regenerate its reply."
        )
    return Submission(asked.turn.id)


def _replacing(chat: Chat, asked: Bubble, question: Message) -> Submission:
    position = asked.position
    if not asked.is_logged and asked.turn and asked.turn.replay:
        edited = asked.turn.replay.replace_from
        position = position if edited is None else edited
    return Submission(_next_id(chat, asked), [question], {"replace_from": position})


def _as_new(asked: Bubble) -> Message:
    """The stored question without the marks of its turn, such as that it was refused."""
    return Message(role="user", parts=asked.messages[0].parts)


def _has_answered_again(turn: TurnRecord) -> bool:
    return asks_again(turn) and turn.status not in ("failed", "stopped")


def _is_latest(chat: Chat, turn: TurnRecord) -> bool:
    """Verdicts on its own calls do not count as later turns."""
    return reply_id(chat.turns[-1].id) == reply_id(turn.id)


def _next_id(chat: Chat, asked: Bubble) -> str:
    return f"{first_turn_id(asked.question)}~{len(chat.turns)}"


def _verdicts(chat: Chat, message_id: str, parts: list[Json]) -> Submission:
    verdicts: dict[str, bool | str] = {}
    for part in (part for part in parts if part.get("state") == "approval-responded"):
        approval = required(part, "approval", dict)
        if (approved := optional(approval, "approved", bool)) is None:
            raise InvalidInputError("`approved` must be true or false.")
        reason = optional(approval, "reason", str)
        verdicts[required(part, "toolCallId", str)] = approved or reason or False
    if not verdicts:
        raise InvalidInputError("An assistant's message can only answer a request for approval.")
    decided = repr(sorted((call_id, verdict is True) for call_id, verdict in verdicts.items()))
    suffix = "+" + hashlib.sha256(decided.encode()).hexdigest()[:12]
    if sent := next((turn for turn in chat.turns if turn.id.endswith(suffix)), None):
        applied = sent.replay.verdicts if sent.replay else {}
        approvals = {call_id: verdicts[call_id] for call_id in applied}
        return Submission(sent.id, arguments={"approvals": approvals}, continues=message_id)
    # A browser that has missed the outcome of one verdict sends it again with the next.
    new = {id: v for id, v in verdicts.items() if chat.verdicts.get(id) is not (v is True)}
    if not (new and new.keys() <= set(chat.waiting)):
        raise out_of_date()
    reply = next(bubble for bubble in reversed(chat.bubbles) if not bubble.is_question)
    turn_id = reply.id.removeprefix("reply-") + suffix
    return Submission(turn_id, arguments={"approvals": new}, continues=message_id)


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
