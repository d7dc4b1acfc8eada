"""The sizes past which a dialog is refused or a turn is stopped."""

MAX_FILE_BYTES = 10 * 1024 * 1024
MAX_FILES = 1000
MAX_STATEMENT_LENGTH = 10_000
MAX_NESTING = 50
"""Of blocks, of subflows, of an expression and of a value."""
MAX_VALUE_SIZE = 1_000_000
"""The characters and items in a variable or a message."""
MAX_INTEGER_BITS = 4096
MAX_STEPS = 10_000
"""In one turn: assignments, conditions and everything else."""
MAX_ACTS = 100
"""In one turn: the steps that speak, run an action or may call a model."""
