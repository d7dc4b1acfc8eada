"""What a caller is told about a reply, beside its message."""

from typing import Any

from routing_client.core.response import ChatResponse


def route_metadata(reply: ChatResponse) -> dict[str, Any]:
    """Who answered and why, as JSON. `route` is None for a responder."""
    message = reply.messages[-1]
    return {
        "turn_id": reply.turn_id,
        "route": reply.route,
        "model": message.origin.model if message.origin else "",
        "decided_by": reply.decision.by,
        "decision": str(reply.decision),
        "refused": message.refused,
        "failed_routes": list(dict.fromkeys(a.route for a in reply.attempts if a.error)),
        "escalations": [{"route": each.route, "cause": each.cause} for each in reply.escalations],
        "sources": [passage.source for passage in reply.sources],
        "cost": reply.usage.cost,
    }


def stands_in_for_json(route: str | None, text: str) -> bool:
    """Whether this is a responder's prose, which is a refusal to a caller who asked for JSON."""
    return route is None and not text.lstrip().startswith("{")
