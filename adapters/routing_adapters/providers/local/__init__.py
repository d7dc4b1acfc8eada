"""Open models that run in this process, through mistral.rs."""

from routing_adapters.providers.local.adapter import LocalAdapter

__all__ = ["LocalAdapter"]
