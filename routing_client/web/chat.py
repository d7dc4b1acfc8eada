"""A stored session as a browser shows it.

A message's id comes from its turn's. The browser's id for a question is the id of its first turn.
A later turn on the same question adds `~` and a number, and a verdict adds `+` and a digest to the
turn whose reply it goes on with. So the ids are the same in a stream and after a reload.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise, takewhile
from urllib.parse import unquote

from routing_adapters.wire import Json
from routing_client.core.streaming import updates_of
from routing_client.turns.approvals import pending_calls
from routing_client.web.chunks import ChunkWriter, file_part, parts_of
from routing_client.web.reasons import left_out, reason_for
from routing_history.messages import Message
from routing_history.record import LogEntry, SessionRecord
from routing_history.turns import TurnRecord

SCORE_NAME = "quality"
"""What the thumbs score. A rollout reads this name by default."""


def first_turn_id(message_id: str) -> str:
    return re.sub("[%~+]", lambda sign: f"%{ord(sign[0]):02X}", message_id)


def question_id(turn_id: str) -> str:
    return unquote(re.split("[~+]", turn_id)[0])


def reply_id(turn_id: str) -> str:
    return f"reply-{turn_id.partition('+')[0]}"


def asks_again(turn: TurnRecord) -> bool:
    """Whether the turn is an edit, a regeneration or a retry."""
    return "~" in turn.id and "+" not in turn.id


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

    @property
    def question(self) -> str:
        """Its id, or for an edit that failed, the id of its original."""
        return question_id(self.turn.id) if self.turn and not self.is_logged else self.id


class Chat:
    def __init__(self, session: SessionRecord | None) -> None:
        self.turns = [turn for turn in session.turns_with_input() if turn.replay] if session else []
        self.running = next((turn for turn in self.turns if turn.status == "running"), None)
        self._log = [entry for entry in session.log if not entry.retracted_at] if session else []
        pending = [c.id for c in pending_calls(session.notes, session.messages)] if session else []
        self.verdicts = {
            call_id: verdict
            for turn in self.turns
            for call_id, verdict in (turn.replay.verdicts.items() if turn.replay else ())
            if turn is self.running or call_id not in pending  # Else it was never applied.
        }
        self._undecided = [call_id for call_id in pending if call_id not in self.verdicts]

    @property
    def waiting(self) -> list[str]:
        """The calls to ask about. A later question has passed them over, even one that failed."""
        return self._undecided if self.bubbles and self.bubbles[-1].is_logged else []

    def turn(self, turn_id: str) -> TurnRecord | None:
        return next((turn for turn in self.turns if turn.id == turn_id), None)

    def turns_on(self, question: str) -> list[TurnRecord]:
        return [turn for turn in self.turns if question_id(turn.id) == question]

    @property
    def questions(self) -> list[Bubble]:
        return [bubble for bubble in self.bubbles if bubble.is_question]

    def versions_of(self, message_id: str) -> list[Bubble]:
        """The question of this id, and any edit of it that has failed."""
        named = next((each.question for each in self.questions if each.id == message_id), None)
        if named is None and self.turn(message_id):  # A failed edit that has been sent again.
            named = question_id(message_id)
        return [each for each in self.questions if each.question == named]

    def said_before(self, turn: TurnRecord) -> list[Message]:
        """What earlier turns have put into the reply that this one goes on with."""
        if turn.input:
            return []
        log = self._as_it_will_be(turn) if turn is self.turns[-1] else self._log
        earlier: list[Message] = []
        for entry in takewhile(lambda entry: entry.turn_id != turn.id, log):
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
            _add(bubbles, entry.message, position, self.turns[number] if number >= 0 else None)
        bubbles += [bubble for turn in unlogged for bubble in _questions(turn, len(log))]
        _add_fragments(bubbles)
        _make_ids_distinct(bubbles)
        return bubbles

    def ui_messages(self) -> list[Json]:
        answered = {one.id for one, other in pairwise(self.bubbles) if not other.is_question}
        return [
            self._ui_question(each, each.id in answered)
            if each.is_question
            else self._ui_reply(each)
            for each in self.bubbles
        ]

    def _ui_question(self, bubble: Bubble, is_answered: bool) -> Json:
        """One without a reply says what has become of it."""
        turn = self.running if self.running and bubble is self.bubbles[-1] else bubble.turn
        metadata = status_of(turn) if turn and not is_answered else {}
        parts = question_parts(bubble.messages[0])
        return {"id": bubble.id, "role": "user", "parts": parts, "metadata": metadata}

    def _ui_reply(self, bubble: Bubble) -> Json:
        writer, messages, turn = ChunkWriter(self.verdicts), bubble.messages, bubble.turn
        chunks = [
            *writer.write(updates_of(messages)),
            *writer.attach(messages, turn.citations if turn else ()),
            *writer.ask_approval(self.waiting),
        ]
        metadata = reply_metadata(messages, self._last_verdict_on(bubble) or turn)
        parts = parts_of(chunks)
        return {"id": bubble.id, "role": "assistant", "parts": parts, "metadata": metadata}

    def _last_verdict_on(self, reply: Bubble) -> TurnRecord | None:
        """It says how the reply ended, even if it was cut off before its tool gave a result."""
        applied = (
            turn
            for turn in reversed(self.turns)
            if reply_id(turn.id) == reply.id and turn is not self.running
            if turn.replay and turn.replay.verdicts.keys() & self.verdicts.keys()
        )
        return next(applied, None)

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
            is_unlogged = turn.input and not turn.has_logged_input
            if (turn.input and turn is self.running) or (
                is_unlogged and not self._is_taken_up(number)
            ):
                yield turn

    def _is_taken_up(self, number: int) -> bool:
        """Whether an unanswered question was asked again, or went with an edit above it."""
        turn, later = self.turns[number], self.turns[number + 1 :]
        is_asked_again = self.turns_on(question_id(turn.id))[-1] is not turn
        if is_asked_again or (later and later[0].input == turn.input):
            return True
        above = {question_id(each.id) for each in self.turns[:number]}
        position = (turn.replay and turn.replay.position) or 0
        return any(
            question_id(each.id) in above or each.replay.replace_from < position
            for each in later
            if each.replay and each.replay.replace_from is not None
            if each.has_logged_input or each is self.running
        )


def question_parts(message: Message) -> list[Json]:
    return [
        file_part(part) if part.type == "media" else {"type": "text", "text": part.text}
        for part in message.parts
        if part.type == "text" or part.type == "media"
    ]


def reply_metadata(messages: Sequence[Message], turn: TurnRecord | None) -> Json:
    said = [message for message in messages if message.role == "assistant" and not message.private]
    origin = said[-1].origin if said else None
    route = origin.route if origin else turn and turn.route
    metadata: Json = {"route": route, "model": origin.model if origin and route else None}
    if turn:
        metadata |= {"finishReason": turn.finish_reason, "leftOut": left_out(turn.changes)}
        if SCORE_NAME in turn.scores:
            metadata["score"] = turn.scores[SCORE_NAME]
        return metadata | status_of(turn)
    return metadata | ({"status": "stopped"} if said and said[-1].interrupted else {})


def status_of(turn: TurnRecord) -> Json:
    error = {"error": reason_for(turn.error)} if turn.status == "failed" else {}
    return {"turnId": turn.id, "status": turn.status, **error}


def _add(bubbles: list[Bubble], message: Message, position: int, turn: TurnRecord | None) -> None:
    """A question starts a bubble, and so does the first answer to it. The rest joins that."""
    if message.private or message.role == "system":
        return
    if message.role == "user":
        name = question_id(turn.id) if turn else f"message-{position}"
        bubbles.append(Bubble(name, position, turn, [message]))
        return
    if not bubbles or bubbles[-1].is_question:
        if message.role == "tool":
            return
        bubbles.append(Bubble(f"message-{position}", position, None))
    reply = bubbles[-1]
    reply.messages.append(message)
    if turn and (message.role == "assistant" or "+" in turn.id):
        reply.id, reply.turn = reply_id(turn.id), turn


def _add_fragments(bubbles: list[Bubble]) -> None:
    """What was said to an edit that was cut off is in its record, since the log is as it was."""
    ends = {each.turn.id: (n, each) for n, each in enumerate(bubbles, 1) if each.turn}
    for end, last in sorted(ends.values(), reverse=True):
        if (turn := last.turn) and turn.partial_text and turn.input and not turn.has_logged_input:
            said = Message.assistant(turn.partial_text)
            if last.is_question:
                reply = Bubble(reply_id(turn.id), last.position, turn, [said], is_logged=False)
                bubbles.insert(end, reply)
            else:
                last.messages.append(said)


def _make_ids_distinct(bubbles: Sequence[Bubble]) -> None:
    """A failed edit stands beside its original, and a program's turn may ask several questions."""
    taken: set[str] = set()
    for number, bubble in enumerate(bubbles):
        if bubble.id in taken and bubble.turn and not bubble.is_logged:
            bubble.id = bubble.turn.id
        if bubble.id in taken:
            bubble.id = f"message-{bubble.position}-{number}"
        taken.add(bubble.id)


def _questions(turn: TurnRecord, position: int) -> list[Bubble]:
    said = (message for message in turn.input if message.role == "user")
    return [Bubble(question_id(turn.id), position, turn, [each], is_logged=False) for each in said]


def _is_part_of(message: Message, call_ids: set[str]) -> bool:
    return message.role == "tool" or any(call.id in call_ids for call in message.tool_calls)
