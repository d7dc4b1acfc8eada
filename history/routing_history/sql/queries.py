"""The store's statements. They are built once, because building one costs more than running it."""

from sqlalchemy import bindparam, delete, func, insert, select, text, update
from sqlalchemy.types import NullType

from routing_history.sql.schema import messages, owners, scores, sessions, spending, turns, usage

_session = bindparam("session", type_=sessions.c.key.type)
_in_log = messages.c.session_key == _session
_is_live = _in_log & messages.c.retracted_at.is_(None)

SESSION = select(sessions).where(sessions.c.id == bindparam("id"))
ADD_SESSION = insert(sessions)
UPDATE_SESSION = update(sessions).where(sessions.c.key == _session)

LOG = select(messages).where(_in_log).order_by(messages.c.position)
LIVE_BODIES = (
    select(messages.c.body)
    .where(_is_live, messages.c.position >= bindparam("start"))
    .order_by(messages.c.position)
)
APPENDED_AT = select(messages.c.created_at).where(_in_log, messages.c.position == bindparam("at"))
ADD_MESSAGE = insert(messages)
_last_live = (
    select(messages.c.position)
    .where(_is_live)
    .order_by(messages.c.position.desc())
    .limit(bindparam("count"))
    .correlate(None)
)
RETRACT = update(messages).where(_in_log, messages.c.position.in_(_last_live))

_records = select(*turns.c["id", "holder", "status", "regenerated", "body"])
TURNS = _records.where(turns.c.session_key == _session).order_by(turns.c.key)
_of_session = _records.join_from(turns, sessions).where(sessions.c.id == bindparam("id"))
TURN = _of_session.where(turns.c.id == bindparam("turn"))
_latest = _of_session.with_only_columns(func.max(turns.c.key)).correlate(None).scalar_subquery()
LATEST_TURN = _records.where(turns.c.key == _latest)
_written = [column for column in turns.c if column.name != "key"]
# The condition is `Commit.may_overwrite`.
SAVE_TURN = text(
    f"INSERT INTO routing_client_turns AS turn ({', '.join(c.name for c in _written)})"
    f" VALUES ({', '.join(':' + c.name for c in _written)}) ON CONFLICT (session_key, id) DO UPDATE"
    f" SET {', '.join(f'{c.name} = excluded.{c.name}' for c in _written[2:])}"
    " WHERE NOT :is_late OR turn.holder = excluded.holder"
).bindparams(bindparam("started_at", type_=turns.c.started_at.type))
SCORES = select(scores).where(scores.c.session_key == _session).order_by(scores.c.name)
ADD_SCORE = insert(scores)
_turns_of_last_live = select(messages.c.turn_id).where(_in_log, messages.c.position.in_(_last_live))
MARK_REPLACED = (
    update(turns)
    .where(turns.c.session_key == _session, turns.c.id.in_(_turns_of_last_live))
    .where(turns.c.status != "failed", turns.c.status != "replaced")
    .values(status="replaced", regenerated=bindparam("is_regenerated"))
)

USAGE = select(usage).where(usage.c.session_key == _session).order_by(usage.c.key)
ADD_USAGE = insert(usage).inline()

ADD_OWNER = insert(owners)
REMOVE_OWNERS = delete(owners).where(owners.c.session_key == _session)

ADD_SPENDING = text(
    "INSERT INTO routing_client_spending AS counter VALUES (:spender, :day, :shard, :usd, :tokens)"
    " ON CONFLICT (spender, day, shard)"
    " DO UPDATE SET usd = counter.usd + excluded.usd, tokens = counter.tokens + excluded.tokens"
)
SPENDING = select(
    func.sum(spending.c.usd, type_=NullType()).label("usd"),  # The driver's own value will do.
    func.sum(spending.c.tokens, type_=NullType()).label("tokens"),
).where(spending.c.spender == bindparam("spender"), spending.c.day >= bindparam("since"))
