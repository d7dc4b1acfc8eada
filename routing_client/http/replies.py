"""Sending an answer, for only as long as the caller is there to take it."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress

from pydantic_core import to_json
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Send

from routing_adapters.wire.answers import KEEP_ALIVE_COMMENT

KEEP_ALIVE = 15.0
"""Seconds of silence after which a stream says something, so that no proxy closes it."""

_JSON = [(b"content-type", b"application/json")]
_EVENTS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),  # Else nginx holds the events back.
]


class HttpReply:
    """The answer to one HTTP request."""

    def __init__(self, receive: Receive, send: Send) -> None:
        self.status: int | None = None
        """None until the headers have been sent."""
        self._receive, self._send = receive, send
        self._is_streaming = False
        self._quiet_since = time.monotonic()

    async def json(
        self, body: object, status: int = 200, headers: Mapping[str, str] | None = None
    ) -> None:
        content = to_json(body)
        await self._start(status, [*_JSON, (b"content-length", b"%d" % len(content))], headers)
        await self._send({"type": "http.response.body", "body": content})

    async def start_stream(self, headers: Mapping[str, str]) -> None:
        await self._start(200, _EVENTS, headers)
        self._is_streaming = True

    async def write(self, events: bytes) -> None:
        self._quiet_since = time.monotonic()
        await self._send({"type": "http.response.body", "body": events, "more_body": True})

    async def end_stream(self, events: bytes = b"") -> None:
        await self._send({"type": "http.response.body", "body": events})

    @asynccontextmanager
    async def while_connected(
        self, keep_alive: Callable[[], Awaitable[None]] | None = None
    ) -> AsyncIterator[None]:
        """Cancel the block if the caller disconnects, and raise `ClientDisconnect`.

        Starlette does that for a streamed response, but not for the wait before any response.

        Args:
            keep_alive: Called after each long silence. By default, an open stream gets a comment.
        """
        try:
            async with asyncio.timeout(None) as limit:
                watcher = asyncio.create_task(self._watch(limit, keep_alive or self._comment))
                try:
                    yield
                finally:
                    watcher.cancel()
        except TimeoutError:
            if limit.expired():
                raise ClientDisconnect from None
            raise

    async def _watch(
        self, limit: asyncio.Timeout, keep_alive: Callable[[], Awaitable[None]]
    ) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._quiet_since + KEEP_ALIVE - time.monotonic()):
                    if (await self._receive())["type"] == "http.disconnect":
                        break
            if time.monotonic() >= self._quiet_since + KEEP_ALIVE:
                self._quiet_since = time.monotonic()
                await keep_alive()
        limit.reschedule(0)

    async def _comment(self) -> None:
        if self._is_streaming:
            await self.write(KEEP_ALIVE_COMMENT)

    async def _start(
        self, status: int, fixed: list[tuple[bytes, bytes]], headers: Mapping[str, str] | None
    ) -> None:
        self.status = status
        more = [(name.encode(), value.encode()) for name, value in (headers or {}).items()]
        await self._send({"type": "http.response.start", "status": status, "headers": fixed + more})
