"""The container in which Anthropic runs a session's code, which later requests must name.

A step that is still pending is refused without it, and a finished one loses its files:
https://github.com/anthropics/anthropic-sdk-python/issues/1801
"""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from routing_adapters.protocol import RenderedTurn
from routing_adapters.wire import Json
from routing_history.messages import Part

CONTAINER_NOTE = "routing_container"
"""The key in a step's `opaque` that holds the container's id, and the day when it was seen."""

# Anthropic keeps one for 30 days from its creation, whatever its rolling `expires_at` says.
_LIFETIME = timedelta(days=29)


def note_container(parts: list[Part], container_id: str) -> list[Part]:
    note = {CONTAINER_NOTE: [container_id, datetime.now(UTC).date().isoformat()]}
    return [
        part.model_copy(update={"opaque": {**(part.opaque or {}), **note}})
        if part.type == "server_tool"
        else part
        for part in parts
    ]


def live_container(turns: Sequence[RenderedTurn]) -> str | None:
    """The id of the history's latest container, unless it has expired."""
    steps = (p for turn in turns for m in turn.messages for p in m.parts if p.type == "server_tool")
    opaques: list[Json] = [step.opaque or {} for step in steps]
    notes = [opaque[CONTAINER_NOTE] for opaque in opaques if CONTAINER_NOTE in opaque]
    if not notes:
        return None
    container_id, created = next(note for note in notes if note[0] == notes[-1][0])
    oldest = (datetime.now(UTC) - _LIFETIME).date().isoformat()
    return container_id if created > oldest else None


def with_container(fields: Json, container_id: str | None) -> Json:
    """A request's fields with this container, unless the caller has named one."""
    given = fields.get("container")
    if not container_id or isinstance(given, str):
        return fields
    return fields | {"container": {"id": container_id, **given} if given else container_id}
