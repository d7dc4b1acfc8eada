"""The commands that run a server: `serve` and `web`."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from routing_client.cli.clients import NO_FILE, build_client, find_config
from routing_client.cli.download import download_if_needed
from routing_client.cli.options import CONFIG_FILE, ConfigOption
from routing_client.cli.terminal import note
from routing_client.client import RoutePersistingRoutingChatClient
from routing_client.config.file import Config
from routing_history.errors import ConfigurationError

if TYPE_CHECKING:
    from starlette.applications import Starlette

_Build = Callable[[RoutePersistingRoutingChatClient, Config], "Starlette"]
_Port = Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")]
_Workers = Annotated[int, typer.Option(min=1, help="How many processes serve.")]
_Grace = Annotated[
    int, typer.Option(min=0, metavar="SECONDS", help="How long replies get after SIGTERM.")
]

# A worker's process learns from these which file the command was given, and what it serves.
_CONFIG_VARIABLE = "ROUTING_CLIENT_SERVED_CONFIG"
_APP_VARIABLE = "ROUTING_CLIENT_SERVED_APP"
_LOGGING: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"uvicorn.error": {"level": "INFO"}, "routing_client.gateway": {"level": "INFO"}},
}


def serve(
    host: Annotated[
        str,
        typer.Option(metavar="ADDRESS", help="Where to listen. Beyond loopback, keys are needed."),
    ] = "127.0.0.1",
    port: _Port = 8099,
    workers: _Workers = 1,
    grace: _Grace = 30,
    config: ConfigOption = None,
) -> None:
    """Serve the routes over HTTP, as Chat Completions, Responses and Anthropic Messages."""
    from routing_client.http.origins import is_loopback

    found = find_config(config)
    if _read_keys(found) is None and not is_loopback(host):
        raise ConfigurationError(
            f"On {host!r}, anyone who can reach this machine could spend your credit, so keys are "
            f'needed. Add [gateway.keys] to {CONFIG_FILE}, with a line such as me = "MY_KEY", and '
            "put a secret in that environment variable."
        )
    app = _prepare("gateway", found, config, workers)
    note("The model 'auto' follows the session.")
    _run(app, host, port, workers, grace)


def web(
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="The loopback address to listen on.")
    ] = "127.0.0.1",
    port: _Port = 8098,
    workers: _Workers = 1,
    grace: _Grace = 30,
    config: ConfigOption = None,
) -> None:
    """Chat with the routes in a browser on this machine."""
    from routing_client.http.origins import is_loopback

    if not is_loopback(host):
        raise ConfigurationError(
            f"This chat has no sign-in, so on {host!r} anyone who can reach this machine could "
            "read your chats and spend your credit. Leave out --host and use an SSH tunnel, or "
            "serve `routing_client.web.create_app(client, user=...)` with a sign-in of your own."
        )
    _run(_prepare("web", find_config(config), config, workers), host, port, workers, grace)


def worker_app() -> "Starlette":
    """The application, built again in each worker's process."""
    named = os.environ[_CONFIG_VARIABLE]
    config = find_config(Path(named) if named else None)
    return _APPS[os.environ[_APP_VARIABLE]](build_client(config), config)


def _gateway_app(client: RoutePersistingRoutingChatClient, config: Config) -> "Starlette":
    from routing_client.gateway import create_app

    return create_app(client, keys=_read_keys(config), aliases=config.top.gateway.aliases)


def _web_app(client: RoutePersistingRoutingChatClient, config: Config) -> "Starlette":
    from routing_client.web import create_app

    return create_app(client)


_APPS: dict[str, _Build] = {"gateway": _gateway_app, "web": _web_app}


def _prepare(kind: str, config: Config, named: Path | None, workers: int) -> "Starlette | str":
    """The application, or for several workers the name of the function that builds it."""
    client = build_client(config)
    app = _APPS[kind](client, config)  # Also with workers, so that a mistake is reported once.
    for name in client.routes if workers > 1 else [client.default_route]:
        download_if_needed(client.routes, name)
    where = f"With no {CONFIG_FILE}, the" if config.place == NO_FILE else "The"
    note(f"{where} routes are: {', '.join(client.routes)}.")
    if workers == 1:
        return app
    os.environ.update({_CONFIG_VARIABLE: str(named or ""), _APP_VARIABLE: kind})
    # A worker starts as `python -c`, which imports from the current folder first.
    os.environ["PYTHONSAFEPATH"] = "1"
    return f"{__name__}:{worker_app.__name__}"


def _run(app: "Starlette | str", host: str, port: int, workers: int, grace: int) -> None:
    import uvicorn

    uvicorn.run(
        app,
        factory=isinstance(app, str),
        host=host,
        port=port,
        workers=workers,
        timeout_graceful_shutdown=grace,
        timeout_keep_alive=75,  # Longer than clients and load balancers keep an idle connection.
        timeout_worker_healthcheck=60,  # A worker that is importing its SDKs does not answer.
        log_config=_LOGGING,
        access_log=False,  # It would show the query, where some clients put their key.
        proxy_headers=False,
        server_header=False,
        ws="none",
    )


def _read_keys(config: Config) -> dict[str, str] | None:
    keys = {}
    for name, variable in config.top.gateway.keys.items():
        if not (secret := os.environ.get(variable, "").strip()):
            raise config.place.at("gateway", "keys", name).mistake(
                "The environment variable that this names is not set. The value here is a "
                "variable's name, and that variable holds the key's secret."
            )
        keys[name] = secret
    return keys or None
