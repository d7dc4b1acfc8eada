"""Unique call ids for callers, since some drop or refuse a call whose id they have seen before.

Some models number their calls afresh in every reply. The log keeps their ids as they are.
"""

import re
from collections import defaultdict, deque
from collections.abc import Iterable

_ALIAS = re.compile(r"__repeat\d+\Z")


class CallIds:
    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {"", *taken}
        self._unanswered: defaultdict[str, deque[str]] = defaultdict(deque)

    def for_calls(self, call_ids: Iterable[str]) -> list[str]:
        """The ids to show for one reply's calls."""
        self._unanswered.clear()
        shown = []
        for call_id in call_ids:
            shown.append(self._claim(call_id))
            self._unanswered[call_id].append(shown[-1])
        return shown

    def for_result(self, call_id: str) -> str:
        waiting = self._unanswered[call_id]
        return waiting.popleft() if waiting else self._claim(call_id)

    def _claim(self, call_id: str) -> str:
        alias, number = call_id, len(self._taken)
        while alias in self._taken:
            alias, number = f"{call_id}__repeat{number}", number + 1
        self._taken.add(alias)
        return alias


def original_id(shown: str) -> str:
    return _ALIAS.sub("", shown)
