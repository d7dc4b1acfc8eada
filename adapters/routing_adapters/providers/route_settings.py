"""Checks on the constructor arguments that the built-in adapters share."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from routing_adapters.options import ChatOptions
from routing_history.errors import ConfigurationError


def route_options(options: object, extra_body: object = None) -> ChatOptions:
    try:
        extras = ChatOptions.model_validate({"extra_body": extra_body})
        return ChatOptions.model_validate(options or {}).overlaid(extras)
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join(map(str, first["loc"])) or "options"
        raise ConfigurationError(f"The route's `{name}` is not valid: {first['msg']}.") from None


def checked_model(adapter: object, model: object) -> str:
    if not isinstance(model, str) or not model.strip():
        raise ConfigurationError(f"{type(adapter).__name__} needs a model's name, not {model!r}.")
    return model.strip()


def check_limits(context_window: object, timeout: object = None) -> None:
    _check_positive("context_window", context_window, int)
    _check_positive("timeout", timeout, int, float)


def _check_positive(name: str, value: Any, *types: type) -> None:
    if value is not None and not (type(value) in types and value > 0):
        raise ConfigurationError(f"`{name}` must be a positive number, not {value!r}.")


def checked_headers(headers: Mapping[str, str] | None) -> dict[str, str]:
    if not isinstance(headers, Mapping | None):
        raise ConfigurationError("`extra_headers` must be a mapping of names to strings.")
    for name, value in (headers or {}).items():
        is_line = isinstance(value, str) and value.isascii() and value.strip().isprintable()
        if not (is_line and re.fullmatch(r"[\w.-]+", str(name), re.ASCII)):
            raise ConfigurationError(
                f"The header {name!r} in `extra_headers` must be one line of ASCII text."
            )
    return {name: value.strip() for name, value in (headers or {}).items()}
