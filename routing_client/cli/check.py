"""The `check` command."""

import asyncio
import time
from typing import Annotated

import typer

from routing_adapters.options import ChatOptions
from routing_client.cli.clients import default_history_file, find_config, open_client
from routing_client.cli.deep_check import DeepCheck
from routing_client.cli.options import ConfigOption
from routing_client.cli.terminal import counted, one_line, show
from routing_client.client import RoutePersistingRoutingChatClient
from routing_client.config.file import Config
from routing_client.config.tables import GroupRoute, LocalRoute, RemoteRoute
from routing_client.core.blocking import run_blocking
from routing_client.core.retry import RetryPolicy
from routing_client.core.routes import warm_up
from routing_history.errors import RoutingClientError

_GREETING = "Say hello."
_BRIEFLY = ChatOptions(max_tokens=16)


def check(
    offline: Annotated[
        bool, typer.Option("--offline", help="Check the config, and call no route.")
    ] = False,
    deep: Annotated[
        bool,
        typer.Option("--deep", help="Try streaming, tools, JSON, an image and every switch."),
    ] = False,
    timeout: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="How long to wait for a server.")
    ] = 30,
    config: ConfigOption = None,
) -> None:
    """Check the config, then send each route one short message. Exits 1 if any fails."""
    found = find_config(config)
    with open_client(found) as client:
        with found.place.at("history").blamed():
            client.list_sessions(limit=1)
        show(f"{found.place}: valid, with {counted(len(found.routes), 'route')}.")
        if found.top.history is None:
            show(f"History is in {default_history_file(found)}.")
        # Without fallbacks, responders, retries or a cascade's check, each route speaks for itself.
        routes = {
            name: route.group() if isinstance(route, GroupRoute) else client.routes[name]
            for name, route in found.routes.items()
        }
        bare = RoutePersistingRoutingChatClient(routes, retry=RetryPolicy(retries=0))
        if offline:
            return
        timeouts = {
            name: timeout or None if isinstance(route, RemoteRoute) else None
            for name, route in found.routes.items()
            if isinstance(route, LocalRoute)  # Groups and dialogs have no model of their own.
        }
        work = DeepCheck(bare, timeouts).run() if deep else _all_answer(bare, found, timeout)
        if not run_blocking(work):
            raise typer.Exit(1)


async def _all_answer(
    client: RoutePersistingRoutingChatClient, config: Config, timeout: float
) -> bool:
    async def answers(name: str) -> bool:
        route = config.routes[name]
        label = one_line(f"{name} ({route.model})")
        try:
            for leaf in client._routes.get(name).leaves:
                await warm_up(leaf.adapter)
            started = time.monotonic()
            async with asyncio.timeout(timeout if isinstance(route, RemoteRoute) else None):
                await client.dispatch(_GREETING, route=name, options=_BRIEFLY)
        except (RoutingClientError, TimeoutError) as error:
            show(f"FAILED  {label}: {str(error) or f'No answer in {timeout:g} s.'}", "red")
            return False
        show(f"ok      {label}: answered in {time.monotonic() - started:.1f} s", "green")
        return True

    return all(await asyncio.gather(*map(answers, config.routes)))
