"""Policies that decide a turn: routers, curated answers, refusals and retrieval."""
