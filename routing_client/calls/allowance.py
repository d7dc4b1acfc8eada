"""How many tokens an answer is allowed. The allowance gives way before any history does."""

from dataclasses import dataclass

from routing_adapters.errors import BadRequestError, ContextOverflowError
from routing_adapters.transport.token_limits import (
    depends_on_input,
    read_output_limit,
    read_overflow,
)
from routing_client.core.output_limit import OutputLimit
from routing_client.core.routes import Route

_LEAST_GUESS = 1_024
_SHORT_ANSWER = 256


def reserved_for_answer(context_window: int, max_tokens: int | None) -> int:
    """The room for which history is left out. Agents allow far more than they expect."""
    if max_tokens is None:
        return min(context_window // 8, 8_192)
    return min(max_tokens, max(context_window // 8, min(context_window // 4, 4_096)))


@dataclass(slots=True)
class Allowance:
    """One call's, on one route."""

    route: Route
    limit: OutputLimit
    lowered_to: int | None = None

    @classmethod
    def on(cls, route: Route) -> "Allowance":
        if route.output_limit.is_stale:
            route.output_limit = OutputLimit()
        return cls(route, route.output_limit)

    def fit(self, asked: int | None, input_tokens: int) -> int | None:
        """The `max_tokens` to send with an input of about this size."""
        if (wanted := asked or self._default) is None:
            return None
        declared, learnt = self.route.profile.context_window, self.limit.window
        rooms = [_room(declared, input_tokens, wanted)] if declared else []
        if learnt:  # The history is not fitted to this one, and must give way before the reserve.
            rooms.append(
                max(_room(learnt, input_tokens, wanted), reserved_for_answer(learnt, wanted))
            )
        most = min(filter(None, (wanted, self.limit.most, self.lowered_to, *rooms)))
        return most if most < wanted else asked

    def lower(
        self,
        error: BadRequestError | ContextOverflowError,
        asked: int | None,
        input_tokens: int,
        *,
        may_shorten: bool,
    ) -> bool:
        """Learn from a refusal, and say whether the same history may fit with less output.

        Args:
            may_shorten: Whether there is history to leave out. If not, a short answer will do.
        """
        if (sent := asked or self._default) is None:
            return False
        sent = min(sent, getattr(self.route.profile, "max_output_tokens", None) or sent)
        if isinstance(error, BadRequestError):
            most = read_output_limit(str(error), sent)
            if most and depends_on_input(str(error)):
                self.lowered_to = most
            elif most:
                self.limit = OutputLimit(most, self.limit.window)
            return most is not None
        stated = read_overflow(str(error), sent)
        least = min(sent, _LEAST_GUESS)
        if window := stated.window:
            least = reserved_for_answer(window, sent) if may_shorten else min(sent, _SHORT_ANSWER)
            read = stated.input_tokens or input_tokens
            if stated.names_output:
                self.limit = OutputLimit(self.limit.most, window)
            if read + least > window:
                return False
            room = window - read if stated.input_tokens else _room(window, read, sent)
            if room < sent:
                self.lowered_to = room
                return True
        if not (stated.names_output and least < sent):
            return False
        self.lowered_to = max(sent // 4, least)
        return True

    def confirm(self) -> None:
        """A request within the limit was answered, so the route's other calls can use it too."""
        if self.limit.most or self.limit.window:
            self.route.output_limit = self.limit

    @property
    def _default(self) -> int | None:
        """What the adapter sends when the caller sets no limit, as Anthropic's API demands one."""
        return getattr(self.route.profile, "default_max_tokens", None)


def _room(window: int, input_tokens: int, wanted: int) -> int:
    # The estimate may be a little low, and a server refuses a request that is one token over.
    left, reserved = window - input_tokens, reserved_for_answer(window, wanted)
    return max(left - input_tokens // 8, min(left, reserved)) if left > 0 else reserved
