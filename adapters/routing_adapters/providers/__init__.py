"""The built-in adapters, each with the profiles of its models."""
