"""`routing-client colang`: work with scripted dialogs."""

from pathlib import Path
from typing import Annotated

import typer

from routing_client.cli.terminal import counted, show
from routing_client.colang.errors import ColangError, excerpt
from routing_history.extras import requires_extra

app = typer.Typer(no_args_is_help=True)


@app.callback()
def colang() -> None:
    """Work with Colang 1.0 dialogs."""


@app.command()
def check(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH", help="A .co file, or a dialog's folder.")
    ],
) -> None:
    """Validate dialogs without running them. Exits with 1 if any has an error."""
    passed = [_check(path) for path in paths]
    if not all(passed):
        raise typer.Exit(1)


def _check(path: Path) -> bool:
    with requires_extra("colang"):
        from routing_client.colang.syntax.dialog import Dialog
        from routing_client.colang.syntax.script import Execute

    try:
        dialog = Dialog.load(path)
    except ColangError as error:
        for problem in error.problems:
            show(f"{problem.location}: error: {problem.message}", stderr=True)
        return False
    for problem in dialog.warnings:
        show(f"{problem.location}: warning: {problem.message}", stderr=True)
    script = dialog.script
    counts = {
        "user form": len(script.user_messages),
        "bot form": len(script.bot_messages),
        "flow": len(script.flows),
    }
    summary = ", ".join(counted(number, noun) for noun, number in counts.items())
    show(f"{path}: ok ({summary})")
    if actions := dict.fromkeys(step.action for step in script.steps_of(Execute)):
        show(f"  Actions to register: {', '.join(map(excerpt, actions))}")
    return True
