"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

CONFIG_FILE = Path("routing.toml")
DEFAULT_SESSION = "default"


def _or_inherited(context: typer.Context, path: Path | None) -> Path | None:
    # `meta` is shared by a command and the groups above it.
    if path is not None:
        context.meta["config"] = path
    return context.meta.get("config")


ConfigOption = Annotated[
    Path | None,
    typer.Option(
        "--config",
        "-c",
        callback=_or_inherited,
        metavar="FILE",
        help="A config file that you trust. Without it, routing.toml in the current folder.",
    ),
]
SessionOption = Annotated[
    str, typer.Option("--session", "-s", metavar="ID", help="The session's id.")
]


def accept_config(config: ConfigOption = None) -> None:
    # A group's callback, so that --config may stand before its command too.
    pass
