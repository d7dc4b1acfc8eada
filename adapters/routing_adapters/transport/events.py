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
