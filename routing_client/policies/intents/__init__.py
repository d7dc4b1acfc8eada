"""Telling which intent a message has."""
