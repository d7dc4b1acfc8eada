"""Downloading a local model in a process of its own, because Ctrl-C cannot stop a thread."""

import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress

from routing_adapters.protocol import ChatAdapter
from routing_adapters.providers.local import LocalAdapter
from routing_adapters.providers.local.files import fetch, find_on_disk
from routing_client.cli.terminal import note, one_line
from routing_client.core.groups import RouteGroup
from routing_history.errors import RoutingClientError


def download_if_needed(routes: Mapping[str, ChatAdapter], name: str | None) -> None:
    """Download the route's model, or its members'.

    A failure is left for the turn to meet, since it knows the route's fallbacks.
    """
    adapter = routes.get(name or "")
    for member in adapter.members if isinstance(adapter, RouteGroup) else ():
        download_if_needed(routes, member)
    with suppress(RoutingClientError):
        if isinstance(adapter, LocalAdapter) and find_on_disk(adapter.model) is None:
            note(f"Downloading {one_line(adapter.model)}, once.")
            try:
                command = [sys.executable, "-P", "-m", __name__, adapter.model]
                subprocess.run(command, stdin=subprocess.DEVNULL, check=False)
            except KeyboardInterrupt:
                note("\n\n")  # Past the progress bars.
                raise


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with suppress(RoutingClientError):
        fetch(sys.argv[1])
