"""Reading a stream of server-sent events."""

from collections.abc import AsyncIterator
from typing import Any

from routing_history.limits import MAX_MESSAGE_BYTES


def server_sent_events(response: Any) -> AsyncIterator[Any]:
    """The events of a streamed HTTP response, each with its text in `data`."""
    import httpx2

    # Some compatible servers label a stream wrongly or not at all, which httpx2 would refuse.
    response.headers["content-type"] = "text/event-stream"
    response.encoding = "utf-8"
    return aiter(httpx2.EventSource(response, max_event_size=MAX_MESSAGE_BYTES))


def is_keep_alive(event: Any) -> bool:
    """Whether an event, in any of the formats, adds nothing to the answer."""
    match event:
        case {"type": str(kind)}:
            return kind.endswith(("ping", "alive", "heartbeat", "queued", "response.in_progress"))
        case {"choices": [{"delta": dict(delta)} as choice]} if not choice.get("finish_reason"):
            return not any(value for name, value in delta.items() if name != "role")
        case {"candidates": [{"content": {"parts": list(parts)}}]}:
            return not any(any(part.values()) for part in parts)
        case {"choices": [_, *_]} | {"candidates": [{"finishReason": _}, *_]}:
            return False
    return True
