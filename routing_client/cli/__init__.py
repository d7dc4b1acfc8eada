"""The `routing-client` command."""

import io
import sys


def main() -> None:
    from routing_client.cli.app import app
    from routing_client.cli.terminal import show_error
    from routing_history.errors import RoutingClientError

    sys.stdin = sys.stdin or io.TextIOWrapper(io.BytesIO())  # None if it was closed.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="routing-client")
    except (RoutingClientError, OSError) as error:
        show_error(error)
        sys.exit(1)
