"""A stored session as a browser shows it.

A message's id comes from its turn's. The browser's id for a question is the id of its first turn.
A later turn on the same question adds `~` and a number, and a verdict adds `+` and a digest to the
turn whose reply it goes on with. So the ids are the same in a stream and after a reload.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import unquote

from routing_adapters.wire import Json
from routing_client.core.streaming import updates_of
from routing_client.turns.approvals import pending_calls
from routing_client.web.chunks import ChunkWriter, file_part, parts_of
from routing_client.web.reasons import left_out, reason_for
from routing_history.messages import Message
from routing_history.record import LogEntry, SessionRecord
from routing_history.turns import TurnRecord


def first_turn_id(message_id: str) -> str:
    return re.sub("[%~+]", lambda sign: f"%{ord(sign[0]):02X}", message_id)


def question_id(turn_id: str) -> str:
    return unquote(re.split("[~+]", turn_id)[0])


def reply_id(turn_id: str) -> str:
    return f"reply-{turn_id.partition('+')[0]}"


@dataclass(slots=True)
class Bubble:
    """One message on the screen: a question, or all that has answered one."""

    id: str
    position: int
    """Where in the log it starts, or would have."""
    turn: TurnRecord | None
    messages: list[Message] = field(default_factory=list)
    is_logged: bool = True

    @property
    def is_question(self) -> bool:
        return self.messages[0].role == "user"


class Chat:
    def __init__(self, session: SessionRecord | None) -> None:
        self.turns = [turn for turn in session.turns_with_input() if turn.replay] if session else []
        self.running = next((turn for turn in self.turns if turn.status == "running"), None)
        self.waiting = (
            [c.id for c in pending_calls(session.notes, session.messages)] if session else []
        )
        self._log = [entry for entry in session.log if not entry.retracted_at] if session else []

    def turn(self, turn_id: str) -> TurnRecord | None:
        return next((turn for turn in self.turns if turn.id == turn_id), None)

    def said_before(self, turn: TurnRecord) -> list[Message]:
        """What earlier turns have put into the reply that this one goes on with."""
        if turn.input or turn is not self.turns[-1]:
            return []
        earlier: list[Message] = []
        for entry in self._as_it_will_be(turn):
            earlier = [] if entry.message.role == "user" else [*earlier, entry.message]
        return earlier

    @cached_property
    def bubbles(self) -> list[Bubble]:
        """A running turn shows only its question, since its stream gives the rest."""
        order = {turn.id: number for number, turn in enumerate(self.turns)}
        log = self._as_it_will_be(self.running) if self.running else self._log
        unlogged, bubbles = list(self._unlogged_questions()), list[Bubble]()
        for position, entry in enumerate(log):
            number = order.get(entry.turn_id or "", -1)
            while unlogged and order[unlogged[0].id] <= number:
                bubbles += _questions(unlogged.pop(0), position)
            turn, message = self.turns[number] if number >= 0 else None, entry.message
            if message.private or message.role == "system":
                continue
            if message.role == "user":
                name = question_id(turn.id) if turn else f"message-{position}"
                bubbles.append(Bubble(name, position, turn, [message]))
            elif bubbles and not bubbles[-1].is_question:
                bubbles[-1].messages.append(message)
                if turn and message.role == "assistant":
                    bubbles[-1].id, bubbles[-1].turn = reply_id(turn.id), turn
                elif turn and "+" in turn.id:
                    bubbles[-1].turn = turn
            elif message.role == "assistant":
                name = reply_id(turn.id) if turn else f"message-{position}"
                bubbles.append(Bubble(name, position, turn, [message]))
        bubbles += [bubble for turn in unlogged for bubble in _questions(turn, len(log))]
        taken: set[str] = set()
        for number, bubble in enumerate(bubbles):  # A failed edit stands beside its original.
            bubble.id = f"message-{bubble.position}-{number}" if bubble.id in taken else bubble.id
            taken.add(bubble.id)
        return bubbles

    def ui_messages(self) -> list[Json]:
        found = []
        for bubble, following in zip(self.bubbles, [*self.bubbles[1:], None], strict=False):
            if not bubble.is_question:
                found.append(self._ui_reply(bubble))
                continue
            parts = [
                file_part(part) if part.type == "media" else {"type": "text", "text": part.text}
                for part in bubble.messages[0].parts
                if part.type == "text" or part.type == "media"
            ]
            is_answered = following is not None and not following.is_question
            metadata = _ending(bubble.turn) if bubble.turn and not is_answered else {}
            found.append({"id": bubble.id, "role": "user", "parts": parts, "metadata": metadata})
        return found

    def _ui_reply(self, bubble: Bubble) -> Json:
        writer, messages, turn = ChunkWriter(), bubble.messages, bubble.turn
        sources = [passage for message in messages for passage in message.passages]
        sources += turn.citations if turn else []
        chunks = [
            *writer.write(updates_of(messages)),
            *writer.finish(messages, self.waiting, sources),
        ]
        metadata = reply_metadata(messages, turn)
        return {
            "id": bubble.id,
            "role": "assistant",
            "parts": parts_of(chunks),
            "metadata": metadata,
        }

    def _as_it_will_be(self, turn: TurnRecord) -> list[LogEntry]:
        """The log without this turn's own messages, and without what it is to replace."""
        log, replay = [entry for entry in self._log if entry.turn_id != turn.id], turn.replay
        if not replay or replay.input_span:
            return log
        if replay.replace_from is not None:
            return log[: replay.replace_from]
        if replay.regenerate and not turn.input:
            asked = max((n for n, e in enumerate(log) if e.message.role == "user"), default=-1) + 1
            ran = {result.call_id for e in log[asked:] for result in e.message.tool_results}
            rounds = (e for e in log[asked:] if _is_part_of(e.message, ran))
            return [*log[:asked], *rounds]
        return log

    def _unlogged_questions(self) -> Iterator[TurnRecord]:
        """The turns whose questions the log does not show, unless a later turn took them up."""
        for number, turn in enumerate(self.turns):
            if not (turn.input and turn.replay) or (
                turn.replay.input_span and turn is not self.running
            ):
                continue
            later = self.turns[number + 1 :] if turn is not self.running else []
            is_taken_up = any(
                question_id(each.id) == question_id(turn.id)
                or (each.replay and each.replay.replace_from is not None and each.replay.input_span)
                for each in later
            )
            if not (is_taken_up or (later and later[0].input == turn.input)):
                yield turn


def reply_metadata(messages: Sequence[Message], turn: TurnRecord | None) -> Json:
    said = [message for message in messages if message.role == "assistant" and not message.private]
    origin = said[-1].origin if said else None
    route = origin.route if origin else turn and turn.route
    metadata: Json = {"route": route, "model": origin.model if origin and route else None}
    if turn:
        metadata |= {"finishReason": turn.finish_reason, "leftOut": left_out(turn.changes)}
        return metadata | _ending(turn)
    return metadata | ({"status": "stopped"} if said and said[-1].interrupted else {})


def _ending(turn: TurnRecord) -> Json:
    error = {"error": reason_for(turn.error)} if turn.status == "failed" else {}
    return {"turnId": turn.id, "status": turn.status, **error}


def _questions(turn: TurnRecord, position: int) -> list[Bubble]:
    said = (message for message in turn.input if message.role == "user")
    return [Bubble(question_id(turn.id), position, turn, [each], is_logged=False) for each in said]


def _is_part_of(message: Message, call_ids: set[str]) -> bool:
    return message.role == "tool" or any(call.id in call_ids for call in message.tool_calls)
