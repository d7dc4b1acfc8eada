"""What every embedder does to its texts and its vectors."""

import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

from routing_history.extras import requires_extra

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, NDArray

Vectors: TypeAlias = "NDArray[np.float32]"

MAX_CHARACTERS = 4000
"""How much of a text is embedded. Most local models stop sooner, at 512 tokens."""

_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")  # Phones curl them.


def clip(text: str) -> str:
    """The part of a text that is read, in plain letters and without lone surrogates."""
    text = unicodedata.normalize("NFKC", text.strip()[:MAX_CHARACTERS]).translate(_STRAIGHT_QUOTES)
    return text[:MAX_CHARACTERS].encode(errors="replace").decode()


def unit_rows(rows: "Sequence[ArrayLike]") -> Vectors:
    with requires_extra("intents"):
        import numpy as np

    vectors = np.asarray_chkfinite(rows, np.float32)
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    unit: Vectors = np.divide(vectors, lengths, out=vectors, where=lengths > 0)
    return unit
