"""When a router takes back a session that it gave to a route."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from routing_client.core.contracts import RouteChoice, Router, RoutingRequest
from routing_client.policies.wording import follow_up_of, stance_of
from routing_history.errors import ConfigurationError


@dataclass(frozen=True, slots=True)
class Release:
    on_intent: bool
    after: float | None

    def __post_init__(self) -> None:
        if not isinstance(self.on_intent, bool):
            raise ConfigurationError("`release_on_intent` must be True or False.")
        if self.after is not None and not (type(self.after) in (int, float) and self.after >= 0):
            raise ConfigurationError(f"`release_after` must be seconds, not {self.after!r}.")

    async def reconsider(
        self,
        router: Router,
        request: RoutingRequest,
        route: str,
        quiet_for: float,
        is_clear: Callable[[RouteChoice], bool],
    ) -> RouteChoice | None:
        if self.after is not None and quiet_for >= self.after:
            choice, why = await router.choose(request), f"after {quiet_for:.0f} quiet seconds"
        elif self.on_intent and not _continues(request):
            choice, why = await router.choose(request), "for a new intent"
            choice = choice if choice and choice.route != route and is_clear(choice) else None
        else:
            return None
        return choice and replace(choice, reason=f"released from {route!r} {why}")


def _continues(request: RoutingRequest) -> bool:
    """A plain yes or no, and a follow-up, belong to whoever spoke last."""
    is_bare_answer = len(request.text.split()) <= 4 and stance_of(request.text)
    follow_up = follow_up_of(request.text, request.messages)
    return bool(is_bare_answer or (follow_up and len(follow_up.subject.split()) < 2))
