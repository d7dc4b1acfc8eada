"""The store's statements. They are built once, because building one costs more than running it."""

from sqlalchemy import bindparam, case, delete, func, insert, select, update

from routing_history.sql.schema import messages, sessions, usage
from routing_history.usage import Usage

_session = bindparam("session", type_=sessions.c.key.type)
_in_log = messages.c.session_key == _session
_is_live = _in_log & messages.c.retracted_at.is_(None)

SESSION = select(sessions).where(sessions.c.id == bindparam("id"))
SESSIONS_AFTER = (
    select(sessions)
    .where(sessions.c.id > bindparam("after"))
    .order_by(sessions.c.id)
    .limit(bindparam("limit"))
)
ADD_SESSION = insert(sessions)
UPDATE_SESSION = update(sessions).where(sessions.c.key == _session)
DELETE_SESSION = (
    delete(messages).where(_in_log),
    delete(usage).where(usage.c.session_key == _session),
    delete(sessions).where(sessions.c.key == _session),
)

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

USAGE = select(usage).where(usage.c.session_key == _session).order_by(usage.c.key)
ADD_USAGE = insert(usage).inline()
_is_unpriced = usage.c.cost.is_(None) & (usage.c.input_tokens + usage.c.output_tokens > 0)
TOTALS = select(
    usage.c.route,
    usage.c.model,
    func.count().label("calls"),
    *(func.sum(usage.c[name]).label(name) for name in Usage.model_fields if name != "cost"),
    case((func.count().filter(_is_unpriced) == 0, func.sum(usage.c.cost))).label("cost"),
).group_by(usage.c.route, usage.c.model)
SESSION_TOTALS = TOTALS.join_from(usage, sessions).where(sessions.c.id == bindparam("id"))
