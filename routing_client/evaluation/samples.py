"""Choosing stored answers that a candidate can be asked for again."""

import random
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from routing_client.evaluation.comparison import ComparedAnswer
from routing_client.evaluation.judge import as_text
from routing_history.messages import Message, Passage
from routing_history.provider import Store
from routing_history.record import SessionRecord
from routing_history.sessions import SessionFilter
from routing_history.usage import Usage

_DRAWS_PER_SAMPLE = 4
"""Some turns prove unfit once they are read."""


@dataclass(frozen=True, slots=True)
class Sample:
    """One stored model call."""

    session_id: str
    turn_id: str
    messages: Sequence[Message]
    """All that came before the answer."""
    turn_from: int
    """Where the turn's own messages start."""
    passages: Sequence[Passage]
    stored: ComparedAnswer

    @property
    def question(self) -> str:
        asked = (m for m in reversed(self.messages) if m.role == "user" and not m.private)
        return next(map(as_text, asked), "")


async def draw_samples(
    store: Store, sessions: SessionFilter, limit: int, own: Collection[str], *, has_tools: bool
) -> list[Sample]:
    """Up to `limit` answers of routes other than the candidate's `own`, at random."""
    drawn = list(await store.sample_turns(sessions, limit * _DRAWS_PER_SAMPLE, own))
    random.shuffle(drawn)
    samples: list[Sample] = []
    for session_id, turn_id in drawn:
        session = await store.read_record(session_id)
        sample = session and _sample_of(session, turn_id, has_tools)
        if sample and sample.stored.route not in own:
            samples.append(sample)
        if len(samples) == limit:
            break
    return samples


def _sample_of(session: SessionRecord, turn_id: str, has_tools: bool) -> Sample | None:
    """With tools, the turn's first step. Without, its final answer, after the stored results."""
    turn = next((turn for turn in session.turns if turn.id == turn_id), None)
    if not (turn and turn.replay):
        return None
    log = [entry for entry in session.log if entry.retracted_at is None]
    added = [position for position, entry in enumerate(log) if entry.turn_id == turn_id]
    _, input_end = turn.replay.input_span or (0, 0)
    answers = [
        (position, message, message.origin.route)
        for position in added[input_end:]
        if (message := log[position].message).role == "assistant"
        if message.origin and message.origin.route and not message.private
    ]
    if not answers:
        return None
    step = 0 if has_tools else -1
    position, message, route = answers[step]
    if message.tool_calls and not has_tools:  # The candidate could not have made these calls.
        return None
    calls = [c for c in session.usage if (c.turn_id, c.route, c.task) == (turn_id, route, "chat")]
    attempts = [a for a in turn.attempts if a.route == route and not a.error]
    stored = ComparedAnswer(
        route=route,
        text=as_text(message),
        usage=calls[step].usage if calls else Usage(),
        seconds=attempts[step].duration if attempts else None,
    )
    before = [entry.message for entry in log[:position]]
    return Sample(session.id, turn_id, before, added[0], message.passages, stored)
