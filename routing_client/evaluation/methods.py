"""The client's methods that say which route is better."""

from collections.abc import Mapping
from datetime import date
from numbers import Real

from routing_client.core.streaming import stopped_turns_saved
from routing_client.evaluation.report import Report, rows_of
from routing_client.sessions.listing import read_filter, read_moment
from routing_client.turns.turn import Setup
from routing_history.errors import InvalidInputError, SessionNotFoundError
from routing_history.limits import check_session_id, check_turn_id

_LONGEST_NAME = 100


class EvaluationMethods:
    """The part of the client that scores turns and compares routes."""

    _setup: Setup

    async def score(
        self,
        session_id: str,
        value: float | None,
        *,
        name: str = "quality",
        turn_id: str | None = None,
    ) -> None:
        """Attach a number to a turn, from any process and at any later time.

        Args:
            session_id: The session.
            value: From 0 to 1. It replaces the turn's score of this name, and None removes that.
            name: What is being scored.
            turn_id: By default, the session's latest turn.

        Raises:
            InvalidInputError: An argument is malformed, or the session has no such turn.
            SessionNotFoundError: There is no such session.
        """
        check_session_id(session_id)
        _check_score(name, value)
        store, set_score = self._setup.store, self._setup.store.set_score
        if turn_id is not None:
            check_turn_id(turn_id)
        await stopped_turns_saved()
        turn = await store.find_turn(session_id, turn_id)
        if not (
            turn
            and await set_score(session_id, turn.id, name, None if value is None else float(value))
        ):
            if await store.load_head(session_id) is None:
                raise SessionNotFoundError(session_id)
            which = "turn" if turn_id is None else f"turn {turn_id!r}"
            raise InvalidInputError(f"Session {session_id!r} has no {which}. See `get_turns`.")

    async def get_report(
        self,
        *,
        where: Mapping[str, str] | None = None,
        since: date | None = None,
        until: date | None = None,
    ) -> Report:
        """Each route's turns, failures, times, cost and scores, and where each rollout stands.

        Args:
            where: Only sessions whose metadata has all of these values.
            since: Only turns at or after this time, or from the start of this day in UTC.
            until: Only turns before this time, or before the start of this day in UTC.

        Raises:
            InvalidInputError: An argument is malformed, or a time has no zone.
        """
        await stopped_turns_saved()
        setup, sessions = self._setup, read_filter(where=where)
        start, end = read_moment("since", since), read_moment("until", until)
        totals = await setup.store.sum_turns(sessions, start, end)
        usage = await setup.store.sum_usage(sessions, since=start, until=end, by_day=True)
        routes = map(setup.calls.routes.get, list(setup.calls.routes.adapters))
        rollouts = {r.label: await setup.rollouts.judge(r) for r in routes if r.rollout}
        return Report(rows_of(totals, usage), rollouts)


def _check_score(name: object, value: object) -> None:
    if (
        not (isinstance(name, str) and name.strip() and name.isprintable())
        or len(name) > _LONGEST_NAME
    ):
        raise InvalidInputError(
            f"A score's `name` must be printable text of up to {_LONGEST_NAME} characters."
        )
    if value is not None and not (isinstance(value, Real) and 0 <= float(value) <= 1):
        raise InvalidInputError(
            f"A score must be a number from 0 to 1, not {value!r:.50}. Divide it by its maximum."
        )
