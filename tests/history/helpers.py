from contextlib import contextmanager

from sqlalchemy import create_engine, make_url, text

from routing_history.messages import Message
from routing_history.sessions import Commit


async def say(provider, *texts, to="s", **changes):
    messages = [Message.user(each) for each in texts]
    return await provider.commit(Commit(session_id=to, messages=messages, **changes))


async def said(provider, session_id="s"):
    return [message.text for message in (await provider.load(session_id)).messages]


@contextmanager
def application_engine(url, **options):
    engine = create_engine(url, **options)
    try:
        yield engine
    finally:
        engine.dispose()


def run_sql(url, *statements):
    """Run statements as another program would, and return the rows of the last."""
    with application_engine(url) as engine, engine.begin() as connection:
        for statement in statements:
            result = connection.execute(text(statement))
        return result.all() if result.returns_rows else None


@contextmanager
def write_locked(url):
    """Another program holds a lock that lets nobody write."""
    statement = {
        "sqlite": "BEGIN IMMEDIATE",
        "postgresql": "LOCK routing_client_sessions IN EXCLUSIVE MODE",
    }[make_url(url).get_backend_name()]
    with application_engine(url) as engine, engine.connect() as connection:
        connection.execute(text(statement))
        yield


def nested(depth):
    value = "core"
    for _ in range(depth):
        value = [value]
    return value
