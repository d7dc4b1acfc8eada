"""What a turn costs, beside the peers. Run `python -m benchmarks.turns`."""
