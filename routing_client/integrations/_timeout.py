"""A framework's `timeout` setting. As with an HTTP client, it limits each wait for the reply."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

from routing_adapters.errors import ProviderTimeoutError
from routing_history.errors import InvalidInputError

T = TypeVar("T")


def read_timeout(given: object) -> float | None:
    """The seconds in a number, an HTTP client's `Timeout` or a (connect, read) pair."""
    match getattr(given, "read", given):
        case None | (_, None):
            return None
        case (int() | float() as seconds) | (_, int() | float() as seconds) if seconds > 0:
            return seconds
    raise InvalidInputError(f"`timeout` must be a positive number of seconds, not {given!r}.")


async def within(seconds: float | None, step: Awaitable[T]) -> T:
    """Wait for a stream's next update. For a whole reply, `dispatch` takes the limit itself."""
    try:
        async with asyncio.timeout(seconds) as limit:
            return await step
    except TimeoutError as error:
        if not limit.expired():  # A router or a responder has raised its own.
            raise
        raise ProviderTimeoutError(
            f"No answer came within the `timeout` of {seconds} s. Raise it, or use a faster route."
        ) from error
