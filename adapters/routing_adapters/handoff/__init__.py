"""Rendering a stored history for one target.

The handoff is pure and never alters the log. It works turn by turn, and a finished turn renders
the same way whatever follows it: prompt caches and prefix-bound signatures depend on that.
"""
