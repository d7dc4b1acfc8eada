"""The two routes that the framework tests move between, and what they were sent."""

import json

from routing_client import ChatOptions, RetryPolicy
from tests.bots import client_for
from tests.routes import route_for

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))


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
