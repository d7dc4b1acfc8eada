"""How far a mean of numbers between 0 and 1 may be from the truth."""

import math
from typing import NamedTuple

from routing_history.totals import Moments

_Z = 1.96
_ERROR_RATE = 0.025
"""For each way in which a confidence sequence can be wrong, over all the times that it is read."""
_TIGHTEST_AT = 25.0
"""Sets where the sequence is narrowest: at some hundreds of sessions."""
_PRIOR_SQUARES = 3.0
"""Added to the squared deviations, so that a short run of equal scores does not pass for proof."""


class Interval(NamedTuple):
    low: float
    high: float


def wilson(mean: float, count: float) -> Interval:
    """A 95% interval for a mean that is read once."""
    if not count:
        return Interval(0.0, 1.0)
    spread = _Z**2 / count
    centre = (mean + spread / 2) / (1 + spread)
    radius = math.sqrt(max(spread * mean * (1 - mean), 0) + spread**2 / 4) / (1 + spread)
    return Interval(max(centre - radius, 0.0), min(centre + radius, 1.0))


def difference(first: Moments, second: Moments) -> Interval:
    """A confidence sequence for the first mean less the second. It may be read at any time.

    It is the normal mixture of Robbins with estimated variances, as in Waudby-Smith and others,
    "Time-uniform central limit theory and asymptotic confidence sequences".
    """
    if not (first.sessions and second.sessions):
        return Interval(-1.0, 1.0)
    centre = first.total / first.sessions - second.total / second.sessions
    variance = sum(_variance(side) / side.sessions for side in (first, second))
    count = 1 / (1 / first.sessions + 1 / second.sessions) / _TIGHTEST_AT
    width = (1 + 1 / count) * (math.log1p(count) - 2 * math.log(2 * _ERROR_RATE))
    radius = math.sqrt(variance * width)
    return Interval(max(centre - radius, -1.0), min(centre + radius, 1.0))


def _variance(side: Moments) -> float:
    deviations = max(side.squares - side.total**2 / side.sessions, 0.0)
    return min((deviations + _PRIOR_SQUARES) / side.sessions, 0.25)
