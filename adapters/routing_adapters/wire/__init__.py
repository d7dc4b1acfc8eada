"""One codec for each wire format. A codec reads and writes a format, and uses no network."""

from typing import Any

Json = dict[str, Any]
"""A JSON object, as it is sent or received."""
