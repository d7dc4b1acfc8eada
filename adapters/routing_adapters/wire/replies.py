"""What the readers of every format's replies share."""

import secrets
from typing import Protocol

from routing_adapters.wire import Json
from routing_history.usage import Usage


class Pricing(Protocol):
    """How a reader has its counts costed. The adapter supplies it."""

    def priced(self, usage: Usage, **other_units: int) -> Usage:
        """`usage` with its cost, if known. `other_units` are such as `web_searches`."""


def new_call_id() -> str:
    """An id for a call that came without one, in the form that every provider accepts."""
    return secrets.token_hex(5)[:9]


def present(fields: Json, *names: str) -> Json:
    """Those of the named fields that have a value."""
    return {name: fields[name] for name in names if fields.get(name)}
