"""Scripted dialogs in Colang 1.0, as a route or in front of every route, and rails."""

from typing import TYPE_CHECKING, Any

from routing_client.colang.errors import ColangError
from routing_history.extras import requires_extra

if TYPE_CHECKING:
    from routing_client.colang.adapter import ColangAdapter
    from routing_client.colang.rails import ColangRails

__all__ = ["ColangAdapter", "ColangError", "ColangRails"]


def __getattr__(name: str) -> Any:
    # Loaded on demand, so that `settings` can be imported without the extra.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with requires_extra("colang"):
        from routing_client.colang.adapter import ColangAdapter
        from routing_client.colang.rails import ColangRails
    return ColangAdapter if name == "ColangAdapter" else ColangRails
