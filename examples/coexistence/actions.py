"""What the booking flow runs with `execute`."""

import re
import secrets

NUMBERS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]


def find_number(text: str) -> int | None:
    for word in re.findall(r"\w+", text.lower()):
        if word in NUMBERS:
            return NUMBERS.index(word) + 1
        if word.isdecimal():
            return int(word)
    return None


def reserve_table(guests: int, day: str) -> dict[str, object]:
    """A restaurant would write to its diary here."""
    return {"reference": secrets.token_hex(3).upper(), "guests": guests, "day": day}
