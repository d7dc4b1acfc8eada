"""Sending an answer, for only as long as the caller is there to take it."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress

from pydantic_core import to_json
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Send

KEEP_ALIVE = 15.0
"""Seconds between the comments that keep a proxy from closing a quiet stream."""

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
        await self._send({"type": "http.response.body", "body": events, "more_body": True})

    async def end_stream(self, events: bytes = b"") -> None:
        await self._send({"type": "http.response.body", "body": events})

    @asynccontextmanager
    async def while_connected(self) -> AsyncIterator[None]:
        """Cancel the block if the caller disconnects, and raise `ClientDisconnect`.

        Starlette does that for a streamed response, but not for the wait before any response.
        """
        try:
            async with asyncio.timeout(None) as limit:
                watcher = asyncio.create_task(self._watch(limit))
                try:
                    yield
                finally:
                    watcher.cancel()
        except TimeoutError:
            if limit.expired():
                raise ClientDisconnect from None
            raise

    async def _watch(self, limit: asyncio.Timeout) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(KEEP_ALIVE):
                    if (await self._receive())["type"] == "http.disconnect":
                        break
                continue
            if self._is_streaming:
                await self.write(b": keep-alive\n\n")
        limit.reschedule(0)

    async def _start(
        self, status: int, fixed: list[tuple[bytes, bytes]], headers: Mapping[str, str] | None
    ) -> None:
        self.status = status
        more = [(name.encode(), value.encode()) for name, value in (headers or {}).items()]
        await self._send({"type": "http.response.start", "status": status, "headers": fixed + more})
