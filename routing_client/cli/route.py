"""The `route` commands."""

from typing import Annotated

import typer

from routing_client.cli.clients import open_history
from routing_client.cli.options import DEFAULT_SESSION, ConfigOption, SessionOption, accept_config
from routing_client.cli.reports import show_preview
from routing_client.cli.sessions import existing, read_where
from routing_client.cli.terminal import counted, show
from routing_history.errors import InvalidInputError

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
def move(
    old: Annotated[
        str, typer.Argument(metavar="OLD", help="The route to leave. It may be gone already.")
    ],
    new: Annotated[str | None, typer.Argument(metavar="NEW", help="The route to go to.")] = None,
    reset: Annotated[
        bool,
        typer.Option("--reset", help="In place of NEW: let the router, default or pool choose."),
    ] = False,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="Only with this metadata. It can be repeated."),
    ] = None,
    config: ConfigOption = None,
) -> None:
    """Move every session of one route to another."""
    if reset == (new is not None):
        raise InvalidInputError("Give either the new route or --reset, as in: route move old new")
    with open_history(config) as client:
        moved = counted(client.move_sessions(old, new, where=read_where(where)), "session")
    show(f"Reset {moved} of route {old!r}." if reset else f"Moved {moved} from {old!r} to {new!r}.")


@app.command()
def preview(
    route: RouteName, session: SessionOption = DEFAULT_SESSION, config: ConfigOption = None
) -> None:
    """Show what a switch to a route would change. Nothing is sent or stored."""
    with open_history(config, with_routes=[route]) as client:
        result = client.preview_route(session, route)
        existing(client, session)
    show_preview(result)
