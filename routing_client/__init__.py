"""One conversation that moves between language models."""
