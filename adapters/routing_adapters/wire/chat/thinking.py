"""Reasoning that a server leaves in `content`, in a block that opens the answer."""

from routing_adapters.protocol import Delta

_TAGS = ("think", "thought")  # The second is Gemini's and Gemma's.


class ThinkingSplitter:
    """Parts a leading `<think>` block from the answer, however the text is cut into pieces."""

    def __init__(self) -> None:
        self.tag: str | None = None
        self._held = ""
        self._state = "start"

    def feed(self, piece: str) -> tuple[str, str]:
        """The text and the reasoning that are certain by now."""
        if self._state == "answer":
            return piece, ""
        held, self._held, reasoning = self._held + piece, "", ""
        if self._state == "start":
            opening = held.lstrip()
            self.tag = next((tag for tag in _TAGS if opening.startswith(f"<{tag}>")), None)
            if self.tag:
                held, self._state = opening.partition(">")[2], "thinking"
            elif len(held) < 64 and any(f"<{tag}>".startswith(opening) for tag in _TAGS):
                self._held = held
                return "", ""
            else:
                self._state = "answer"
                return held, ""
        if self._state == "thinking":
            closing = f"</{self.tag}>"
            reasoning, closed, held = held.partition(closing)
            if not closed:
                start = reasoning.rfind("<")
                if start >= 0 and closing.startswith(reasoning[start:]):
                    reasoning, self._held = reasoning[:start], reasoning[start:]
                return "", reasoning
        text = held.lstrip()
        self._state = "answer" if text else "closed"
        return text, reasoning

    def held(self) -> Delta:
        """What was kept back because a tag might have followed."""
        return Delta(reasoning=self._held) if self._state == "thinking" else Delta(self._held)
