"""The old name of `ClientPool`, until the LiteLLM adapter uses the new one."""

from routing_adapters.transport.connection import ClientPool as Lanes

__all__ = ["Lanes"]
