"""The `chat` command."""

import sys
from typing import Annotated

import typer

from routing_client.cli.clients import (
    KEYED_ROUTES,
    LOCAL_ROUTES,
    NO_FILE,
    find_config,
    open_client,
    refuse_another_configs_session,
    routes_with_keys,
)
from routing_client.cli.conversation import Conversation
from routing_client.cli.options import CONFIG_FILE, DEFAULT_SESSION, ConfigOption
from routing_client.cli.terminal import note
from routing_client.config.file import Config
from routing_history.errors import InvalidInputError


def chat(
    session: Annotated[
        str | None,
        typer.Option("--session", "-s", metavar="ID", help="The session. Without it, `default`."),
    ] = None,
    config: ConfigOption = None,
) -> None:
    """Talk to a model, and switch models at any turn. Piped input is one turn a line."""
    found = find_config(config)
    if found.place == NO_FILE:
        _introduce(found)
    with open_client(found) as client:
        if session is None:
            session = DEFAULT_SESSION
            refuse_another_configs_session(client, found, session)
        conversation = Conversation(client, found, session)
        if sys.stdin.isatty():
            from routing_client.cli.prompt import converse

            converse(conversation)
        else:
            _read_pipe(conversation)


def _read_pipe(conversation: Conversation) -> None:
    """An error ends it, because later lines count on the turn or the switch that failed."""
    for number, raw in enumerate(sys.stdin.buffer, 1):
        try:
            line = raw.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise InvalidInputError(f"Line {number} is not UTF-8. Save it as UTF-8.") from None
        conversation.take(line.rstrip("\r\n"))
        if conversation.is_over:
            return


def _introduce(config: Config) -> None:
    if config.routes.keys() == LOCAL_ROUTES.keys():
        note(
            "With no config and no API key, two tiny models run on this machine: 'small' and "
            "'large'. Each downloads on first use (270 and 720 MB). They show how switching "
            "works, but they get a lot wrong.\nFor real routes, set OPENAI_API_KEY or "
            f"ANTHROPIC_API_KEY, or write a {CONFIG_FILE} (`routing-client --help` shows one)."
        )
    else:
        note(f"With no {CONFIG_FILE}, the routes are your API keys': {', '.join(config.routes)}.")
    for name in routes_with_keys():
        if name not in config.routes:
            note(f"{KEYED_ROUTES[name][0]} is set, but its route needs the `litellm` extra.")
