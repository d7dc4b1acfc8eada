"""Routing by a message's intent."""

import logging
from collections.abc import Iterable, Mapping
from typing import Any

from routing_adapters.capabilities import HasTriggers, offers
from routing_adapters.errors import ProviderError
from routing_adapters.protocol import ChatAdapter
from routing_client.core.contracts import RouteChoice, RoutingRequest
from routing_client.core.errors import UnknownRouteError
from routing_client.core.routes import origin_of
from routing_client.policies.intents.contract import (
    Classifier,
    check_classifier,
    choose_threshold,
    classify,
    default_thresholds,
    expand_intents,
)
from routing_history.errors import ConfigurationError

logger = logging.getLogger(__name__)


class IntentBasedRouter:
    """Sends each listed intent to its route, and an unlisted one to a route that it triggers.

    Args:
        classifier: An `IntentClassifier`, an object with `predict(text)`, or a function.
        sticky: For each route, the intents that give it the session.
        non_sticky: For each route, the intents that give it one turn.
        fallback: The route that answers any other message, for one turn.
        threshold: The least confidence for an intent to count. The classifier gives the default.

    Raises:
        ConfigurationError: An intent is unknown or is listed twice.
    """

    def __init__(
        self,
        classifier: Classifier,
        *,
        sticky: Mapping[str, Iterable[str]] | None = None,
        non_sticky: Mapping[str, Iterable[str]] | None = None,
        fallback: str,
        threshold: float | None = None,
    ) -> None:
        check_classifier(classifier)
        self.classifier = classifier
        self.fallback = fallback
        self.threshold = choose_threshold(threshold, default_thresholds(classifier).route)
        sticky, non_sticky = sticky or {}, non_sticky or {}
        if not isinstance(sticky, Mapping) or not isinstance(non_sticky, Mapping):
            raise ConfigurationError("`sticky` and `non_sticky` must be `{route: [intents]}`.")
        self._routes = [*sticky, *non_sticky, fallback]
        listed: dict[str, tuple[str, bool]] = {}
        for is_sticky, table in ((True, sticky), (False, non_sticky)):
            for route, intents in table.items():
                if not isinstance(intents, Iterable):
                    raise ConfigurationError(f"Give route {route!r} a list of intents.")
                for intent in [intents] if isinstance(intents, str) else intents:
                    if listed.setdefault(intent, (route, is_sticky)) != (route, is_sticky):
                        raise ConfigurationError(
                            f"The router lists the intent {intent!r} twice, for route "
                            f"{listed[intent][0]!r} and for route {route!r}. Keep one."
                        )
        self._listed = expand_intents(listed, classifier, "the router")

    def check_routes(self, routes: Mapping[str, ChatAdapter]) -> None:
        for route in self._routes:
            if route not in routes:
                raise UnknownRouteError(route, routes, "It is named in the router.")
        for route, adapter in routes.items():
            self._triggers(route, adapter)

    async def choose(self, request: RoutingRequest) -> RouteChoice:
        try:
            prediction = await classify(self.classifier, request.text)
        except ProviderError as error:
            logger.warning("The router's classifier failed, so the fallback answers: %s", error)
            return RouteChoice(self.fallback, reason=f"the classifier failed: {error}")
        intent, score = prediction.intent, prediction.confidence
        if intent is None:
            return RouteChoice(self.fallback, score=score, reason="no intent was recognised")
        if score < self.threshold:
            reason = f"below the threshold of {self.threshold:g}"
            return RouteChoice(self.fallback, False, intent, score, reason)
        if intent in self._listed:
            return RouteChoice(*self._listed[intent], intent, score)
        for route, adapter in request.routes.items():
            if score >= self._triggers(route, adapter).get(intent, float("inf")):
                return RouteChoice(route, True, intent, score, "the route's trigger")
        return RouteChoice(self.fallback, False, intent, score, "no route takes this intent")

    def _triggers(self, route: str, adapter: ChatAdapter) -> dict[str, float]:
        triggers: Any = adapter.triggers if offers(adapter, HasTriggers) else None
        if not triggers:
            return {}
        if not isinstance(triggers, Mapping):
            triggers = dict.fromkeys([triggers] if isinstance(triggers, str) else triggers)
        least = {name: choose_threshold(c, 0) for name, c in triggers.items()}
        if origin_of(adapter, route).protocol == "colang":
            return least  # A dialog offers every flow's opening, so an unknown one is no typo.
        return expand_intents(least, self.classifier, f"the triggers of route {route!r}")
