"""The command tree."""

from importlib.metadata import version
from typing import Annotated

import typer

from routing_client.cli import colang, intents, route, sessions
from routing_client.cli.ask import ask
from routing_client.cli.chat import chat
from routing_client.cli.check import check
from routing_client.cli.compare import compare
from routing_client.cli.options import ConfigOption
from routing_client.cli.report import report
from routing_client.cli.serve import serve, web
from routing_client.cli.terminal import show
from routing_client.cli.trust import trust

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # Help shows TOML's [headings], and usage errors quote the user.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        show(f"routing-client {version('routing-client')}")
        raise typer.Exit


@app.callback()
def _root(
    config: ConfigOption = None,
    _: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """One stored conversation that moves between language models.

    Start with `routing-client chat`, which needs no config. To choose the models, write a
    routing.toml:

    \b
      [routes.fast]
      model = "openai-chat:smollm2:135m"
      base_url = "http://127.0.0.1:11434/v1"
      [routes.deep]
      model = "anthropic:claude-sonnet-5-5"
    """


app.command()(chat)
app.command()(ask)
app.command()(check)
app.command()(web)
app.command()(serve)
app.command()(trust)
app.command()(sessions.usage)
app.command()(report)
app.command()(compare)
app.add_typer(sessions.app, name="sessions")
app.add_typer(route.app, name="route")
app.add_typer(intents.app, name="intents")
app.add_typer(colang.app, name="colang")
