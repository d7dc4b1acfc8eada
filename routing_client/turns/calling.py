"""The former name of a turn's context, until the dialogs use its protocol."""

from routing_client.turns.failover import CallContext as Context

__all__ = ["Context"]
