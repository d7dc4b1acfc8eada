"""A large request's body, sent in pieces so that no copy of it blocks the event loop."""

import asyncio
from collections.abc import AsyncIterator, Sequence

from routing_history.limits import MIB

_LARGE = 4 * MIB
_PIECE = MIB // 4


class LargeBody:
    """It can be read again, as a redirect needs."""

    def __init__(self, pieces: Sequence[bytes]) -> None:
        self.pieces = pieces

    async def __aiter__(self) -> AsyncIterator[bytes]:
        waiting = bytearray()
        for number, piece in enumerate(self.pieces):
            waiting += b"," if number else b""
            for start in range(0, len(piece), _PIECE):
                waiting += piece[start : start + _PIECE]
                if len(waiting) >= _PIECE:
                    yield bytes(waiting)
                    waiting.clear()
                    await asyncio.sleep(0)
        yield bytes(waiting)


def body_of(pieces: Sequence[bytes]) -> bytes | LargeBody:
    """The pieces, with commas between them."""
    return LargeBody(pieces) if sum(map(len, pieces)) > _LARGE else b",".join(pieces)


def length_header(body: bytes | LargeBody) -> dict[str, str]:
    """Without it, a body in pieces would be sent chunked, which some servers refuse."""
    if isinstance(body, bytes):
        return {}
    return {"Content-Length": str(sum(map(len, body.pieces)) + len(body.pieces) - 1)}
