"""The `report` command."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from routing_client.cli.clients import open_history
from routing_client.cli.options import ConfigOption
from routing_client.cli.sessions import read_where
from routing_client.cli.terminal import note, one_line, show, show_table
from routing_client.cli.user_files import write_private
from routing_client.evaluation.report import Report
from routing_client.evaluation.tables import NO_TURNS, tables_of
from routing_history.errors import InvalidInputError


def report(
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="Count only sessions with this metadata."),
    ] = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="From this day or time on. UTC, unless it has a zone."),
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="Up to this day or time, and without it.")
    ] = None,
    html: Annotated[
        Path | None,
        typer.Option(metavar="FILE", dir_okay=False, help="Also write a page with plots."),
    ] = None,
    config: ConfigOption = None,
) -> None:
    """Show how each route is doing, and where each rollout stands."""
    owner, start, end = read_where(where), _moment("--since", since), _moment("--until", until)
    if start and end and start >= end:
        raise InvalidInputError("--until must be later than --since. For one day, give the next.")
    if html:  # A missing extra is named before the sums are worked out.
        from routing_client.evaluation.page import page_of
    with open_history(config) as client:
        found = client.get_report(where=owner, since=start, until=end)
    if html:
        write_private(html, page_of(found, _scope(where, start, end)))
        note(f"Wrote {one_line(str(html))}.")
    _show(found)


def _show(found: Report) -> None:
    for table in tables_of(found):
        show(table.title, "bold cyan")
        show_table([*table.names, *table.figures], table.rows, numeric=table.figures)
        if table.remark:
            show(table.remark, "dim")
        show()
    show(found.caution if found.routes else NO_TURNS, "yellow")


def _moment(option: str, text: str | None) -> datetime | None:
    if text is None:
        return None
    try:
        moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise InvalidInputError(
            f"{option} takes a day or a time, such as 2026-03-01 or 2026-03-01T09:30+01:00."
        ) from None


def _scope(where: list[str] | None, start: datetime | None, end: datetime | None) -> str:
    sessions = f"sessions with {one_line(' and '.join(where))}" if where else "all sessions"
    since = f" from {start:%Y-%m-%d %H:%M}" if start else ""
    return f"The turns of {sessions},{since} until {end or datetime.now(UTC):%Y-%m-%d %H:%M} UTC."
