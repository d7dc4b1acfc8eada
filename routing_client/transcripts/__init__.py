"""Conversations that a caller holds: what the gateway and the integrations share."""
