"""Routers, which choose the route for a message."""
