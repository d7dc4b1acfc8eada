"""Reading and checking the file. No adapter, policy or database is touched here."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from hashlib import sha256
from os import PathLike
from pathlib import Path
from typing import Any

from routing_adapters.errors import ServiceManagedHistoryError
from routing_adapters.providers.service_state import service_managed_field
from routing_adapters.registry import adapter_prefixes
from routing_client.config.mistakes import Place, did_you_mean
from routing_client.config.tables import (
    CascadeRoute,
    GroupRoute,
    LocalRoute,
    PoolRoute,
    RemoteRoute,
    RolloutRoute,
    RouteSettings,
    TopTable,
)
from routing_client.core.errors import UnknownRouteError
from routing_history.limits import MIB

MAX_CONFIG_BYTES = MIB

_DEEP_KEY = re.compile(rb"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){32}""")
_GROUPS: dict[str, type[GroupRoute]] = {
    "members": PoolRoute,
    "control": RolloutRoute,
    "candidate": RolloutRoute,
    "cascade": CascadeRoute,
}
_SYNTAX_HINTS = {
    "Invalid value": 'Text needs straight quotes, as in model = "openai:gpt-6-luna", and true and '
    "false are in lower case. In pasted text, look for a no-break space too.",
    "Invalid statement": "A line is a [heading], a key = value or a # comment.",
    "Unescaped": "Write a path with / or in 'single quotes'.",
    "Invalid hex": "Write a path with / or in 'single quotes'.",
    "Cannot overwrite": "That key is set twice. Remove one.",
    "Cannot declare": "That heading appears twice. Merge the two, or rename one.",
    "Illegal character": "A closing quote may be missing.",
    "Expected '='": "Write each setting as key = value.",
}


class DialogRoute(RouteSettings):
    settings: dict[str, Any]
    """For `ColangSettings`, which checks them when the route is built."""


@dataclass(frozen=True, slots=True)
class Config:
    """A checked config. Relative paths in it start at `folder`."""

    place: Place
    folder: Path
    top: TopTable
    routes: Mapping[str, RouteSettings]
    digest: str = ""
    """Of the bytes that were read, if it came from a file."""


def load_config(path: str | PathLike[str]) -> Config:
    file = Path(path).expanduser()
    place = Place(str(file))
    document, digest = _parse(file, place)
    return replace(check_config(document, place, file.absolute().parent), digest=digest)


def check_config(document: Mapping[str, Any], place: Place, folder: Path) -> Config:
    top = place.read(TopTable, document)
    if not top.routes:
        raise place.at("routes").mistake(
            'There is no route. Add a heading [routes.NAME], with model = "openai:gpt-6-luna" or '
            "another model under it."
        )
    if isinstance(top.routes.get("model"), str):
        raise place.at("routes").mistake("A route needs a name. Write [routes.NAME].")
    routes = {name: _route(table, place.at("routes", name)) for name, table in top.routes.items()}
    naming_a_route = "default_route", "summarizer", "describer"
    mentions = [(place.at(key), getattr(top, key)) for key in naming_a_route]
    for name, route in routes.items():
        mentions += [(place.at("routes", name, "fallbacks"), other) for other in route.fallbacks]
        if isinstance(route, GroupRoute):
            mentions += [(place.at("routes", name, key), to) for key, to in route.named_routes()]
    mentions += [
        (place.at("budgets", n, "step_down"), b.step_down) for n, b in enumerate(top.budgets)
    ]
    for where, name in mentions:
        if name is not None and name not in routes:
            with where.blamed():
                raise UnknownRouteError(name, routes)
    return Config(place, folder, top, routes)


def _parse(file: Path, place: Place) -> tuple[dict[str, Any], str]:
    try:
        with file.open("rb") as opened:
            content = opened.read(MAX_CONFIG_BYTES + 1)
        if len(content) <= MAX_CONFIG_BYTES:
            if _DEEP_KEY.search(content):  # The parser's cost is the square of a key's depth.
                raise RecursionError
            return tomllib.loads(content.decode("utf-8-sig")), sha256(content).hexdigest()
        problem = f"A config may be {MAX_CONFIG_BYTES // MIB} MiB at most. Is this the right file?"
    except OSError as error:
        problem = f"The file cannot be read ({error.strerror}). Check the path."
    except UnicodeDecodeError:
        problem = "The file is not UTF-8 text. Save it as UTF-8."
    except RecursionError:
        problem = "Its values are nested too deeply. Flatten them."
    except ValueError as error:
        hint = next((h for start, h in _SYNTAX_HINTS.items() if str(error).startswith(start)), "")
        problem = f"This is not valid TOML: {error}. {hint}".strip()
    raise place.mistake(problem)


def _route(table: object, place: Place) -> RouteSettings:
    table = {"model": table} if isinstance(table, str) else table
    if not isinstance(table, dict):
        raise place.mistake("A route is a table, [routes.NAME], or a model string.")
    if link := service_managed_field("responses", table):
        with place.at(link).blamed():
            raise ServiceManagedHistoryError("This route")
    table = {key: value for key, value in table.items() if key != "store"}  # It is off already.
    if key := next((key for key in _GROUPS if key in table), None):
        if "model" in table:
            kind = _GROUPS[key].model_fields["model"].default
            raise place.mistake(f"A {kind} has `{key}` and no `model`. Remove one of the two.")
        return place.read(_GROUPS[key], table)
    if not isinstance(model := table.get("model"), str):
        return place.read(RemoteRoute, table)  # To say what is wrong with it.
    prefix, _, name = model.partition(":")
    prefixes = [*adapter_prefixes(), "colang"]
    if prefix not in prefixes or not name.strip():
        hint = did_you_mean(prefix.partition("/")[0], prefixes) if prefix not in prefixes else ""
        raise place.at("model").mistake(
            f'Write PREFIX:MODEL, such as "openai:gpt-6-luna". The prefixes are: '
            f"{', '.join(prefixes)}. "
            + (hint or "For Ollama or another compatible server, use openai-chat and a base_url.")
        )
    if prefix == "colang":
        common = {key: table.pop(key) for key in RouteSettings.model_fields if key in table}
        return place.read(DialogRoute, {**common, "settings": {**table, "path": name.strip()}})
    return place.read(LocalRoute if prefix == "local" else RemoteRoute, table)
