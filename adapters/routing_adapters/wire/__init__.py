"""One codec for each wire format. A codec reads and writes a format, and uses no network."""

from typing import Any

Json = dict[str, Any]
"""A JSON object, as it is sent or received."""


def is_blank(value: object) -> bool:
    """Whether it holds nothing. Some hosts write every field, the unused ones as empty values."""
    return not value or (isinstance(value, dict) and all(map(is_blank, value.values())))
