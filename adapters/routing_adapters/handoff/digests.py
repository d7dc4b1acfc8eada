"""Telling whether the start of a history is still what it was."""

import hashlib
from collections.abc import Iterable, Sequence

from routing_history.messages import Message


class Digests:
    """A digest for each start of a history. A message is read once, and only if it is asked for."""

    def __init__(self, messages: Sequence[Message], known: Iterable[str] = ()) -> None:
        self.messages = messages
        self.known = list(known)
        """Entry n covers the messages up to and including message n."""

    def before(self, position: int) -> str:
        """The digest of all that stands before this position, which must be 1 or more."""
        known = self.known
        for message in self.messages[len(known) : position]:
            # Without defaults, a field that a later release adds leaves old digests valid.
            content = message.model_dump_json(exclude={"origin"}, exclude_defaults=True)
            chained = (known[-1] if known else "") + content
            known.append(hashlib.sha256(chained.encode()).hexdigest()[:32])
        return known[position - 1]
