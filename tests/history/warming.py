"""Imported by the process that others are forked from. It pays the costs of a first turn."""

import asyncio
import gc

import psycopg  # noqa: F401
import sqlalchemy.dialects.postgresql  # noqa: F401

from tests.bots import answer, client_for
from tests.referee import Referee, Reply
from tests.routes import route_for


async def take_turns():
    def look() -> str:
        return "seen"

    with Referee() as referee:
        routes = {dialect: route_for(referee, dialect) for dialect in ("anthropic", "responses")}
        async with client_for(routes, history="sqlite://") as client:
            for route in routes:
                for stream in (False, True):
                    referee.script(Reply(reasoning="Look.", calls=[("look", {})]))
                    await answer(client, "Hi", stream=stream, route=route, tools=[look])


gc.disable()
asyncio.run(take_turns())
gc.freeze()
gc.enable()
