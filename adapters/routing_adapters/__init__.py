"""Talking to one model: the adapter protocol, handoff and the built-in adapters."""
