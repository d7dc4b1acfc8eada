"""Server-sent events, split as bytes. httpx2's own reader costs as much as the rest of a chunk."""

from routing_history.limits import MAX_MESSAGE_BYTES, MIB


class EventSplitter:
    """Gives the data of each event that a piece of the body completes."""

    def __init__(self) -> None:
        self._partial_line = bytearray()
        self._data: list[bytes] = []

    def feed(self, piece: bytes) -> list[bytes]:
        lines = piece.split(b"\n")
        rest = lines.pop()
        if self._partial_line and lines:
            lines[0] = bytes(self._partial_line) + lines[0]
            self._partial_line.clear()
        if rest:
            self._partial_line += rest
            if len(self._partial_line) > MAX_MESSAGE_BYTES:
                raise ValueError(f"an event is over {MAX_MESSAGE_BYTES // MIB} MiB")
        events = []
        for line in lines:
            if line.startswith(b"data:"):
                self._data.append(line[5:])
            elif self._data and line in (b"", b"\r"):
                data = b"\n".join(self._data).strip()
                self._data.clear()
                if data and data != b"[DONE]":
                    events.append(data)
        return events
