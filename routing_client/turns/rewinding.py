"""Regenerating an answer and editing a message, which both take back the end of the log."""

from routing_client.turns.approvals import PENDING
from routing_client.turns.journal import Journal
from routing_client.turns.route_memory import notes_past
from routing_client.turns.spec import TurnRequest, unanswered_input
from routing_history.errors import InvalidInputError


def rewind(journal: Journal, request: TurnRequest) -> None:
    """Take back what the turn replaces. Nothing is stored before the turn's first save."""
    messages, position = journal.messages, request.replace_from
    if position is None:
        said = (n for n in range(len(messages), 0, -1) if unanswered_input(messages[n - 1 : n]))
        if (position := next(said, None)) is None:
            raise InvalidInputError(
                f"Session {journal.session_id!r} has no user message to answer again. Send one."
            )
    elif position > len(messages):
        raise InvalidInputError(
            f"`replace_from` is {position}, but session {journal.session_id!r} has "
            f"{len(messages)} messages. Give a position in `get_messages`, counted from 0."
        )
    if position == len(messages):
        return
    journal.rewind(position)
    for key in (*notes_past(journal.notes, position), PENDING):
        if key in journal.notes:
            journal.set_note(key, None)
