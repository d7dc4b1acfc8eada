"""Routing by a message's intent."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from routing_adapters.capabilities import HasTriggers, offers
from routing_adapters.errors import ProviderError
from routing_adapters.protocol import ChatAdapter
from routing_client.core.contracts import RouteChoice, RoutingRequest
from routing_client.core.errors import UnknownRouteError
from routing_client.core.routes import origin_of
from routing_client.policies.follow_ups import follow_up_of
from routing_client.policies.intents.contract import (
    Classifier,
    Prediction,
    check_classifier,
    choose_threshold,
    classify,
    default_thresholds,
    dialog_acts_of,
    expand_intents,
)
from routing_client.policies.routers.release import Release, Undecided
from routing_history.errors import ConfigurationError


class IntentBasedRouter:
    """Sends each listed intent to its route, and an unlisted one to a route that it triggers.

    Args:
        classifier: An `IntentClassifier`, an object with `predict(text)`, or a function.
        sticky: For each route, the intents that give it the session.
        non_sticky: For each route, the intents that give it one turn.
        fallback: The route that answers any other message, for one turn.
        threshold: The least confidence for an intent to count. The classifier gives the default.
        release_on_intent: A session that the router has placed moves when a message clearly
            belongs to another route.
        release_after: Such a session is routed afresh after this many quiet seconds.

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
        release_on_intent: bool = False,
        release_after: float | None = None,
    ) -> None:
        check_classifier(classifier)
        self._acts = dialog_acts_of(classifier)
        self._release = Release(release_on_intent, release_after, self._acts)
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
            return await self._decide(request)
        except Undecided as cause:
            return cause.for_one_turn(self.fallback)

    async def _decide(self, request: RoutingRequest) -> RouteChoice:
        try:
            prediction, is_follow_up = await self._predict(request)
        except ProviderError as error:
            raise Undecided(f"the classifier failed with {type(error).__name__}", error) from error
        choice = self._choose(request, prediction)
        if not is_follow_up:
            return choice
        # The earlier message gave the session away if it was to, and that has ended since.
        return replace(choice, sticky=False, reason="it follows up the message before")

    async def reconsider(
        self, request: RoutingRequest, route: str, quiet_for: float
    ) -> RouteChoice | None:
        clear = max(self.threshold, default_thresholds(self.classifier).answer)

        def is_clear(choice: RouteChoice) -> bool:
            is_taken = choice.intent in self._listed or choice.sticky
            return is_taken and (choice.score or 0) >= clear

        return await self._release.reconsider(self._decide, request, route, quiet_for, is_clear)

    async def _predict(self, request: RoutingRequest) -> tuple[Prediction, bool]:
        """The prediction, and whether it rests on the message before."""
        alone = await classify(self.classifier, request.text)
        follow_up = await follow_up_of(request.text, request.messages, self._acts)
        if follow_up is None or follow_up.answer.finished or follow_up.answer.refused:
            return alone, False
        clear = default_thresholds(self.classifier).answer
        if alone.confidence >= self.threshold and follow_up.yields_to(alone.confidence / clear):
            return alone, False
        joined, _ = await follow_up.predict(self.classifier, request.text)
        is_better = follow_up.is_clear or joined.confidence > alone.confidence
        return (joined, True) if is_better else (alone, False)

    def _choose(self, request: RoutingRequest, prediction: Prediction) -> RouteChoice:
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
