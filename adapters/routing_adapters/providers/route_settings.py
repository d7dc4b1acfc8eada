"""Checks on the constructor arguments that the built-in adapters share."""

import dataclasses
import re
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from routing_adapters.options import ChatOptions
from routing_adapters.price import Price
from routing_adapters.profile import Profile
from routing_history.errors import ConfigurationError

P = TypeVar("P", bound=Profile)


def route_options(options: object, extra_body: object = None) -> ChatOptions:
    try:
        extras = ChatOptions.model_validate({"extra_body": extra_body})
        return ChatOptions.model_validate(options or {}).overlaid(extras)
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join(map(str, first["loc"])) or "options"
        raise ConfigurationError(f"The route's `{name}` is not valid: {first['msg']}.") from None


def checked_instructions(instructions: object) -> str | None:
    if not isinstance(instructions, str | None):
        raise ConfigurationError(
            f"A route's `instructions` must be text, not a {type(instructions).__name__}."
        )
    return instructions if instructions and instructions.strip() else None


def checked_price(price: Price | Mapping[str, float] | None) -> Price | None:
    try:
        return None if price is None else Price.model_validate(price)
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join(map(str, ("price", *first["loc"])))
        raise ConfigurationError(
            f"The route's `{name}` is not valid: {first['msg']}. Give US dollars for a million "
            'tokens, as in {"input": 1.0, "output": 4.0}; `cached` and `cache_write` are optional.'
        ) from None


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


def override_profile(profile: P, overrides: Mapping[str, Any] | None) -> P:
    """`profile` with a user's settings on top, which may come from TOML."""
    if overrides is None:
        return profile
    if not isinstance(overrides, Mapping):
        raise ConfigurationError('`profile` is a mapping, such as {"supports_tools": False}.')
    types: dict[str, Any] = {field.name: field.type for field in dataclasses.fields(profile)}
    checked = {}
    for name, value in overrides.items():
        if name not in types:
            close = get_close_matches(str(name), types, n=1)
            hint = f"Did you mean `{close[0]}`?" if close else f"It has: {', '.join(types)}."
            raise ConfigurationError(f"This adapter's profile has no field `{name}`. {hint}")
        try:
            checked[name] = TypeAdapter(types[name]).validate_python(value)
            if name.endswith("_pattern") and value is not None:
                re.compile(value)
        except (ValidationError, re.error) as error:
            problem = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
            raise ConfigurationError(f"The profile's `{name}` is not valid: {problem}.") from None
    return dataclasses.replace(profile, **checked)
