"""Which route is better: the report, and a comparison on stored conversations."""
