"""The `compare` command."""

import textwrap
from typing import Annotated

import typer
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from routing_client.cli.clients import find_config, open_client
from routing_client.cli.download import download_if_needed
from routing_client.cli.options import ConfigOption
from routing_client.cli.sessions import read_where
from routing_client.cli.terminal import console, counted, note, one_line, show, show_table
from routing_client.evaluation.comparison import ComparedSide, ComparedTurn, Comparison
from routing_history.errors import InvalidInputError
from routing_history.usage import Usage

_INTERRUPTED = 130
_LONGEST_TEXT = 600


def compare(
    route: Annotated[str, typer.Argument(metavar="ROUTE", help="The candidate.")],
    judge: Annotated[
        str | None,
        typer.Option(metavar="ROUTE", help="Who compares the answers. Without it, the default."),
    ] = None,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="Sample only sessions with this metadata."),
    ] = None,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="How many turns.")] = 50,
    worst: Annotated[
        int, typer.Option(min=0, metavar="N", help="How many of the worst cases to print.")
    ] = 3,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only estimate the cost, and call no model.")
    ] = False,
    config: ConfigOption = None,
) -> None:
    """Try a route on stored conversations, and have a judge compare its answers with theirs.

    It changes no session and runs no tool. Ctrl-C stops it and prints what is done.
    """
    errors, so_far = console(stderr=True), None
    columns = BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    bar = Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal)
    task = bar.add_task("")

    def advance(result: Comparison) -> None:
        nonlocal so_far
        so_far = result
        bar.update(task, total=result.sampled, completed=len(result.cases))
        if not result.cases:
            _show_estimate(result)
            bar.start()

    with open_client(find_config(config)) as client:
        for name in () if dry_run else (route, judge or client.default_route):
            download_if_needed(client.routes, name)
        try:
            result = so_far = client.compare(
                route,
                judge=judge,
                where=read_where(where),
                limit=limit,
                dry_run=dry_run,
                on_progress=advance,
            )
        except KeyboardInterrupt:
            note("Interrupted.")
            raise typer.Exit(_INTERRUPTED) from None
        finally:
            bar.stop()
            if so_far and so_far.cases:
                _show_result(so_far, worst)
    if result.note:
        raise InvalidInputError(result.note)
    if dry_run:
        _show_estimate(result)


def _show_estimate(result: Comparison) -> None:
    turns = counted(result.sampled, "turn")
    show(f"Route {result.route!r} on {turns}, judged by {result.judge!r}.")
    show(f"Estimated cost: {_cost(result.estimate)}.")


def _show_result(result: Comparison, worst: int) -> None:
    show(f"\nCompared {len(result.cases):,} of {result.sampled:,}. Cost: {_cost(result.usage)}.")
    show(
        f"Wins {result.wins}, ties {result.ties}, losses {result.losses}, "
        f"failures {result.failures}, unjudged {result.unjudged}."
    )
    if result.win_rate is not None:
        low, high = result.interval
        show(f"Win rate, a tie as half: {result.win_rate:.0%} (95%: {low:.0%} to {high:.0%}).")
    if result.disagreements:
        show(f"The judge disagreed with itself in {result.disagreements} of the ties.")
    if unjudged := [case for case in result.cases if case.outcome == "unjudged"]:
        error = unjudged[0].error
        why = _described(error) if error else "its answer was no verdict. Try another --judge."
        show(f"The judge left {counted(len(unjudged), 'turn')} open. At the first, {why}")
    show()
    figures = ("Tokens", "Cost (USD)", "Median (s)", "95th (s)")
    rows = [("stored", *_figures(result.stored)), ("candidate", *_figures(result.candidate))]
    show_table(("Answers", *figures), rows, numeric=figures)
    for case in result.worst[:worst]:
        _show_case(case)


def _show_case(case: ComparedTurn) -> None:
    show(f"\nA {case.outcome} in session {case.session_id!r}, turn {case.turn_id!r}:", "bold")
    texts = [("user", case.question), (f"stored, {case.stored.route}", case.stored.text)]
    if case.candidate:
        texts.append((f"candidate, {case.candidate.route}", case.candidate.text))
    elif case.error:
        texts.append(("error", _described(case.error)))
    for label, text in texts:
        short = text[:_LONGEST_TEXT] + "…" * (len(text) > _LONGEST_TEXT)
        # Later lines are indented, so that none can pass for a label.
        show(f"[{one_line(label)}] {textwrap.indent(short, '    ').removeprefix('    ')}")


def _figures(side: ComparedSide) -> tuple[object, ...]:
    cost = "unknown" if side.usage.cost is None else f"{side.usage.cost:.6f}"
    times = (side.duration.median, side.duration.p95) if side.duration else ("-", "-")
    return side.usage.total_tokens, cost, *times


def _cost(usage: Usage) -> str:
    tokens = counted(usage.total_tokens, "token")
    return f"{tokens}, at no known price" if usage.cost is None else f"${usage.cost:.4f}, {tokens}"


def _described(error: Exception) -> str:
    return one_line(f"{type(error).__name__}: {error}")
