"""What is saved of a turn that has failed or was stopped."""

import logging
from contextlib import suppress

from routing_client.turns.state import TurnState
from routing_history.errors import HistoryError, SessionConflictError
from routing_history.messages import Message

logger = logging.getLogger(__name__)


async def save_what_remains(turn: TurnState, *, is_finished: bool, keep_partial: bool) -> bool:
    """Save the usage, and say whether the whole turn was saved after all.

    The turn's own error is the one that the caller needs, so a failure here is only logged.

    Args:
        is_finished: The turn had reached its last save.
        keep_partial: Also save the text that was streamed, unless it would replace whole messages.
    """
    journal = turn.journal
    try:
        await journal.check_cancelled_commit()
        if is_finished and journal.is_saved and not journal.rewound:
            return True
        keep_partial = keep_partial and not (
            journal.rewound and journal.rewound.replaces_whole_message
        )
        with suppress(SessionConflictError):
            if keep_partial and (partial := _partial_answer(turn)):
                journal.add(partial)
                await journal.save_now(replacing=True)
        await journal.save_usage()
    except HistoryError as error:
        logger.warning("The end of a failed turn was not saved: %s", error)
    return False


def _partial_answer(turn: TurnState) -> Message | None:
    """The part of the unsaved answer that the reader was given, in place of that answer."""
    if not (turn.updates and (said := turn.updates.unsaved_text()).strip()):
        return None
    whole = turn.journal.take_unsaved_answer()
    if whole and whole.text == said and not whole.tool_calls:
        return whole
    passages = whole.passages if whole else tuple(turn.passages if turn.new_input else ())
    update = {"origin": turn.updates.speaker, "interrupted": True, "passages": passages}
    return Message.assistant(said).model_copy(update=update)
