"""The store's statements. They are built once, because building one costs more than running it."""

from sqlalchemy import bindparam, delete, func, insert, select, text, update
from sqlalchemy.types import NullType

from routing_history.sql.schema import messages, owners, sessions, spending, turns, usage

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

TURNS = select(turns).where(turns.c.session_key == _session).order_by(turns.c.key)
_of_session = select(turns).join(sessions).where(sessions.c.id == bindparam("id"))
TURN = _of_session.where(turns.c.id == bindparam("turn"))
_latest = _of_session.with_only_columns(func.max(turns.c.key)).correlate(None).scalar_subquery()
LATEST_TURN = select(turns).where(turns.c.key == _latest)
# The condition is `Commit.may_overwrite`.
SAVE_TURN = text(
    "INSERT INTO routing_client_turns AS turn (session_key, id, holder, status, body)"
    " VALUES (:session_key, :id, :holder, :status, :body) ON CONFLICT (session_key, id) DO UPDATE"
    " SET holder = excluded.holder, status = excluded.status, body = excluded.body"
    " WHERE NOT :is_late OR turn.holder = excluded.holder"
)
_turns_of_last_live = select(messages.c.turn_id).where(_in_log, messages.c.position.in_(_last_live))
MARK_REPLACED = (
    update(turns)
    .where(turns.c.session_key == _session, turns.c.id.in_(_turns_of_last_live))
    .where(turns.c.status != "failed")
    .values(status="replaced")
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
