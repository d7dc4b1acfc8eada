"""The record: messages, sessions and the stores that keep them. It knows no providers."""
