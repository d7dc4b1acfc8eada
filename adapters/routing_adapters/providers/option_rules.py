"""The names that `native.py` still imports from here."""

from routing_adapters.providers.route_settings import override_profile
from routing_adapters.wire.options import ModelProfile

__all__ = ["ModelProfile", "override_profile"]
