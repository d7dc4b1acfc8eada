"""Models reuse their calls' ids, but a verdict or a late result must belong to one call."""

import re
from collections.abc import Sequence
from typing import Any

from routing_client.core.tools import Toolbox, new_call_id
from routing_client.turns.approvals import Notes
from routing_history.messages import Message

RETIRED = "retired_call_ids"
"""The note with the ids of calls that were taken back, and whose results may still come."""

_MOST_RETIRED = 50
_OUR_ID = re.compile("call_[0-9a-f]{16}")


def with_distinct_ids(answer: Message, notes: Notes, tools: Toolbox) -> Message:
    """A call that needs approval always gets a new id, since a verdict can come at any time."""
    retired = notes.get(RETIRED) or ()
    parts = tuple(
        part.model_copy(update={"id": new_call_id()})
        if part.type == "tool_call" and (part.id in retired or tools.needs_approval(part))
        else part
        for part in answer.parts
    )
    return answer if parts == answer.parts else answer.model_copy(update={"parts": parts})


def retiring(notes: Notes, taken_back: Sequence[Message]) -> dict[str, Any]:
    """The change to the notes that keeps these messages' open ids from being given out again."""
    unanswered: dict[str, None] = {}
    for message in taken_back:
        unanswered |= {call.id: None for call in message.tool_calls}
        for result in message.tool_results:
            unanswered.pop(result.call_id, None)
    if not (new := [id for id in unanswered if not _OUR_ID.fullmatch(id)]):
        return {}
    return {RETIRED: list(dict.fromkeys([*(notes.get(RETIRED) or ()), *new]))[-_MOST_RETIRED:]}
