"""Sparing the SDK the work of converting messages that are plain data already."""

from functools import wraps
from inspect import getattr_static
from types import FunctionType
from typing import Any, TypeVar

from openai import AsyncOpenAI, OpenAI

from routing_client.transcripts.cache import fingerprints_of

Sdk = TypeVar("Sdk", OpenAI, AsyncOpenAI)


def with_shortcut(sdk: Sdk) -> Sdk:
    """The SDK walks every field of every message, which is half of a long call's CPU."""
    completions: Any = sdk.chat.completions

    def blocking(**arguments: Any) -> Any:
        create = getattr_static(type(completions), "create")
        # A tracer or a mock that has replaced the method must find the messages in their place.
        module = create.__globals__["__name__"] if type(create) is FunctionType else ""
        if module.startswith("openai."):
            arguments = _unconverted(arguments)
        return (create.__get__(completions) if hasattr(create, "__get__") else create)(**arguments)

    async def awaiting(**arguments: Any) -> Any:
        return await blocking(**arguments)

    shortcut = awaiting if isinstance(sdk, AsyncOpenAI) else blocking
    completions.create = wraps(completions.create)(shortcut)
    return sdk


def _unconverted(arguments: dict[str, Any]) -> dict[str, Any]:
    """The SDK takes `extra_body` as it is."""
    messages = arguments.get("messages")
    if not isinstance(messages, list) or None in fingerprints_of([messages]):  # Not plain data.
        return arguments
    extra_body = {"messages": messages, **(arguments.get("extra_body") or {})}
    return arguments | {"messages": [], "extra_body": extra_body}
