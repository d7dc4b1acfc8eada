"""The client's methods that say which route is better."""

from collections.abc import Iterable, Mapping
from datetime import date
from numbers import Real

from routing_adapters.options import ChatOptions
from routing_client.calls.spec import read_spec
from routing_client.core.streaming import stopped_turns_saved
from routing_client.core.tools import ToolLike
from routing_client.evaluation.compare import Comparer, OnProgress
from routing_client.evaluation.comparison import Comparison
from routing_client.evaluation.report import Report, rows_of
from routing_client.sessions.listing import read_filter, read_moment
from routing_client.turns.turn import Setup
from routing_history.adapting import require_all_turns
from routing_history.errors import InvalidInputError, SessionNotFoundError
from routing_history.limits import check_session_id, check_turn_id

_LONGEST_NAME = 100


class EvaluationMethods:
    """The part of the client that scores turns and compares routes."""

    _setup: Setup
    _instructions: str | None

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

    async def compare(
        self,
        route: str,
        *,
        judge: str | None = None,
        where: Mapping[str, str] | None = None,
        limit: int = 50,
        tools: Iterable[ToolLike] = (),
        options: ChatOptions | None = None,
        instructions: str | None = None,
        dry_run: bool = False,
        on_progress: OnProgress | None = None,
    ) -> Comparison:
        """Ask a candidate at stored turns, and have a judge compare its answers with theirs.

        It changes no session and runs no tool. A spent budget ends it with what it has.

        Args:
            route: The candidate.
            judge: The route that compares the answers, blind and in both orders; else the default.
            where: Only sessions whose metadata has all of these values.
            limit: How many turns to choose at random.
            tools: With these, a turn's first step is compared. Without, its final answer is.
            options: For the candidate, on top of its own.
            instructions: For the candidate, after the client's. A turn's own were never stored.
            dry_run: Only choose the turns and estimate the cost.
            on_progress: Blocking or async. It is given the result so far, before the first call
                and after each turn, so that an interrupted run is not lost.

        Raises:
            InvalidInputError: An argument is malformed, or names a rollout or a dialog.
            UnknownRouteError: There is no such route.
        """
        if type(limit) is not int or limit < 1:
            raise InvalidInputError(f"`limit` must be a whole number from 1 up, not {limit!r}.")
        require_all_turns(self._setup.store, "`compare`")
        spec = read_spec(self._instructions, instructions, tools, options, None)
        comparer = Comparer(self._setup, spec.without_functions(), route, judge)
        await stopped_turns_saved()
        return await comparer.run(read_filter(where=where), limit, dry_run, on_progress)


def _check_score(name: object, value: object) -> None:
    if (
        not (isinstance(name, str) and name.strip() and name.isprintable())
        or len(name) > _LONGEST_NAME
    ):
        raise InvalidInputError(
            f"A score's `name` must be printable text of up to {_LONGEST_NAME} characters."
        )
    if value is not None and not (isinstance(value, Real) and value <= 1 and not value < 0):
        raise InvalidInputError(
            f"A score must be an int or float from 0 to 1, not {value!r:.50}. "
            "Divide it by its maximum."
        )
