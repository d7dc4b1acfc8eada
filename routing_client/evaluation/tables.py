"""A report's figures as text, for the command and for the page."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from routing_client.evaluation.report import Percentiles, Report, RouteReport
from routing_client.turns.rollouts import RolloutReport

NO_TURNS = "No stored turn matches."
_NONE = "-"
_OUTCOMES = {"undecided": "undecided", "promote": "promote", "roll_back": "rolled back"}


class ReportTable(NamedTuple):
    title: str
    names: Sequence[str]
    """The headings of the first columns, which hold text."""
    figures: Sequence[str]
    """The headings of the others."""
    rows: Sequence[Sequence[str]]
    remark: str = ""


def tables_of(report: Report) -> list[ReportTable]:
    """Those that have a row."""
    tables = (*_route_tables(report.routes), *_rollout_tables(report.rollouts))
    return [table for table in tables if table.rows]


def _route_tables(routes: Mapping[str, RouteReport]) -> Iterator[ReportTable]:
    each = routes.items()
    yield ReportTable(
        "Turns",
        ["Route"],
        ["Answered", "Failed", "Failed attempts", "Failovers", "Regenerated"],
        [(name, *_counts(row)) for name, row in each],
        "A failover is a turn on which this route failed and another answered.",
    )
    yield ReportTable(
        "Seconds",
        ["Route"],
        ["First token, median", "First token, 95%", "In all, median", "In all, 95%"],
        [(name, *_times(row.first_token), *_times(row.duration)) for name, row in each],
        "Only streamed turns have a time to the first token.",
    )
    yield ReportTable(
        "Cost",
        ["Route"],
        ["For a turn (USD)", "In all (USD)", "Cached input"],
        [(name, *_costs(row)) for name, row in each],
        "A turn's cost includes its side calls and its attempts on other routes.",
    )
    yield ReportTable(
        "Scores",
        ["Route", "Score"],
        ["Scored turns", "Mean", "95% interval"],
        [
            (name, score, f"{of.count:,}", f"{of.mean:.3f}", _range(*of.interval))
            for name, row in each
            for score, of in row.scores.items()
        ],
    )
    yield ReportTable(
        "Failed attempts",
        ["Route", "Cause"],
        ["Attempts"],
        [(name, cause, f"{n:,}") for name, row in each for cause, n in row.causes.items()],
    )
    yield ReportTable(
        "Escalations",
        ["From route", "Cause"],
        ["Turns"],
        [(name, cause, f"{n:,}") for name, row in each for cause, n in row.escalations.items()],
    )


def _rollout_tables(rollouts: Mapping[str, RolloutReport]) -> Iterator[ReportTable]:
    yield ReportTable(
        "Rollouts",
        ["Rollout", "Outcome", "Score"],
        ["Margin", "Candidate less control"],
        [
            (name, _OUTCOMES[of.outcome], of.score, f"{of.margin:g}", _range(*of.difference))
            for name, of in rollouts.items()
        ],
        "A rollout is judged on all its sessions, whatever the filters.",
    )
    yield ReportTable(
        "Sides of the rollouts",
        ["Rollout", "Side", "Route"],
        ["Sessions", "Scored", "Mean score", "Answered"],
        [
            (
                *(name, role, side.route, f"{side.sessions:,}", f"{side.scored_sessions:,}"),
                *(_shown(side.mean_score, ".3f"), _shown(side.answered_share, ".1%")),
            )
            for name, of in rollouts.items()
            for role, side in (("control", of.control), ("candidate", of.candidate))
        ],
    )


def _counts(row: RouteReport) -> list[str]:
    counts = row.turns, row.failed_turns, row.failed_attempts, row.failovers
    share = f" ({row.regenerated / row.turns:.1%})" if row.regenerated else ""
    return [*(f"{count:,}" for count in counts), f"{row.regenerated:,}{share}"]


def _times(seconds: Percentiles | None) -> tuple[str, str]:
    return (f"{seconds.median:g}", f"{seconds.p95:g}") if seconds else (_NONE, _NONE)


def _costs(row: RouteReport) -> tuple[str, str, str]:
    missing = "unknown" if row.usage.total_tokens else _NONE
    return (
        _shown(row.cost_per_turn, ",.6f", missing if row.turns else _NONE),
        _shown(row.usage.cost, ",.6f", missing),
        _shown(row.cached_share, ".1%"),
    )


def _range(low: float, high: float) -> str:
    return f"[{low:.3f}, {high:.3f}]"


def _shown(number: float | None, form: str, missing: str = _NONE) -> str:
    return missing if number is None else format(number, form)
