"""From a checked config to the objects that it describes."""

from pathlib import Path
from typing import Any

from routing_adapters.capabilities import SupportsRouteCheck, offers
from routing_adapters.options import ChatOptions
from routing_adapters.protocol import ChatAdapter
from routing_adapters.registry import resolve_adapter
from routing_client.config.file import Config, DialogRoute
from routing_client.config.mistakes import Place
from routing_client.config.tables import CascadeRoute, GroupRoute
from routing_client.core.budget import Budget
from routing_client.core.groups import AnswerCheck, Cascade
from routing_client.core.hooks import Hooks
from routing_client.core.retry import RetryPolicy
from routing_client.core.routes import Route
from routing_client.core.user_code import import_user_code
from routing_history.errors import ConfigurationError
from routing_history.sql import SqlHistoryProvider


def client_arguments(config: Config) -> dict[str, Any]:
    top = config.top
    routes = {name: build_route(config, name) for name in config.routes}
    for name, adapter in routes.items():
        with config.place.at("routes", name).blamed():
            if offers(adapter, SupportsRouteCheck):
                adapter.check_as_route(name, routes)
    arguments = {
        "routes": routes,
        "default_route": top.default_route,
        "history": build_history(config),
        "fallbacks": {name: r.fallbacks for name, r in config.routes.items() if r.fallbacks},
        "instructions": top.instructions,
        "summarizer": top.summarizer,
        "describer": top.describer,
        "retry": top.retry and RetryPolicy(**top.retry.model_dump(exclude_none=True)),
        "max_tool_rounds": top.max_tool_rounds,
        "budgets": [_build_budget(config, number) for number in range(len(top.budgets))] or None,
        "hooks": [_build_hooks(config, number) for number in range(len(top.hooks))] or None,
    }
    if top.responders or top.router is not None or top.classifier is not None:
        from routing_client.config.deciders import decider_arguments

        arguments |= decider_arguments(config, routes)
    return {name: value for name, value in arguments.items() if value is not None}


def build_route(config: Config, name: str) -> ChatAdapter:
    route, place = config.routes[name], config.place.at("routes", name)
    with place.blamed():
        if isinstance(route, DialogRoute):
            adapter = _build_dialog(route.settings, place, config.folder)
        elif isinstance(route, CascadeRoute) and route.check is not None:
            check = _import_check(route.check, place.at("check"), config.folder)
            adapter = Cascade(route.cascade, check=check)
        elif isinstance(route, GroupRoute):
            adapter = route.group()
        else:
            settings = {key: value for key, value in route if value is not None}
            del settings["fallbacks"], settings["triggers"]
            if route.model.startswith("local:"):
                settings = _for_local_model(settings, config.folder)
            adapter = resolve_adapter(**settings)
        if route.triggers:
            adapter.triggers = {**getattr(adapter, "triggers", {}), **route.triggers}  # type: ignore[attr-defined]
        return Route(name, adapter).adapter  # A `Route` refuses service-managed history.


def _build_dialog(table: dict[str, Any], place: Place, folder: Path) -> ChatAdapter:
    from routing_client.colang.settings import ColangSettings

    return place.read(ColangSettings, table).build(folder)


def _import_check(reference: str, place: Place, folder: Path) -> AnswerCheck:
    with place.blamed():
        found = _named_object(reference, folder)
    if not callable(found):
        raise place.mistake('Name a function of an answer\'s event, as in "checks.py:is_good".')
    return found


def _named_object(reference: str, folder: Path) -> object:
    """What "file.py:name" stands for, or None."""
    source, _, name = reference.rpartition(":")
    return getattr(import_user_code(source, folder), name, None) if source else None


def _build_budget(config: Config, number: int) -> Budget:
    with config.place.at("budgets", number).blamed():
        return Budget(**config.top.budgets[number].model_dump())


def _build_hooks(config: Config, number: int) -> Hooks:
    given, place = config.top.hooks[number], config.place.at("hooks", number)
    with place.blamed():
        if isinstance(given, dict) and given.get("type") == "colang":
            from routing_client.colang.settings import RailsSettings

            table = {key: value for key, value in given.items() if key != "type"}
            return place.read(RailsSettings, table).build(config.folder)
        found = _named_object(given, config.folder) if isinstance(given, str) else None
        hooks = found() if isinstance(found, type) and issubclass(found, Hooks) else found
        if not isinstance(hooks, Hooks):
            raise ConfigurationError(
                'Name a subclass of `Hooks` or an instance of one, as in "guards.py:Redact". For '
                'rails, write { type = "colang", path = "rails", llm = "ROUTE" }.'
            )
        return hooks


def build_history(config: Config) -> SqlHistoryProvider | None:
    if config.top.history is None:
        return None
    with config.place.at("history").blamed():
        return SqlHistoryProvider(_anchored(config.top.history, config.folder))


def _for_local_model(settings: dict[str, Any], folder: Path) -> dict[str, Any]:
    name = settings["model"].removeprefix("local:").strip()
    if name.startswith(".") or (folder / name).is_dir():
        settings["model"] = f"local:{(folder / name).resolve()}"
    if sampling := settings.pop("extra_body", None):
        settings["options"] = ChatOptions(extra_body=sampling).overlaid(settings.get("options"))
    return settings


def _anchored(history: str, folder: Path) -> Any:
    """The URL, with a SQLite file's path taken from `folder`."""
    from sqlalchemy import make_url
    from sqlalchemy.exc import ArgumentError

    try:
        url = make_url(history.strip())
    except (ArgumentError, ValueError):
        return history  # The store says what is wrong with it.
    if url.get_backend_name().lower() != "sqlite" or not url.database:
        return url
    is_uri = "uri" in url.query and url.database.startswith("file:")
    path = url.database.removeprefix("file:") if is_uri else url.database
    if path == ":memory:" or url.query.get("mode") == "memory":
        return url
    if is_uri:
        return url if path.startswith("/") else url.set(database=f"{folder.as_uri()}/{path}")
    return url.set(database=str(folder / Path(path).expanduser()))
