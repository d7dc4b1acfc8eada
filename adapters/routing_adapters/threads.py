"""Calling users' functions, which may block, from async code."""

import asyncio
import contextvars
import inspect
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Keyed by process, because a fork does not bring the threads along."""
    # asyncio's own pool is small, so one session's tools would hold up another's.
    return ThreadPoolExecutor(max_workers=1024, thread_name_prefix="routing-client")


def is_async(function: Callable[..., Any]) -> bool:
    return any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))


async def call_function(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Await an async function, or run a blocking one on a thread."""
    if is_async(function):
        return await function(*args, **kwargs)
    call = partial(contextvars.copy_context().run, _call_blocking, function, args, kwargs)
    result = await asyncio.get_running_loop().run_in_executor(_pool(os.getpid()), call)
    return await result if inspect.isawaitable(result) else result


def _call_blocking(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    try:
        return function(*args, **kwargs)
    except StopIteration as error:  # A future cannot carry it, and its waiter would hang.
        raise RuntimeError("the function raised StopIteration") from error
