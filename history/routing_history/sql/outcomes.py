"""Scores, and the sums over turns that reports and rollouts need."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

from pydantic_core import from_json
from sqlalchemy import Connection, and_, case, delete, func, insert, select, text

from routing_history.sessions import SessionFilter
from routing_history.sql import rows
from routing_history.sql.catalog import Condition, conditions_of, day_of
from routing_history.sql.database import Database
from routing_history.sql.schema import rollbacks, scores, sessions, turns
from routing_history.totals import (
    Moments,
    ScoreGroup,
    Setback,
    SideTotals,
    Timing,
    TrialTotals,
    TurnGroup,
    TurnTotals,
)

_is_its_score = and_(scores.c.session_key == turns.c.session_key, scores.c.turn_id == turns.c.id)
_ROLL_BACK = text("INSERT INTO routing_client_rollbacks VALUES (:trial) ON CONFLICT DO NOTHING")


class OutcomeStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def set_score(self, session_id: str, turn_id: str, name: str, value: float | None) -> bool:
        owner = select(turns.c.session_key).join(sessions)
        with self._database.writing(session_id) as connection:
            key = connection.scalar(owner.where(sessions.c.id == session_id, turns.c.id == turn_id))
            which = {"session_key": key, "turn_id": turn_id, "name": name}
            connection.execute(delete(scores).filter_by(**which))
            if key is not None and value is not None:
                connection.execute(insert(scores), which | {"value": value})
        return key is not None

    def sum_turns(
        self, wanted: SessionFilter, since: datetime | None, until: datetime | None
    ) -> TurnTotals:
        conditions, day = _of_sessions(wanted), day_of(self._database, turns.c.started_at)
        conditions += [turns.c.started_at >= since] if since else []
        conditions += [turns.c.started_at < until] if until else []
        answered = [*conditions, turns.c.is_answered]
        with self._database.reading() as connection, self._database.patiently(connection):
            return TurnTotals(
                groups=_groups(connection, day, conditions),
                durations=_timings(connection, turns.c.seconds, answered),
                first_tokens=_timings(connection, turns.c.first_token_seconds, answered),
                scores=[*_scores(connection, None, answered), *_scores(connection, day, answered)],
            )

    def sample_turns(
        self, wanted: SessionFilter, limit: int, except_routes: Collection[str]
    ) -> Sequence[tuple[str, str]]:
        chosen = (
            select(turns.c.session_key, turns.c.id)
            .where(turns.c.status == "completed", turns.c.is_answered, ~turns.c.is_dispatch)
            .where(turns.c.route.not_in(except_routes), *_of_sessions(wanted))
            .order_by(func.random())
            .limit(limit)
            .subquery()
        )
        query = select(sessions.c.id, chosen.c.id).join(
            chosen, chosen.c.session_key == sessions.c.key
        )
        with self._database.connect() as connection, self._database.patiently(connection):
            return [(session_id, turn_id) for session_id, turn_id in connection.execute(query)]

    def sum_trial(self, trial: str, score: str) -> TrialTotals:
        answered = case((turns.c.side_failed, 0.0), else_=1.0)
        each = (
            select(
                turns.c.is_candidate,
                func.avg(scores.c.value * answered).label("score"),
                func.avg(answered).label("answers"),
            )
            .outerjoin(scores, _is_its_score & (scores.c.name == score))
            .where(turns.c.trial == trial)
            .group_by(turns.c.session_key, turns.c.is_candidate)
            .subquery()
        )
        sums = (
            moment
            for mean in (each.c.score, each.c.answers)
            for moment in (func.count(mean), func.sum(mean), func.sum(mean * mean))
        )
        with self._database.connect() as connection, self._database.patiently(connection):
            found = connection.execute(
                select(each.c.is_candidate, *sums).group_by(each.c.is_candidate)
            ).all()
        sides = {bool(row[0]): SideTotals(_moments(row[1:4]), _moments(row[4:])) for row in found}
        return TrialTotals(sides.get(False, SideTotals()), sides.get(True, SideTotals()))

    def is_rolled_back(self, trial: str) -> bool:
        with self._database.connect() as connection:
            return connection.scalar(select(rollbacks).filter_by(trial=trial)) is not None

    def roll_back(self, trial: str) -> None:
        with self._database.writing() as connection:
            connection.execute(_ROLL_BACK, {"trial": trial})


def _of_sessions(wanted: SessionFilter) -> list[Condition]:
    conditions = conditions_of(wanted)
    return (
        [turns.c.session_key.in_(select(sessions.c.key).where(*conditions))] if conditions else []
    )


def _groups(connection: Connection, day: Any, conditions: list[Condition]) -> list[TurnGroup]:
    alike = day, turns.c.route, turns.c.is_answered, turns.c.has_failed, turns.c.setbacks
    counts = func.count(), func.count().filter(turns.c.regenerated), func.count(turns.c.cost)
    query = select(*alike, *counts, func.coalesce(func.sum(turns.c.cost), 0.0))
    return [
        TurnGroup._make(
            [rows.day_from(number), route, answered, failed, _setbacks(setbacks), *sums]
        )
        for number, route, answered, failed, setbacks, *sums in connection.execute(
            query.where(*conditions).group_by(*alike)
        )
    ]


def _setbacks(stored: str | None) -> tuple[Setback, ...]:
    return tuple(map(Setback._make, from_json(stored))) if stored else ()


def _timings(connection: Connection, seconds: Any, conditions: list[Condition]) -> list[Timing]:
    query = select(turns.c.route, seconds, func.count()).where(seconds.is_not(None), *conditions)
    return list(map(Timing._make, connection.execute(query.group_by(turns.c.route, seconds))))


def _scores(connection: Connection, day: Any, conditions: list[Condition]) -> list[ScoreGroup]:
    alike = [turns.c.route, scores.c.name, *([] if day is None else [day.label("day")])]
    each = (
        select(*alike, func.count().label("count"), func.sum(scores.c.value).label("total"))
        .select_from(scores.join(turns, _is_its_score))
        .where(*conditions)
        .group_by(*alike, scores.c.session_key)
        .subquery()
    )
    *keys, count, total = each.c
    query = select(*keys, func.sum(count), func.sum(total), func.sum(count * count)).group_by(*keys)
    return [
        ScoreGroup(route, name, rows.day_from(*on) if on else None, int(n), points, int(squares))
        for route, name, *on, n, points, squares in connection.execute(query)
    ]


def _moments(sums: Sequence[Any]) -> Moments:
    count, total, squares = sums
    return Moments(count, float(total or 0), float(squares or 0))
