"""What every embedder does to its texts and its vectors."""

import unicodedata
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeAlias

from routing_history.extras import requires_extra

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, NDArray

Vectors: TypeAlias = "NDArray[np.float32]"

MAX_CHARACTERS = 4000
"""How much of a text is embedded. Most local models stop sooner, at 512 tokens."""

_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")  # Phones curl them.
_UNRELATED = """\
The kettle is boiling|How far away is the moon?|Please sign the contract|My knee hurts
She won the chess match|Where did I park?|Add two eggs and stir|The server is down
It snowed all night|Who painted this?|I miss my grandmother|Prices rose in March
Turn left at the church|Is the dog asleep?|Good luck with the exam|We need more bricks
Play something cheerful|The jury is still out|What does this word mean?|He plants tomatoes
The flight was bumpy|Can you sew a button?|Whales sing to each other|Vote on Sunday"""
_MOST_COSINE_OF_UNRELATED = 0.3


def clip(text: str) -> str:
    """The part of a text that is read, in plain letters and without lone surrogates."""
    text = unicodedata.normalize("NFKC", text.strip()[:MAX_CHARACTERS]).translate(_STRAIGHT_QUOTES)
    return text[:MAX_CHARACTERS].encode(errors="replace").decode()


def centre_of(embed: Callable[[list[str]], Vectors]) -> Vectors:
    """What to subtract, so that unrelated texts get a cosine near 0, as thresholds assume.

    E5, for one, gives any two texts a cosine over 0.7. For most models the centre is zero.
    """
    mean = embed(_UNRELATED.replace("\n", "|").split("|")).mean(axis=0)
    centre: Vectors = mean * (mean @ mean > _MOST_COSINE_OF_UNRELATED)
    return centre


def unit_rows(rows: "Sequence[ArrayLike] | Vectors") -> Vectors:
    with requires_extra("intents"):
        import numpy as np

    vectors = np.asarray_chkfinite(rows, np.float32)
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    unit: Vectors = np.divide(vectors, lengths, out=vectors, where=lengths > 0)
    return unit
