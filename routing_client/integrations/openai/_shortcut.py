"""Sparing the SDK the work of converting messages that are plain data already."""

import marshal
from functools import wraps
from types import FunctionType
from typing import Any, TypeVar

from openai import AsyncOpenAI, OpenAI

Sdk = TypeVar("Sdk", OpenAI, AsyncOpenAI)


def with_shortcut(sdk: Sdk) -> Sdk:
    """The SDK walks every field of every message, which is half of a long call's CPU."""
    create: Any = sdk.chat.completions.create
    function = getattr(create, "__func__", None)
    # A tracing library that has wrapped the method must still find the messages in their place.
    module = function.__globals__["__name__"] if type(function) is FunctionType else ""
    if not module.startswith("openai."):
        return sdk

    def blocking(**arguments: Any) -> Any:
        return create(**_unconverted(arguments))

    async def awaiting(**arguments: Any) -> Any:
        return await blocking(**arguments)

    shortcut = awaiting if isinstance(sdk, AsyncOpenAI) else blocking
    vars(sdk.chat.completions)["create"] = wraps(create)(shortcut)
    return sdk


def _unconverted(arguments: dict[str, Any]) -> dict[str, Any]:
    """The SDK takes `extra_body` as it is."""
    messages = arguments.get("messages")
    if not isinstance(messages, list):
        return arguments
    try:
        marshal.dumps(messages)  # It refuses anything but plain data.
    except ValueError:
        return arguments
    extra_body = {"messages": messages, **(arguments.get("extra_body") or {})}
    return arguments | {"messages": [], "extra_body": extra_body}
