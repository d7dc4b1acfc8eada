"""The token limits that a provider's refusal states."""

import re
from dataclasses import dataclass

_NUMBER = r"(?<![\w.-])(\d{1,3}(?:,\d{3})+(?!\d)|\d{2,9})(?![\w-])"
_OUTPUT = re.compile(
    r"max(imum)?[_ ]?((completion|output|new|total)?[_ ]?tokens|gen_len)"
    r"|(completion|output) (tokens|length)|or completion",
    re.IGNORECASE,
)
_TOO_MUCH = re.compile(
    r"too (large|high|big)|at most|less than|[<≤]|> ?\d|range|between|exceed|maximum|above|limit"
    r"|(not|n't) be (great|larg|high)er",
    re.IGNORECASE,
)
_TOO_LITTLE = re.compile(r"at least|minimum|(greater|larger|higher) than", re.IGNORECASE)
_INPUT = re.compile(r"\bprompt|input (tokens|length)|remaining", re.IGNORECASE)
_WINDOWS = (
    rf"(?:>|<=) ?{_NUMBER}",
    rf"(?:context (?:length|size|window)|limit|at most)\D{{0,12}}{_NUMBER}",
    rf"{_NUMBER} maximum context",
    rf"(?:n_ctx|max_seq_len|max_num_tokens|exceeds?)\W{{1,3}}{_NUMBER}",
)
_INPUTS = (
    rf"{_NUMBER} (?:`inputs`|input tokens|tokens from the input)",
    rf"{_NUMBER} in (?:the|your) (?:messages|prompt)",
    rf"{_NUMBER} (?:of text input|\+|tokens >)",
    rf"prompt (?:length|tokens) \({_NUMBER}",
)
_TOTALS = (rf"(?:requested:?|total_tokens) ?[~(]?(?:about |a total of )?{_NUMBER}(?! output)",)
_STATUSES = range(400, 600)


@dataclass(frozen=True, slots=True)
class StatedOverflow:
    window: int | None
    input_tokens: int | None
    names_output: bool
    """Whether it says that the allowance for the answer counts too."""


def read_overflow(message: str, max_tokens: int) -> StatedOverflow:
    """What an overflow error says of a request that allowed `max_tokens`."""
    window, read, total = (_first(each, message) for each in (_WINDOWS, _INPUTS, _TOTALS))
    if read is None and total and total > max_tokens:
        read = total - max_tokens
    # vLLM stops counting at the first token that is too many, and says "at least".
    is_exact = window and read and read + max_tokens > window + 1
    return StatedOverflow(window, read if is_exact else None, bool(_OUTPUT.search(message)))


def read_output_limit(message: str, max_tokens: int) -> int | None:
    """What to allow, if a refusal says that `max_tokens` is more than the server ever gives."""
    is_too_much = _TOO_MUCH.search(message)
    if not _OUTPUT.search(message) or (_TOO_LITTLE.search(message) and not is_too_much):
        return None
    numbers = (int(number.replace(",", "")) for number in re.findall(_NUMBER, message))
    lower = (n for n in numbers if 16 < n < max_tokens and (n == 512 or n not in _STATUSES))
    if (most := max(lower, default=None)) is None:
        return max_tokens // 4 if is_too_much and max_tokens >= 4_096 else None
    return most - ("exclusive" in message)


def depends_on_input(message: str) -> bool:
    """Whether the limit in a refusal may be what this one request has left."""
    return bool(_INPUT.search(message))


def _first(patterns: tuple[str, ...], message: str) -> int | None:
    found = (re.search(pattern, message, re.IGNORECASE) for pattern in patterns)
    return next((int(each[1].replace(",", "")) for each in found if each), None)
