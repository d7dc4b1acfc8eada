"""The routes, tools and policies that the framework tests share."""

import asyncio
import base64
import json
import threading

from pydantic import BaseModel

from routing_client import ChatOptions, Delta, RetryPolicy
from routing_client.policies import PartialIntentResponder
from tests.bots import client_for
from tests.routes import route_for

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))
PNG_BASE64 = base64.b64encode(PNG).decode()


class City(BaseModel):
    name: str
    population: int


OSLO = City(name="Oslo", population=7)


def weather(city: str) -> str:
    """The weather in a city."""
    return f"Sunny in {city}"


def keyword(text):
    return next((word for word in ("hours", "weapon", "order", "joke") if word in text), None)


def guard(**settings):
    answers, refusals = {"hours": "Nine to five."}, {"weapon": "Not that."}
    return PartialIntentResponder(keyword, answers=answers, refusals=refusals, **settings)


def claude_and_gpt(referee, **settings):
    thinking = ChatOptions(reasoning_effort="high")
    routes = {
        "claude": route_for(referee, "anthropic", options=thinking),
        "gpt": route_for(referee, "responses"),
    }
    return client_for(routes, retry=RetryPolicy(retries=0), **settings)


def sent(request):
    return json.dumps(request.body)


def thoughts(request):
    """The signed reasoning that Claude was sent back, which the referee has verified."""
    contents = [m["content"] for m in request.body["messages"] if isinstance(m["content"], list)]
    return [block["thinking"] for blocks in contents for block in blocks if "thinking" in block]


def dialects(referee):
    assert all(request.ok for request in referee.requests), [r.findings for r in referee.requests]
    return [request.dialect for request in referee.requests]


class Endless:
    """A route that streams one word, and then waits until it is stopped."""

    def __init__(self):
        self.stopped = threading.Event()

    async def complete(self, request):
        await asyncio.Event().wait()

    async def stream(self, request):
        try:
            yield Delta("First")
            await asyncio.Event().wait()
        finally:
            self.stopped.set()
