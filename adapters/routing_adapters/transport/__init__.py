"""Connections, credentials, and the classification of failures."""
