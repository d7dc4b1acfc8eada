"""When a router takes back a session that it gave to a route."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from routing_adapters.errors import ProviderError
from routing_adapters.threads import call_function
from routing_client.core.contracts import RouteChoice, RoutingRequest
from routing_client.core.redaction import without_credentials
from routing_client.policies.follow_ups import follow_up_of
from routing_client.policies.intents.dialog_acts import DialogActs, YesOrNo
from routing_history.errors import ConfigurationError

_BARE_ANSWER = 24

logger = logging.getLogger(__name__)


class Undecided(Exception):
    """A router could not judge this message. The cause may pass, so it moves no session."""

    def __init__(self, reason: str, detail: object = "") -> None:
        """The reason is stored with the turn, so another party's words go in `detail`."""
        super().__init__(without_credentials(f"{reason}: {detail}" if detail else reason))
        self.reason = reason

    def for_one_turn(self, route: str) -> RouteChoice:
        logger.warning("Route %r answers this turn, since %s", route, str(self))
        return RouteChoice(route, reason=self.reason)


@dataclass(frozen=True, slots=True)
class Release:
    on_intent: bool
    after: float | None
    acts: DialogActs

    def __post_init__(self) -> None:
        if not isinstance(self.on_intent, bool):
            raise ConfigurationError("`release_on_intent` must be True or False.")
        if self.after is not None and not (type(self.after) in (int, float) and self.after >= 0):
            raise ConfigurationError(f"`release_after` must be seconds, not {self.after!r}.")

    async def reconsider(
        self,
        decide: Callable[[RoutingRequest], Awaitable[RouteChoice]],
        request: RoutingRequest,
        route: str,
        quiet_for: float,
        is_clear: Callable[[RouteChoice], bool] = lambda choice: True,
    ) -> RouteChoice | None:
        is_stale = self.after is not None and quiet_for >= self.after
        if not is_stale and (not self.on_intent or await self._continues(request)):
            return None
        try:
            choice = await decide(request)
        except Undecided as cause:
            logger.warning("The session stays on %r, since %s", route, str(cause))
            return None
        if not is_stale and (choice.route == route or not is_clear(choice)):
            return None
        why = f"after {quiet_for:.0f} quiet seconds" if is_stale else "for a new intent"
        return replace(choice, reason=f"released from {route!r} {why}")

    async def _continues(self, request: RoutingRequest) -> bool:
        """A plain yes or no, and a follow-up, belong to whoever spoke last."""
        try:
            answer: YesOrNo = await call_function(self.acts.answer, request.text)
            follow_up = await follow_up_of(request.text, request.messages, self.acts)
        except ProviderError:  # An embedder that is down moves no session.
            return True
        is_bare_answer = answer.stance and len(request.text) <= _BARE_ANSWER
        return bool(
            is_bare_answer or (follow_up and follow_up.is_clear and not follow_up.has_subject)
        )
