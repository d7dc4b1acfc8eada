"""Which route a model's name means."""

from collections.abc import Mapping
from fnmatch import fnmatchcase

from routing_client.client import RoutePersistingRoutingChatClient
from routing_client.gateway.agents import Agent
from routing_client.transcripts.settings import AUTO, read_route
from routing_history.errors import ConfigurationError


class ModelNames:
    def __init__(
        self, client: RoutePersistingRoutingChatClient, aliases: Mapping[str, str]
    ) -> None:
        if AUTO in client.routes:
            raise ConfigurationError(f"The model {AUTO!r} follows the session. Rename that route.")
        is_mapping = isinstance(aliases, Mapping)
        if not (is_mapping and all(isinstance(t, str) for pair in aliases.items() for t in pair)):
            raise ConfigurationError("`aliases` must map models' names or patterns to routes.")
        for pattern, route in aliases.items():
            if route != AUTO and route not in client.routes:
                raise ConfigurationError(
                    f"The alias {pattern!r} leads to {route!r}, which is no route. Use one of: "
                    f"{', '.join([AUTO, *client.routes])}."
                )
        self._client, self._aliases = client, dict(aliases)

    def resolve(self, model: str, agent: Agent) -> str:
        """A route's name or "auto". Those two stand for themselves, whatever the aliases say.

        Raises:
            UnknownRouteError: The name means nothing.
        """
        if model != AUTO and model not in self._client.routes:
            aliases = [*self._aliases.items(), *((own, AUTO) for own in agent.own_models)]
            found = (to for name, to in aliases if model == name or fnmatchcase(model, name))
            model = next(found, model)
        return read_route(self._client, model) or AUTO
