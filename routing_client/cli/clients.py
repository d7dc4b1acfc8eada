"""The config that a command runs on, and a client with as little of it as the command needs."""

import os
from collections.abc import Callable, Collection
from importlib.util import find_spec
from pathlib import Path

from routing_adapters.protocol import ChatAdapter, ChatRequest, Completion
from routing_client.cli.options import CONFIG_FILE
from routing_client.cli.terminal import note, one_line
from routing_client.cli.trust import Keys, load_found_config
from routing_client.cli.user_files import data_folder, file_for
from routing_client.client import RoutePersistingRoutingChatClient
from routing_client.config.building import build_history, build_route, client_arguments
from routing_client.config.file import Config, check_config, load_config
from routing_client.config.mistakes import Place
from routing_client.config.tables import GroupRoute, PoolRoute
from routing_client.core.groups import Pool
from routing_client.sync import SyncClient
from routing_history.errors import ConfigurationError, HistoryError, InvalidInputError
from routing_history.sql import SqlHistoryProvider

NO_FILE = Place("(no config file)")
LOCAL_ROUTES = {
    "small": "local:HuggingFaceTB/SmolLM2-135M-Instruct",
    "large": "local:HuggingFaceTB/SmolLM2-360M-Instruct",
}
# At the engine's own temperature, models this small wander off at once.
_LOCAL_OPTIONS = {"temperature": 0.2, "top_p": 0.9, "max_tokens": 256}
KEYED_ROUTES = {
    "openai": ("OPENAI_API_KEY", "openai:gpt-6-luna"),
    "anthropic": ("ANTHROPIC_API_KEY", "anthropic:claude-sonnet-5-5"),
    "gemini": ("GEMINI_API_KEY", "gemini:gemini-3.8-flash"),
    "mistral": ("MISTRAL_API_KEY", "litellm:mistral/mistral-large-latest"),
    "deepseek": ("DEEPSEEK_API_KEY", "litellm:deepseek/deepseek-v4-pro"),
}


def find_config(path: Path | None, uses: Callable[[Keys], bool] = lambda keys: True) -> Config:
    """The named file, else the current folder's, else the routes that work without one."""
    if path is not None:
        return load_config(path)
    if os.path.lexists(CONFIG_FILE):
        return load_found_config(uses)
    usable = {
        name: model
        for name, model in routes_with_keys().items()
        if not model.startswith("litellm:") or find_spec("litellm")
    }
    local = {name: {"model": m, "options": _LOCAL_OPTIONS} for name, m in LOCAL_ROUTES.items()}
    return check_config({"routes": usable or local}, NO_FILE, Path.cwd())


def routes_with_keys() -> dict[str, str]:
    return {
        name: model
        for name, (variable, model) in KEYED_ROUTES.items()
        if os.environ.get(variable, "").strip()
    }


def refuse_another_configs_session(client: SyncClient, config: Config, session_id: str) -> None:
    """For a session that the user did not name. A config may have shared the common history."""
    if config.place != NO_FILE:
        return
    for message in client.get_messages(session_id):
        route = message.origin and message.origin.route
        if route and route not in (*KEYED_ROUTES, *LOCAL_ROUTES):
            raise InvalidInputError(
                f"Session {session_id!r} was held with a config's route {route!r}, and there is "
                "no config here. Name another session with --session, or name that one to send "
                f"it to these routes: {', '.join(config.routes)}."
            )


def open_client(config: Config) -> SyncClient:
    return build_client(config).sync


def build_client(config: Config) -> RoutePersistingRoutingChatClient:
    """Everything in the config."""
    arguments = client_arguments(config)
    arguments["history"] = arguments.get("history") or _default_history(config)
    return RoutePersistingRoutingChatClient(**arguments)


def open_history(
    path: Path | None, *, with_routes: Collection[str] = (), with_hooks: bool = False
) -> SyncClient:
    """A client that knows the routes by name only, so it needs no key, extra or model."""
    used = ("history", "routes") if with_routes else ("history",)
    config = find_config(path, lambda keys: keys[0] in used)
    if with_hooks and config.top.hooks:  # A hook may ask any route.
        return open_client(find_config(path))
    needed = _with_members(config, with_routes)
    routes = {name: _open_route(config, name, is_needed=name in needed) for name in config.routes}
    return RoutePersistingRoutingChatClient(
        routes,
        default_route=config.top.default_route,
        instructions=config.top.instructions,
        summarizer=config.top.summarizer,
        describer=config.top.describer,
        history=build_history(config) or _default_history(config),
    ).sync


def _with_members(config: Config, names: Collection[str]) -> set[str]:
    found, pending = set[str](), list(names)
    while pending:
        name = pending.pop()
        if name not in found and isinstance(route := config.routes.get(name), GroupRoute):
            pending += [member for _, member in route.named_routes()]
        found.add(name)
    return found


def _open_route(config: Config, name: str, *, is_needed: bool) -> ChatAdapter:
    """A group stays one, since reports and moves depend on who its members are."""
    route = config.routes[name]
    if not isinstance(route, GroupRoute):
        return build_route(config, name) if is_needed else _NameOnly()
    with config.place.at("routes", name).blamed():
        if isinstance(route, PoolRoute) and route.strategy == "cheapest" and not is_needed:
            return Pool(route.members)  # A name has no price.
        return route.group()


def default_history_file(config: Config) -> Path:
    """Each config has its own, so that no conversation reaches another config's providers."""
    if config.place == NO_FILE:
        return _history_without_config()
    return file_for(Path(config.place.source), ".db")


def _history_without_config() -> Path:
    return data_folder() / "history.db"


def _default_history(config: Config) -> SqlHistoryProvider:
    from sqlalchemy import URL

    file, common = default_history_file(config), _history_without_config()
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise HistoryError(
            f"The history file {file} cannot be created ({error.strerror}). Set `history` in "
            f"{CONFIG_FILE} to a place that you may write to."
        ) from error
    if common.exists() and not file.exists():
        note(
            f"{one_line(str(config.place))} starts a history of its own. Your other conversations "
            "are in the common one, which commands use where there is no config. To share that "
            f"one, put this at the config's top: history = 'sqlite:///{common}'"
        )
    return SqlHistoryProvider(URL.create("sqlite", database=str(file)))


class _NameOnly:
    async def complete(self, request: ChatRequest) -> Completion:
        raise ConfigurationError("This command reads history, and calls no model.")
