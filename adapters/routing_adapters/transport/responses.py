"""Bounds on what a provider's HTTP response may cost: its size, its time and where it points."""

import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from routing_adapters.errors import ProviderTimeoutError, RouteUnavailableError
from routing_adapters.transport.failures import malformed_reply
from routing_history.limits import MIB

MAX_REPLY_BYTES = 128 * MIB
"""Of a body or a whole stream, after decompression."""
MAX_ERROR_BYTES = MIB
WAIT_FOR_USAGE = 5.0
"""The seconds that a whole answer waits for the token counts that follow it."""

_PROGRESS = "routing_client.progress"


async def guard_response(response: Any, *, is_timed: bool = True) -> None:
    """An httpx hook, which runs before the body is read and before a redirect is followed."""
    if 300 <= response.status_code < 400 and not _redirects_within_origin(response):
        raise RouteUnavailableError(
            f"The provider answered {response.status_code}, a redirect that leaves its address. It "
            "was not followed, as the conversation and the key would go there. If the API has "
            "moved, change the route's `base_url`.",
            status=response.status_code,
        )
    note_progress(response)
    timeout = response.request.extensions.get("timeout", {}).get("read") if is_timed else None
    read = response.aiter_bytes
    response.aiter_bytes = lambda *args, **named: _bounded(response, read(*args, **named), timeout)


def note_progress(response: Any) -> None:
    """Start the response's timeout anew. Bytes alone do not, as they may be keep-alives."""
    response.extensions[_PROGRESS] = time.monotonic()


def no_progress() -> ProviderTimeoutError:
    error = ProviderTimeoutError(
        "The provider kept the connection open but did not go on with its answer in time. If the "
        "model is slow, raise the route's `timeout`."
    )
    error.was_sent = True
    return error


async def _bounded(
    response: Any, chunks: AsyncGenerator[bytes, None], timeout: float | None
) -> AsyncGenerator[bytes, None]:
    vars(response).pop("aiter_bytes", None)  # That cycle would keep the request's body in memory.
    is_error = not response.is_success
    room = MAX_ERROR_BYTES if is_error else MAX_REPLY_BYTES
    async with aclosing(chunks):
        async for chunk in chunks:
            if (room := room - len(chunk)) < 0 and not is_error:
                raise malformed_reply(f"it is over {MAX_REPLY_BYTES // MIB} MiB")
            yield chunk
            is_late = timeout and time.monotonic() - response.extensions[_PROGRESS] > timeout
            if is_error and (is_late or room < 0):
                return  # The status and the start of the text name the cause.
            if is_late:
                raise no_progress()


def _redirects_within_origin(response: Any) -> bool:
    try:
        here, there = response.url, response.url.join(response.headers["location"])
    except Exception:  # There is no address, or not a valid one.
        return False
    is_upgrade = (here.scheme, there.scheme, here.port) == ("http", "https", None)
    same_scheme = here.scheme == there.scheme or is_upgrade
    return bool(same_scheme and (here.host, here.port) == (there.host, there.port))
