"""Curated answers, refusals and retrieval."""
