"""The router and the responders. Their packages say what keys each kind has."""

from collections.abc import Collection, Mapping
from typing import Any

from routing_adapters.capabilities import offers
from routing_adapters.protocol import ChatAdapter
from routing_client.colang.settings import ColangSettings
from routing_client.config.file import Config
from routing_client.config.mistakes import Place, did_you_mean
from routing_client.core.contracts import SupportsRoutesCheck
from routing_client.policies import settings

_ROUTERS = {"intent": settings.IntentRouterSettings, "llm": settings.LLMRouterSettings}
_RESPONDERS = {"intents": settings.IntentResponderSettings, "colang": ColangSettings}


def decider_arguments(config: Config, routes: Mapping[str, ChatAdapter]) -> dict[str, Any]:
    top, classifier = config.top, None
    if top.classifier is not None:
        place = config.place.at("classifier")
        with place.blamed():
            classifier = place.read(settings.ClassifierSettings, top.classifier).build(
                config.folder
            )

    def build(table: dict[str, Any], place: Place, kinds: Mapping[str, Any]) -> Any:
        model = kinds[_kind(table, place, kinds)]
        with place.blamed():
            if model is ColangSettings:
                rest = {key: value for key, value in table.items() if key != "type"}
                decider = place.read(model, rest).build(config.folder)
            else:
                decider = place.read(model, table).build(config.folder, classifier)
            if offers(decider, SupportsRoutesCheck):
                decider.check_routes(routes)
        return decider

    arguments: dict[str, Any] = {
        "responders": [
            build(table, config.place.at("responders", number), _RESPONDERS)
            for number, table in enumerate(top.responders)
        ]
    }
    if top.router is not None:
        arguments["router"] = build(top.router, config.place.at("router"), _ROUTERS)
    return arguments


def _kind(table: dict[str, Any], place: Place, kinds: Collection[str]) -> str:
    kind = table.get("type")
    if isinstance(kind, str) and kind in kinds:
        return kind
    choices = " or ".join(f'type = "{name}"' for name in kinds)
    raise place.at("type").mistake(f"Write {choices}. {did_you_mean(kind or '', kinds)}".strip())
