"""The `route` commands."""

from typing import Annotated

import typer

from routing_client.cli.clients import open_history
from routing_client.cli.options import DEFAULT_SESSION, ConfigOption, SessionOption, accept_config
from routing_client.cli.reports import show_preview
from routing_client.cli.sessions import existing
from routing_client.cli.terminal import show

app = typer.Typer(
    callback=accept_config, no_args_is_help=True, help="Read or change a session's route."
)

RouteName = Annotated[str, typer.Argument(metavar="ROUTE", help="A route's name.")]


@app.command()
def get(session: SessionOption = DEFAULT_SESSION, config: ConfigOption = None) -> None:
    """Print the session's route, or the default if it has none."""
    with open_history(config) as client:
        show(client.get_active_route(session))


@app.command("set")
def set_route(
    route: RouteName, session: SessionOption = DEFAULT_SESSION, config: ConfigOption = None
) -> None:
    """Move the session to a route."""
    with open_history(config) as client:
        is_new = client.get_session(session) is None
        client.set_active_route(session, route)
    show(f"{'New session' if is_new else 'Session'} {session!r} is now on route {route!r}.")


@app.command()
def reset(session: SessionOption = DEFAULT_SESSION, config: ConfigOption = None) -> None:
    """Clear the session's route, so that the router or the default chooses again."""
    with open_history(config) as client:
        existing(client, session)
        client.reset_active_route(session)
    show(f"Session {session!r} now has no route of its own.")


@app.command()
def preview(
    route: RouteName, session: SessionOption = DEFAULT_SESSION, config: ConfigOption = None
) -> None:
    """Show what a switch to a route would change. Nothing is sent or stored."""
    with open_history(config, with_routes=[route]) as client:
        result = client.preview_route(session, route)
        existing(client, session)
    show_preview(result)
