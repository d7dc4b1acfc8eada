"""The `serve` command."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from routing_client.cli.clients import NO_FILE, build_client, find_config
from routing_client.cli.download import download_if_needed
from routing_client.cli.options import CONFIG_FILE, ConfigOption
from routing_client.cli.terminal import note
from routing_client.config.file import Config
from routing_history.errors import ConfigurationError

if TYPE_CHECKING:
    from starlette.applications import Starlette

_CONFIG_VARIABLE = "ROUTING_CLIENT_SERVED_CONFIG"
"""How a worker's process learns which file the command was given."""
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
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")] = 8099,
    workers: Annotated[int, typer.Option(min=1, help="How many processes serve.")] = 1,
    grace: Annotated[
        int, typer.Option(min=0, metavar="SECONDS", help="How long replies get after SIGTERM.")
    ] = 30,
    config: ConfigOption = None,
) -> None:
    """Serve the routes over HTTP, as Chat Completions, Responses and Anthropic Messages."""
    from routing_client.gateway import create_app
    from routing_client.http.origins import is_loopback

    found = find_config(config)
    keys = _read_keys(found)
    if keys is None and not is_loopback(host):
        raise ConfigurationError(
            f"On {host!r}, anyone who can reach this machine could spend your credit, so keys are "
            f'needed. Add [gateway.keys] to {CONFIG_FILE}, with a line such as me = "MY_KEY", and '
            "put a secret in that environment variable."
        )
    client = build_client(found)
    app = create_app(client, keys=keys)  # Also with workers, so that a mistake is reported once.
    for adapter in client.routes.values() if workers > 1 else [client.routes[client.default_route]]:
        download_if_needed(adapter)
    where = f"With no {CONFIG_FILE}, the" if found.place == NO_FILE else "The"
    note(f"{where} routes are: {', '.join(client.routes)}. The model 'auto' follows the session.")
    os.environ[_CONFIG_VARIABLE] = str(config or "")
    if workers > 1:  # A worker starts as `python -c`, which imports from the current folder first.
        os.environ["PYTHONSAFEPATH"] = "1"
    _run(app if workers == 1 else f"{__name__}:{worker_app.__name__}", host, port, workers, grace)


def worker_app() -> "Starlette":
    """The application, built again in each worker's process."""
    from routing_client.gateway import create_app

    named = os.environ[_CONFIG_VARIABLE]
    config = find_config(Path(named) if named else None)
    return create_app(build_client(config), keys=_read_keys(config))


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
